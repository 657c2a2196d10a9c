"""The order among a plan's steps, kept as vector clocks, and the races between steps that have none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from kernellab.emulator.budget import Budget
from kernellab.emulator.report import Report

_STEPS_PER_PAIR = 300
_HOST = "the host"
Clock = dict[str, int]
Use = Literal["reads", "writes", "adds to"]


@dataclass(frozen=True)
class Act:
    """One step, and all that is sure to be over when it begins."""

    what: str
    lane: str
    clock: Mapping[str, int]

    def follows(self, other: "Act") -> bool:
        return self.clock.get(other.lane, 0) >= other.clock[other.lane]

    def __str__(self) -> str:
        return f"{self.what} on {self.lane}"


def _lane(stream: int) -> str:
    return f"stream {stream}" if stream else "the default stream"


def _join(into: Clock, *others: Mapping[str, int]) -> None:
    for other in others:
        into.update({lane: tick for lane, tick in other.items() if tick > into.get(lane, 0)})


class Order:
    def __init__(self, blocking_streams: Sequence[bool], report: Report, budget: Budget) -> None:
        self._report, self._budget = report, budget
        self._blocking = [number for number, blocks in enumerate(blocking_streams, 1) if blocks]
        self._streams: list[Clock] = [{} for _ in range(len(blocking_streams) + 1)]
        self._events: dict[int, Clock] = {}
        self._host: Clock = {}
        self._uses: defaultdict[str, list[tuple[int, int, Use, Act]]] = defaultdict(list)

    def on_host(self, what: str) -> Act:
        return self._act(what, _HOST, self._host)

    def on_stream(self, what: str, stream: int) -> Act:
        waits_for = self._blocking if stream == 0 else [0] if stream in self._blocking else []
        _join(self._streams[stream], self._host, *(self._streams[other] for other in waits_for))
        return self._act(what, _lane(stream), self._streams[stream])

    def mark(self, event: int, stream: int) -> None:
        self._events[event] = dict(self.on_stream("an event", stream).clock)

    def wait(self, event: int, stream: int) -> None:
        self.on_stream("a wait", stream)
        _join(self._streams[stream], self._event(event))

    def synchronize(self, stream: int | None = None, event: int | None = None) -> None:
        if event is not None:
            _join(self._host, self._event(event))
        elif stream is not None:
            _join(self._host, self.on_stream("a wait", stream).clock)
        else:
            _join(self._host, *self._streams)

    def use(self, act: Act, array: str, extent: tuple[int, int], use: Use) -> None:
        low, high = extent
        earlier = self._uses[array]
        self._budget.spent += _STEPS_PER_PAIR * len(earlier)
        for other_low, other_high, other_use, other in reversed(earlier):
            first, end = max(low, other_low), min(high, other_high)
            if first < end and (use == "writes" or use != other_use) and not act.follows(other):
                cure = (
                    "Wait for it first, with its stream's or an event's synchronize(), or use another buffer."
                    if act.lane == _HOST
                    else "Put both on one stream, or make the second wait for an event, or use another buffer."
                )
                message = (
                    f"Race on `{array}`: {act} {use} bytes {first:,} to {end - 1:,}, which {other} {other_use}, "
                    f"and nothing makes it wait until that is done. {cure}"
                )
                self._report.add("race", message, array=array)
                break
        earlier.append((low, high, use, act))

    def unordered_bytes(self, these: Sequence[tuple[Act, int]], those: Sequence[tuple[Act, int]]) -> int:
        """The bytes of `these` acts that could be under way together with one of `those`."""
        return sum(n for a, n in these if any(not (a.follows(b) or b.follows(a)) for b, _ in those))

    def _event(self, event: int) -> Clock:
        return self._events.get(event, {})  # as on a card, one that was never recorded has happened

    def _act(self, what: str, lane: str, clock: Clock) -> Act:
        clock[lane] = clock.get(lane, 0) + 1
        return Act(what, lane, dict(clock))
