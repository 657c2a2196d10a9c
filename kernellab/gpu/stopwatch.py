"""Note when each step of a plan begins and ends: on the host by its clock, and on a stream by events."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import cupy

from kernellab.core.evidence import Span


@dataclass
class _Interval:
    lane: str
    stage: str
    gives_result: bool
    ends: list  # two events, or two readings of the host's clock


class Stopwatch:
    def __init__(self) -> None:
        self._intervals: list[_Interval] = []
        self._first_event, self._started = cupy.cuda.Event(), 0.0

    def timed(
        self,
        act: Callable[[], object],
        lane: str,
        stage: str,
        stream: cupy.cuda.Stream | None,
        gives_result: bool,
    ) -> Callable[[], None]:
        """`act`, which works on `stream` or else on the host, with its interval noted each time."""
        ends: list = [0.0, 0.0] if stream is None else [cupy.cuda.Event(), cupy.cuda.Event()]
        self._intervals.append(_Interval(lane, stage, gives_result, ends))

        def note(end: int) -> None:
            if stream is None:
                ends[end] = time.perf_counter()
            else:
                ends[end].record(stream)

        def run() -> None:
            note(0)
            act()
            note(1)

        return run

    def start(self) -> None:
        """The two clocks agree to within the few microseconds that it takes to see an event."""
        self._first_event.record()
        self._first_event.synchronize()
        self._started = time.perf_counter()

    def read(self) -> tuple[tuple[Span, ...], float, float | None]:
        """Once the card is idle: the spans, the whole time, and the time of the first result."""
        total = self._ms(time.perf_counter())
        spans = tuple(Span(i.lane, i.stage, *map(self._ms, i.ends)) for i in self._intervals)
        results = [span.end_ms for span, i in zip(spans, self._intervals, strict=True) if i.gives_result]
        return spans, total, min(results, default=None)

    def _ms(self, moment: float | cupy.cuda.Event) -> float:
        if isinstance(moment, float):
            return round((moment - self._started) * 1e3, 3)
        return round(cupy.cuda.get_elapsed_time(self._first_event, moment), 3)
