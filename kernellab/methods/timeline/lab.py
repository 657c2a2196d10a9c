"""The timelines of a lab's passes: measured from their plans, or as the course recorded them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from kernellab.authoring.solutions import model_answer
from kernellab.core.errors import KernellabError, UsageError
from kernellab.core.evidence import PathRun
from kernellab.course import Problem
from kernellab.course.loading import CourseLab
from kernellab.course.recordings import RecordingKind
from kernellab.judge.lab_state import LabState
from kernellab.judge.session import Session
from kernellab.methods.timeline import TIMELINE_VERSION, Cache, Interval, TimedRun, Timeline
from kernellab.tracing.snapshot import Host
from kernellab.views.document import Block, Panel, Picture


@dataclass(frozen=True)
class RecordedTimelines:
    timelines: Mapping[str, Timeline]  # by pass
    source_hashes: Mapping[str, str] = field(default_factory=dict)
    version: int = TIMELINE_VERSION


TIMELINES = RecordingKind("timelines", RecordedTimelines, indent=None)


def recorded_timelines(lab: CourseLab) -> dict[str, Timeline]:
    recording = TIMELINES.read(lab) or RecordedTimelines({})
    return {name: replace(timeline, recorded=True) for name, timeline in recording.timelines.items()}


def record_timelines(lab: CourseLab, session: Session, root: Path) -> Path:
    timelines = {}
    for step in lab.definition.ladder:
        own, host = session.on(lab.definition.problem_of(step)), model_answer(lab, step.name)
        if objection := own.on(own.problem, use_card=False).check(host)[0][-1].objection:
            raise KernellabError(f"`{step.name}` is not sound. {objection.text}")
        timelines[step.name] = replace(measure_timeline(own, step.name, host), recorded=True)
    return TIMELINES.write(lab, RecordedTimelines(timelines), timelines, root)


def cache_of(problem: Problem) -> Cache:
    """A lab's timed runs follow a warm-up, which leaves their file in the system's cache."""
    return "file" if problem.is_end_to_end else "device"


def measure_timeline(session: Session, name: str, host: Host) -> Timeline:
    """In the problem's first timed case. `host` must have been found safe."""
    case = next(iter(session.problem.cases_for("time")), None)
    if case is None:
        raise UsageError(f"`{name}` has no timeline: its problem has no timed case.")
    runs = tuple(_timed_run(run, cache_of(session.problem)) for run in session.time_steps(host, case))
    return Timeline(name, runs, session.card.name if session.card else None, case=str(case))


def _timed_run(run: PathRun, cache: Cache) -> TimedRun:
    """The card's clock and the host's agree to some microseconds, so a span may stick out at either end."""

    def ms(value: float) -> float:
        return round(max(float(value), 0.0), 4)

    intervals = tuple(Interval(lane, stage, ms(start), ms(end)) for lane, stage, start, end in run.spans)
    marks = {} if run.first_result_ms is None else {"first result": ms(run.first_result_ms)}
    clock = max([ms(run.total_ms), *(interval.end_ms for interval in intervals), *marks.values()])
    on_host = run.pinned_bytes + run.pageable_bytes
    return TimedRun(cache, clock, intervals, marks, on_host, run.peak_device_bytes, run.pinned_bytes)


def timeline_picture(timeline: Timeline, zoom_ms: float | None = None, file: str = "") -> Picture:
    return Picture(
        f"Picture: the timeline of `{timeline.name}`.", partial(timeline.figure, zoom_ms=zoom_ms), file
    )


def timeline_blocks(
    state: LabState, name: str, timeline: Timeline | None, zoom_ms: float | None
) -> list[Block]:
    if timeline is None:
        if state.session.card:
            return [Panel(f"The timeline of `{name}` appears once its results are right.")]
        return [Panel(f"The timeline of `{name}` needs a GPU: the course has no recording of it.")]
    (panel,) = timeline.panels()
    if timeline.recorded:
        lead = f"No GPU is in use, so this is not a run of your code: it is the model solution's. {timeline.provenance}"
        if (recording := TIMELINES.read(state.lab)) and TIMELINES.stale(state.lab, recording, name):
            lead += " The model solution has changed since."
        panel = replace(panel, lead=(lead,))
    return [timeline_picture(timeline, zoom_ms), panel]
