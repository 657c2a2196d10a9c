"""The timelines of a lab's passes: measured from their plans, or kept under reference/recorded/timelines/."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.core.evidence import PathRun
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course import Problem
from kernellab.course.loading import CourseLab
from kernellab.course.sources import source_hash
from kernellab.judge.answers import trace_answer
from kernellab.judge.on_gpu import GpuBench
from kernellab.judge.verdict import STATUS_TEXT
from kernellab.methods.timeline import TIMELINE_VERSION, Cache, Interval, TimedRun, Timeline


@dataclass(frozen=True)
class Recording:
    timelines: Mapping[str, Timeline]  # by pass
    source_hashes: Mapping[str, str]
    version: int = TIMELINE_VERSION


def cache_of(problem: Problem) -> Cache:
    """A lab's timed runs follow a warm-up, which leaves their file in the system's cache."""
    return "file" if problem.is_end_to_end else "device"


def measure_timeline(gpu: GpuBench, problem: Problem, name: str, host: Callable[..., object]) -> Timeline:
    """In the problem's first timed case. `host` must have been found safe."""
    case = next(iter(problem.cases_for("time")), None)
    if case is None:
        raise UsageError(f"`{name}` has no timeline: its problem has no timed case.")
    runs = tuple(_timed_run(run, cache_of(problem)) for run in gpu.timeline(problem, case, host))
    return Timeline(name, runs, gpu.card.name, case=str(case))


def fault_in_the_timed_case(gpu: GpuBench, problem: Problem, host: Callable[..., object]) -> str | None:
    """In a few words. A time counts only if the run that it is of gives the right result."""
    traced = trace_answer(host, problem, problem.cases_for("time")[:1], gpu.card)
    return next((STATUS_TEXT[t.objection.status] for t in gpu.trials(problem, traced) if t.objection), None)


def _timed_run(run: PathRun, cache: Cache) -> TimedRun:
    """The card's clock and the host's agree to some microseconds, so a span may stick out at either end."""

    def ms(value: float) -> float:
        return round(max(float(value), 0.0), 4)

    intervals = tuple(Interval(lane, stage, ms(start), ms(end)) for lane, stage, start, end in run.spans)
    marks = {} if run.first_result_ms is None else {"first result": ms(run.first_result_ms)}
    clock = max([ms(run.total_ms), *(interval.end_ms for interval in intervals), *marks.values()])
    on_host = run.pinned_bytes + run.pageable_bytes
    return TimedRun(cache, clock, intervals, marks, on_host, run.peak_device_bytes, run.pinned_bytes)


def recording_path(lab: CourseLab) -> Path:
    return lab.course.root / "reference" / "recorded" / "timelines" / f"{lab.id}.json"


def save_recorded(lab: CourseLab, timelines: Iterable[Timeline], path: Path | None = None) -> None:
    """Keep the model solutions' timelines, for those who have no GPU."""
    by_name = {timeline.name: replace(timeline, recorded=True) for timeline in timelines}
    hashes = {name: source_hash(file) for name in by_name if (file := lab.kernel_file(name))}
    write_atomically(path or recording_path(lab), to_json(Recording(by_name, hashes)) + "\n")


def read_recorded(lab: CourseLab) -> Recording:
    path = recording_path(lab)
    if not path.is_file():
        return Recording({}, {})
    found = from_json(Recording, path.read_bytes(), str(path), TIMELINE_VERSION)
    return replace(
        found, timelines={name: replace(each, recorded=True) for name, each in found.timelines.items()}
    )


def is_stale(lab: CourseLab, recording: Recording, name: str) -> bool:
    """Whether the model solution has changed since it was recorded."""
    file = lab.kernel_file(name)
    return file is not None and recording.source_hashes.get(name) != source_hash(file)
