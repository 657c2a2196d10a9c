"""What was timed, as plain data: intervals on lanes, in runs that each have a cache state."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from IPython.display import Image
from matplotlib.figure import Figure

from kernellab.core.errors import UsageError
from kernellab.core.evidence import Timing
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course.definition import known
from kernellab.figures.style import styled, to_png
from kernellab.figures.timeline import HOST_LANES, draw_timeline
from kernellab.views.displayable import Displayable
from kernellab.views.document import Panel, Table
from kernellab.views.text import number

TIMELINE_VERSION = 1

Cache = Literal["nothing", "file", "index", "device", "result"]
CACHE_TEXT: dict[Cache, str] = {
    "nothing": "nothing cached",
    "file": "the file cached",
    "index": "the file's index cached",
    "device": "the data on the card",
    "result": "a saved result",
}
Kind = Literal["kernel", "transfer", "host", "launch", "wait"]


def check_cache(cache: object) -> None:
    known(cache, get_args(Cache), "cache state")


@dataclass(frozen=True)
class Interval:
    lane: str  # "host", "thread 2" and so on are on the host; any other lane is a stream
    stage: str
    start_ms: float
    end_ms: float

    def __post_init__(self) -> None:
        if not 0 <= self.start_ms <= self.end_ms < math.inf:
            raise UsageError(
                f"The interval `{self.stage}` runs from {self.start_ms} to {self.end_ms} ms. "
                "It must start at 0 or later, and end no earlier than it starts."
            )

    @property
    def ms(self) -> float:
        return self.end_ms - self.start_ms

    @property
    def on_device(self) -> bool:
        return not self.lane.startswith(HOST_LANES)

    @property
    def kind(self) -> Kind:
        """Told from the lane, and from the first word of the stage's name."""
        word = self.stage.lower().partition(" ")[0]
        if word in ("wait", "sync", "synchronize"):
            return "wait"
        if word in ("upload", "download") or (word == "copy" and self.on_device):
            return "transfer"
        if self.on_device:
            return "kernel"
        return "launch" if word in ("launch", "queue") else "host"


@dataclass(frozen=True)
class TimedRun:
    """One trip along the path. The clock starts at 0, and stops at `clock_ms`."""

    cache: Cache
    clock_ms: float
    intervals: tuple[Interval, ...]
    marks: Mapping[str, float] = field(default_factory=dict)
    peak_host_bytes: int | None = None
    peak_device_bytes: int | None = None
    pinned_bytes: int | None = None

    def __post_init__(self) -> None:
        check_cache(self.cache)
        last = max((*(interval.end_ms for interval in self.intervals), *self.marks.values()), default=0)
        if not (last <= self.clock_ms and 0 < self.clock_ms < math.inf):
            raise UsageError(
                f"A run's clock must be above 0 and cover all that is in it, but it stops at {self.clock_ms} ms "
                f"and the last stage or mark is at {last} ms."
            )

    @property
    def work(self) -> list[Interval]:
        """Waiting for a stage is not a second piece of work beside it."""
        return [interval for interval in self.intervals if interval.kind != "wait"]

    @property
    def sum_ms(self) -> float:
        return sum(interval.ms for interval in self.work)

    @property
    def busy_ms(self) -> float:
        """For how long at least one stage was at work."""
        busy = reached = 0.0
        for interval in sorted(self.work, key=lambda each: each.start_ms):
            busy += max(0.0, interval.end_ms - max(reached, interval.start_ms))
            reached = max(reached, interval.end_ms)
        return busy


@dataclass(frozen=True)
class Timeline(Displayable):
    """Repeated runs of one path. Every figure is of runs that share a cache state."""

    name: str
    runs: tuple[TimedRun, ...] = field(repr=False)
    gpu: str | None = None  # None if only the host was timed
    recorded: bool = False  # elsewhere or earlier, as opposed to measured by this process
    case: str = ""  # the workload, in words
    version: int = TIMELINE_VERSION

    def __post_init__(self) -> None:
        if not self.runs:
            raise UsageError(f"The timeline `{self.name}` has no finished run.")
        if not self.gpu and any(interval.on_device for run in self.runs for interval in run.intervals):
            raise UsageError(
                f"The timeline `{self.name}` has device intervals, so it must name the card that they ran on. "
                'The name of a host thread\'s lane begins with "host" or "thread".'
            )

    @property
    def caches(self) -> list[Cache]:
        return list(dict.fromkeys(run.cache for run in self.runs))

    def runs_with(self, cache: str | None = None) -> list[TimedRun]:
        """`cache` may be left out if all runs share one state."""
        if cache is None and len(self.caches) > 1:
            raise UsageError(
                f"The runs of `{self.name}` have different cache states, which are never mixed. "
                f"Choose one with cache=: {', '.join(self.caches)}."
            )
        chosen = known(cache or self.caches[0], self.caches, "run with the cache state")
        return [run for run in self.runs if run.cache == chosen]

    def middle_runs(self, cache: str | None = None) -> list[TimedRun]:
        """The one or two runs whose clocks average to the p50."""
        runs = sorted(self.runs_with(cache), key=lambda run: run.clock_ms)
        return runs[(len(runs) - 1) // 2 : len(runs) // 2 + 1]

    def clock(self, cache: str | None = None) -> Timing:
        return _spread(run.clock_ms for run in self.runs_with(cache))

    def stages(self, cache: str | None = None) -> dict[str, Timing]:
        """A sample is the sum of a stage's intervals in one run. A run without the stage gives none."""
        return _spreads([_stage_sums(run) for run in self.runs_with(cache)])

    def marks(self, cache: str | None = None) -> dict[str, Timing]:
        return _spreads([run.marks for run in self.runs_with(cache)])

    @property
    def provenance(self) -> str:
        case = f", in the case {self.case}" if self.case else ""
        if self.recorded:
            return f"Recorded {f'on an {self.gpu}' if self.gpu else 'earlier, on the host alone'}{case}."
        return f"Measured on this {self.gpu or 'machine, on the host alone'}{case}."

    def panels(self) -> tuple[Panel, ...]:
        return tuple(_panel(self, cache) for cache in self.caches)

    def figure(self, cache: str | None = None, zoom_ms: float | None = None) -> Figure:
        """The middle run. With `zoom_ms`, its first milliseconds are drawn again below."""
        if zoom_ms is not None and not (isinstance(zoom_ms, int | float) and 0 < zoom_ms < math.inf):
            raise UsageError(f"zoom_ms is a number of milliseconds above 0, not {zoom_ms!r}.")
        run = self.middle_runs(cache)[0]
        where = f"{'recorded' if self.recorded else 'measured'} on {self.gpu or 'the host alone'}"
        title = f"{self.name}: the middle run of {len(self.runs_with(cache))}, with {CACHE_TEXT[run.cache]}; {where}"
        return draw_timeline(title, run.intervals, run.marks, run.clock_ms, run.sum_ms, zoom_ms)

    def picture(self, cache: str | None = None, zoom_ms: float | None = None) -> Image:
        """The figure as a PNG, which a notebook shows. Its bytes are `.data`."""
        with styled():
            return Image(to_png(self.figure(cache, zoom_ms)))

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), to_json(self) + "\n")


def load_timeline(path: str | Path) -> Timeline:
    """What comes from a file was not measured by this process, so it is labelled as recorded."""
    try:
        text = Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    return replace(from_json(Timeline, text, str(path), TIMELINE_VERSION), recorded=True)


def _stage_sums(run: TimedRun) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for interval in sorted(run.intervals, key=lambda each: each.start_ms):
        sums[interval.stage] += interval.ms
    return sums


def _spread(samples: Iterable[float]) -> Timing:
    listed = list(samples)
    p50, p95, worst = map(float, np.percentile(listed, [50, 95, 100]))
    return Timing(p50, p95, worst, len(listed))


def _spreads(runs: Sequence[Mapping[str, float]]) -> dict[str, Timing]:
    names = dict.fromkeys(name for run in runs for name in run)
    return {name: _spread(run[name] for run in runs if name in run) for name in names}


def _panel(timeline: Timeline, cache: Cache) -> Panel:
    runs, middle = timeline.runs_with(cache), timeline.middle_runs(cache)[0]
    counts = Counter(interval.stage for interval in middle.intervals)
    places = defaultdict(set)
    for interval in (interval for run in runs for interval in run.intervals):
        place = "waiting: not summed" if interval.kind == "wait" else "card" if interval.on_device else "host"
        places[interval.stage].add(place)

    def row(name: str, timing: Timing, place: str = "", count: str = "") -> tuple[str, ...]:
        return (name, place, count, *map(number, (timing.p50, timing.p95, timing.max)), str(timing.samples))

    rows = [
        row(stage, timing, ", ".join(sorted(places[stage])), str(counts[stage] or ""))
        for stage, timing in timeline.stages(cache).items()
    ]
    rows += [
        row("sum of the stages", _spread(run.sum_ms for run in runs)),
        row("the clock", timeline.clock(cache)),
    ]
    rows += [row(f"until {name}", timing) for name, timing in timeline.marks(cache).items()]
    overlap, idle = middle.sum_ms - middle.busy_ms, middle.clock_ms - middle.busy_ms
    notes = [
        f"In the middle run the stages add up to {number(middle.sum_ms)} ms and the clock shows "
        f"{number(middle.clock_ms)} ms: overlap hides {number(round(abs(overlap), 4))} ms, "
        f"and for {number(round(abs(idle), 4))} ms no stage is at work."
    ]
    peaks = {
        "host": [run.peak_host_bytes for run in runs],
        "pinned": [run.pinned_bytes for run in runs],
        "device": [run.peak_device_bytes for run in runs],
    }
    memory = [
        f"{place} {number(max(sizes) / 2**20)} MiB"
        for place, peak in peaks.items()
        if (sizes := [size for size in peak if size is not None])
    ]
    if memory:
        notes.append(f"Peak memory: {', '.join(memory)}.")
    return Panel(
        f"Stages of `{timeline.name}`, with {CACHE_TEXT[cache]}",
        lead=(timeline.provenance,),
        table=Table(("", "on", "intervals", "p50 ms", "p95 ms", "max ms", "samples"), tuple(rows)),
        notes=tuple(notes),
    )
