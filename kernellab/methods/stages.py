"""The stage timer: host stages and device intervals, measured on one clock."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import cupy
import psutil
from cupy.cuda import runtime

from kernellab.core.errors import NeedsGpu, UsageError
from kernellab.gpu.probe import Gpu, NoGpu
from kernellab.judge.backend import usable_gpu
from kernellab.methods.timeline import Cache, Interval, TimedRun, Timeline, check_cache

SECONDS_BETWEEN_MEMORY_SAMPLES = 0.005

# A reading of the host's clock, or an event that a stream will reach.
Moment = Any


@dataclass
class _OpenRun:
    started: float
    origin: Any  # an event that the card reached at `started`; None without a GPU
    spans: list[tuple[str, str, Moment, Moment]] = field(default_factory=list)
    marks: list[tuple[str, Moment]] = field(default_factory=list)
    threads: dict[threading.Thread, str] = field(default_factory=dict)
    streams: dict[int, str] = field(default_factory=dict)
    open_stages: dict[str, str] = field(default_factory=dict)  # by lane

    def ms(self, moment: Moment) -> float:
        if isinstance(moment, float):
            return round((moment - self.started) * 1e3, 5)
        return round(float(cupy.cuda.get_elapsed_time(self.origin, moment)), 5)


class StageTimer:
    """Times the stages of a path over repeated runs. `case` says in words what the workload is."""

    def __init__(self, name: str = "the path", case: str = "", memory: bool = True) -> None:
        self._name, self._case, self._memory = _checked_name(name), str(case), memory
        self._gpu = usable_gpu()
        self._runs: list[TimedRun] = []
        self._open: _OpenRun | None = None
        self._lock = threading.Lock()

    @property
    def has_gpu(self) -> bool:
        """Whether device intervals can be timed."""
        return isinstance(self._gpu, Gpu)

    @property
    def timeline(self) -> Timeline:
        """The runs that have finished so far."""
        card = self._gpu.card.name if isinstance(self._gpu, Gpu) else None
        return Timeline(self._name, tuple(self._runs), card, case=self._case)

    @contextmanager
    def run(self, cache: Cache) -> Iterator[None]:
        """One trip along the path. The clock stops once the card is idle. A run that raises is dropped."""
        check_cache(cache)
        if self._open:
            raise UsageError("A run is open already: runs cannot be nested.")
        with _peaks(self._memory, self.has_gpu) as peaks:
            origin = _origin() if self.has_gpu else None
            run = self._open = _OpenRun(
                time.perf_counter(), origin, threads={threading.current_thread(): "host"}
            )
            try:
                yield
                if self.has_gpu:
                    runtime.deviceSynchronize()
                clock = run.ms(time.perf_counter())
            finally:
                self._open = None
            if unfinished := list(run.open_stages.values()):
                raise UsageError(f"The run ended inside the stage `{unfinished[0]}`. Join its thread first.")
        intervals = tuple(
            Interval(lane, name, run.ms(start), run.ms(end)) for lane, name, start, end in run.spans
        )
        marks: dict[str, float] = {}
        for at, name in sorted((run.ms(moment), name) for name, moment in run.marks):
            marks.setdefault(name, at)
        # The two clocks agree to some microseconds, so the card's last event can seem to follow the host's.
        clock = max([clock, *(interval.end_ms for interval in intervals), *marks.values()])
        self._runs.append(TimedRun(cache, clock, intervals, marks, peaks.get("host"), peaks.get("device")))

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Work on the host, on the lane of the thread that does it."""
        run = self._current(name)
        with self._lock:
            lane = run.threads.setdefault(threading.current_thread(), f"thread {len(run.threads) + 1}")
        with _alone(run, lane, name):
            start = time.perf_counter()
            try:
                yield
            finally:
                run.spans.append((lane, name, start, time.perf_counter()))

    @contextmanager
    def device(self, name: str, stream: Any = None) -> Iterator[None]:
        """What the block queues on `stream`, which is CuPy's current one unless given. Nothing waits."""
        run, handle = self._current(name), self._handle(name, stream)
        with self._lock:
            lane = run.streams.setdefault(handle, f"stream {len(run.streams) + 1}")
        with _alone(run, lane, name):
            start, end = cupy.cuda.Event(), cupy.cuda.Event()
            runtime.eventRecord(start.ptr, handle)
            try:
                yield
            finally:
                runtime.eventRecord(end.ptr, handle)
                run.spans.append((lane, name, start, end))

    def mark(self, name: str, stream: Any = None) -> None:
        """Now; or when `stream` has done what is queued on it. Of marks with one name, the earliest counts."""
        run = self._current(name)
        if stream is None:
            run.marks.append((name, time.perf_counter()))
            return
        handle = self._handle(name, stream)
        event = cupy.cuda.Event()
        runtime.eventRecord(event.ptr, handle)
        run.marks.append((name, event))

    def _current(self, name: str) -> _OpenRun:
        _checked_name(name)
        if (run := self._open) is None:
            raise UsageError(f'`{name}` is outside any run. Put it inside `with timer.run(cache="file"):`.')
        return run

    def _handle(self, name: str, stream: Any) -> int:
        found = usable_gpu() if self.has_gpu else self._gpu
        if isinstance(found, NoGpu):
            raise NeedsGpu(
                f"Timing `{name}` on the device needs a GPU, but {found.cause}. The emulator's time says nothing "
                "about a card's, so only host stages can be timed here: ask `timer.has_gpu` first."
            )
        stream = cupy.cuda.get_current_stream() if stream is None else stream
        if hasattr(stream, "__cuda_stream__"):
            return int(stream.__cuda_stream__()[1])
        raise UsageError(f"The stream of `{name}` must be a CuPy or Numba stream, not {stream!r}.")


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise UsageError(f'A name is some text, such as "read", not {name!r}.')
    return name


def _origin() -> Any:
    """An event that an idle card has only just reached: the zero of both clocks."""
    runtime.deviceSynchronize()
    event = cupy.cuda.Event()
    for _ in range(2):  # the first wakes the card
        event.record()
        event.synchronize()
    return event


@contextmanager
def _alone(run: _OpenRun, lane: str, name: str) -> Iterator[None]:
    if outer := run.open_stages.get(lane):
        raise UsageError(
            f"`{name}` begins inside `{outer}`, on the lane {lane}. Its time would count twice and look like "
            "overlap: end one stage before the next begins."
        )
    run.open_stages[lane] = name
    try:
        yield
    finally:
        del run.open_stages[lane]


@contextmanager
def _peaks(wanted: bool, on_gpu: bool) -> Iterator[dict[str, int]]:
    """The most resident memory of this process, and the most in use on the card, that a thread sees."""
    peaks: dict[str, int] = {}
    if not wanted:
        yield peaks
        return
    process, done = psutil.Process(), threading.Event()
    device = runtime.getDevice() if on_gpu else None

    def sample() -> None:
        peaks["host"] = max(peaks.get("host", 0), process.memory_info().rss)
        if on_gpu:
            free, total = runtime.memGetInfo()
            peaks["device"] = max(peaks.get("device", 0), total - free)

    def watch() -> None:
        if on_gpu:
            runtime.setDevice(device)
        while not done.wait(SECONDS_BETWEEN_MEMORY_SAMPLES):
            sample()

    sample()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()
    sample()
