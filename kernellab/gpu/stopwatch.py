"""Note when each step of a plan begins and ends: on the host by its clock, and on a stream by events."""

import time
from dataclasses import dataclass, field

import cupy
import numpy as np

from kernellab.evidence import Span
from kernellab.gpu.calls import CCall


@dataclass
class _Interval:
    lane: str
    stage: str
    gives_result: bool
    events: list[cupy.cuda.Event] = field(default_factory=list)
    clock: np.ndarray = field(default_factory=lambda: np.zeros((2, 2), np.int64))  # two of C's timespec


class Stopwatch:
    def __init__(self) -> None:
        self._intervals: list[_Interval] = []
        self._first_event, self._started = cupy.cuda.Event(), 0

    def around(
        self, lane: str, stage: str, stream: int | None, gives_result: bool = False
    ) -> tuple[CCall, CCall]:
        """The calls to make before and after a step. `stream` is a handle, or None for work on the host."""
        interval, doing = _Interval(lane, stage, gives_result), "while a step was timed"
        self._intervals.append(interval)
        if stream is None:
            start, end = (
                CCall("clock_gettime", (time.CLOCK_MONOTONIC, row.ctypes.data), doing)
                for row in interval.clock
            )
        else:
            interval.events = [cupy.cuda.Event(), cupy.cuda.Event()]
            start, end = (CCall("cuEventRecord", (event.ptr, stream), doing) for event in interval.events)
        return start, end

    def start(self) -> None:
        """The two clocks agree to within the few microseconds that it takes to see an event."""
        self._first_event.record()
        self._first_event.synchronize()
        self._started = time.clock_gettime_ns(time.CLOCK_MONOTONIC)

    def read(self) -> tuple[tuple[Span, ...], float, float | None]:
        """Once the card is idle: the spans, the whole time, and the time of the first result."""
        total = (time.clock_gettime_ns(time.CLOCK_MONOTONIC) - self._started) / 1e6
        spans = tuple(Span(i.lane, i.stage, *self._times(i)) for i in self._intervals)
        results = [s.end_ms for s, i in zip(spans, self._intervals, strict=True) if i.gives_result]
        return spans, round(total, 3), min(results, default=None)

    def _times(self, interval: _Interval) -> tuple[float, float]:
        if interval.events:
            start, end = (cupy.cuda.get_elapsed_time(self._first_event, event) for event in interval.events)
        else:
            start, end = ((int(s) * 10**9 + int(ns) - self._started) / 1e6 for s, ns in interval.clock)
        return round(start, 3), round(end, 3)
