"""The order among a plan's steps, kept as vector clocks, and the races between steps that have none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernellab.core.plan import (
    Allocate,
    Call,
    Copy,
    Fill,
    Free,
    Launch,
    Mark,
    Plan,
    Read,
    Step,
    Synchronize,
    View,
    Wait,
)
from kernellab.emulator.budget import Budget
from kernellab.emulator.memory import Operation
from kernellab.emulator.report import Report

_STEPS_PER_PAIR = 300
Clock = dict[int | None, int]  # by stream, with None for the host


@dataclass(frozen=True)
class _Issued:
    """One step, and all that is sure to be over when it begins."""

    step: str
    label: str  # of a launch's kernel, or a call's routine
    stream: int | None
    clock: Clock

    def follows(self, other: "_Issued") -> bool:
        return self.clock.get(other.stream, 0) >= other.clock[other.stream]

    def details(self, operation: Operation, prefix: str = "") -> dict[str, int | str]:
        details = {"step": self.step, "label": self.label, "stream": self.stream, "operation": operation}
        return {prefix + name: value for name, value in details.items() if isinstance(value, int | str)}


def _join(into: Clock, *others: Clock) -> None:
    for other in others:
        into.update({stream: tick for stream, tick in other.items() if tick > into.get(stream, 0)})


def _unordered_bytes(these: Sequence[tuple[_Issued, int]], those: Sequence[tuple[_Issued, int]]) -> int:
    """The bytes of `these` steps that could be under way together with one of `those`."""
    return sum(n for a, n in these if any(not (a.follows(b) or b.follows(a)) for b, _ in those))


def has_concurrency(plan: Plan) -> bool:
    """Whether two steps could be under way at once: on two streams, or on the card and in the host's memory."""
    return bool(plan.blocking_streams) or any(buffer.place != "device" for buffer in plan.buffers)


class StreamOrder:
    def __init__(self, plan: Plan, report: Report, budget: Budget) -> None:
        self._report, self._budget = report, budget
        self._buffers = {buffer.name: buffer for buffer in plan.buffers}
        self._blocking = [number for number, blocks in enumerate(plan.blocking_streams, 1) if blocks]
        self._clocks: defaultdict[int | None, Clock] = defaultdict(dict)
        # As on a card, an event that was never recorded has happened.
        self._events: defaultdict[int, Clock] = defaultdict(dict)
        self._uses: defaultdict[str, list[tuple[int, int, Operation, _Issued]]] = defaultdict(list)
        self._reads: list[tuple[_Issued, int]] = []
        self._uploads: list[tuple[_Issued, int]] = []

    def overlapped_bytes(self) -> int:
        """Both sides of an overlap are counted, so a token one earns nothing."""
        return min(_unordered_bytes(self._reads, self._uploads), _unordered_bytes(self._uploads, self._reads))

    def add_launch(
        self, step: Launch, extents: Mapping[tuple[str, bool], tuple[int, int]], writes: Operation
    ) -> None:
        issued = self._issue(step.stream, "launch", step.label)
        for (name, is_write), extent in extents.items():
            if name in self._buffers:
                self._use(issued, name, extent, writes if is_write else "load")

    def add(self, step: Step) -> None:
        """Any step but a launch, whose accesses are known only once it has run."""
        match step:
            case Fill():
                extent = (step.offset, step.offset + step.nbytes)
                self._use(self._issue(step.stream, "fill"), step.buffer, extent, "store")
            case Call():
                issued = self._issue(step.stream, "call", step.name)
                self._transfer(issued, step.arguments[:-1], issued, step.arguments[-1])
            case Copy():
                self._copy(step)
            case Read():
                issued = self._issue(None, "read")
                self._transfer(issued, [], issued, step.target)
                self._reads.append((issued, step.source.nbytes))
            case Mark():
                self._events[step.event] = self._issue(step.stream).clock
            case Wait():
                self._issue(step.stream)
                _join(self._clocks[step.stream], self._events[step.event])
            case Synchronize():
                self._synchronize(step.stream, step.event)
            case Allocate() | Free():
                if isinstance(step, Free) and step.stream is None:
                    self._synchronize()
                issued = self._issue(step.stream, "free" if isinstance(step, Free) else "allocate")
                self._use(issued, step.buffer, (0, self._buffers[step.buffer].nbytes), "store")

    def _copy(self, step: Copy) -> None:
        source, target = (self._buffers[view.buffer].place for view in (step.source, step.target))
        direction = "upload" if target == "device" else "download"
        # The driver takes a copy of pageable memory before it returns, and fills it before it returns.
        staged = self._issue(None, direction) if source == "pageable" else None
        issued = self._issue(step.stream, direction)
        self._transfer(staged or issued, [step.source], issued, step.target)
        if target == "pageable":
            self._synchronize(step.stream)
        if target == "device" and not staged:
            self._uploads.append((issued, step.source.nbytes))

    def _issue(self, stream: int | None, step: str = "", label: str = "") -> _Issued:
        clock = self._clocks[stream]
        waits_for = self._blocking if stream == 0 else [0] if stream in self._blocking else []
        _join(clock, *(self._clocks[other] for other in (None, *waits_for)))
        clock[stream] = clock.get(stream, 0) + 1
        return _Issued(step, label, stream, dict(clock))

    def _synchronize(self, stream: int | None = None, event: int | None = None) -> None:
        host = self._clocks[None]
        if event is not None:
            _join(host, self._events[event])
        elif stream is not None:
            _join(host, self._issue(stream).clock)
        else:
            _join(host, *self._clocks.values())

    def _transfer(self, reader: _Issued, sources: Sequence[View], writer: _Issued, target: View) -> None:
        for source in sources:
            self._use(reader, source.buffer, source.extent, "load")
        self._use(writer, target.buffer, target.extent, "store")

    def _use(self, issued: _Issued, array: str, extent: tuple[int, int], operation: Operation) -> None:
        low, high = extent
        earlier = self._uses[array]
        self._budget.spent += _STEPS_PER_PAIR * len(earlier)
        for other_low, other_high, other_operation, other in reversed(earlier):
            first, end = max(low, other_low), min(high, other_high)
            conflicts = operation == "store" or operation != other_operation
            if first < end and conflicts and not issued.follows(other):
                details = issued.details(operation) | other.details(other_operation, "other_")
                self._report.add("stream-race", array=array, first=first, last=end - 1, **details)
                break
        earlier.append((low, high, operation, issued))
