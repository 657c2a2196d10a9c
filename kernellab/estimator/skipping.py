"""Cut a sample's long loops short: watch some turns, jump to the last, and let the watched stand for the rest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions import Op
from kernellab.emulator.instructions.decoder import INTEGERS, Decoder
from kernellab.emulator.lanes import Array, Group, Lanes, pick, some, spread
from kernellab.emulator.loops import Loop, closure, find_loops
from kernellab.estimator.slicing import Slice

_WARMING_TURNS = 2  # they fill the caches, and stand for no others
_ENOUGH_TURNS = 32  # for a thread that reads bytes to use up a sector
# In the emulator's steps: how long a loop is watched, if it only counts, and if data may end it too.
_PATIENCE, _PATIENCE_WITH_DATA = 25_000_000, 400_000_000
_HURRY_FROM = 800_000_000  # for the whole sample


class SkippedTurns(NamedTuple):
    """The events from `start` to `end` happen `factor` times, by warp. `lane_factor` allows for lanes that leave."""

    start: int
    end: int
    factor: Array
    lane_factor: Array


class _WatchedTurn(NamedTuple):
    lanes: Lanes
    counters: Sequence[Array]
    sides: dict[Op, tuple[Lanes, Array, Array]]  # of the comparisons that may end the loop
    event: int
    progress: float


@dataclass
class _Visit:
    started: int
    lanes: Lanes  # that took its first turn
    turns: list[_WatchedTurn] = field(default_factory=list)
    owed: Array | None = None  # turns that were jumped over, and that nothing stands for yet


class LoopSkipper:
    def __init__(
        self,
        segments: Sequence[Segment],
        needed: Slice,
        scale: float,
        fewest_turns: Callable[[Iterable[Op]], int],
    ) -> None:
        """A sample that is `scale` times the usual size gets as many turns to show where data ends a loop."""
        self.scale, self.fewest_turns = scale, fewest_turns
        queues = {loop.latch for loop in needed.queues.values()}
        self.loops = {loop.latch: loop for loop in find_loops(segments) if loop.latch not in queues}
        self.counters = {loop: sorted(loop.carried & needed.registers) for loop in self.loops.values()}
        self.tests = {loop: _exit_tests(loop) for loop in self.loops.values()}
        # These would wait for ever for another role that has skipped other turns.
        self.in_step = {loop for loop in self.loops.values() if any(map(needed.really_waits, loop.ops))}
        self.readers: dict[Op, list[Callable[[Group], Array]]] = {}
        for op in (op for tests in self.tests.values() for op in tests):
            kind = next(
                (name for name in op.statement.modifiers if name in INTEGERS), op.statement.modifiers[-1]
            )
            self.readers[op] = [
                Decoder(op.statement).source(side, kind) for side in op.statement.operands[1:3]
            ]
        self.compared: dict[Op, tuple[Lanes, Array, Array]] = {}
        self.visits: dict[Loop, _Visit] = {}
        self.skips: list[SkippedTurns] = []
        self.progress = 0.0  # the segments that were run and the turns that were skipped, in any loop

    def compare(self, group: Group, op: Op) -> None:
        left, right = self.readers[op]
        self.compared[op] = group.lanes, left(group), right(group)

    def enter(self, group: Group, segment: Segment, event: int) -> None:
        self.progress += 1
        # Warps with another role, such as a producer's, may run between a loop's turns.
        for left in [loop for loop in self.visits if not loop.holds(segment)]:
            if left in self.in_step or _share_threads(group.lanes, self.visits[left].lanes):
                del self.visits[left]
        if (loop := self.loops.get(segment)) is None:
            return
        spent = group.wave.budget.spent
        visit = self.visits.setdefault(loop, _Visit(spent, group.lanes))
        if _of(group.lanes, visit.lanes, visit.lanes.threads) is None:  # latecomers have taken fewer turns
            visit = self.visits[loop] = _Visit(spent, group.lanes)
        counters = [group.values[register] for register in self.counters[loop]]
        sides = {op: self.compared.pop(op) for op in self.tests[loop] if op in self.compared}
        visit.turns.append(_WatchedTurn(group.lanes, counters, sides, event, self.progress))
        if len(visit.turns) > 2 * _ENOUGH_TURNS:  # only its place among the events is still of use
            visit.turns[-_ENOUGH_TURNS] = _WatchedTurn(
                group.lanes.subset(slice(0)), (), {}, visit.turns[-_ENOUGH_TURNS].event, 0
            )
        watched = len(visit.turns) - _WARMING_TURNS
        if watched > 1 and not watched & (watched - 1):
            is_hurried = spent > self.scale * _HURRY_FROM or visit.owed is not None
            watching = np.inf if is_hurried else spent - visit.started
            patience = _PATIENCE if watched >= self.fewest_turns(loop.ops) else _PATIENCE_WITH_DATA
            if watched >= _ENOUGH_TURNS or watching >= patience:
                self._try_skip(group, loop, visit, watching >= self.scale * _PATIENCE_WITH_DATA)

    def _try_skip(self, group: Group, loop: Loop, visit: _Visit, ignores_data: bool) -> None:
        lanes, turns = group.lanes, visit.turns
        group.wave.budget.charge(100 + 20 * len(self.counters[loop]), lanes.size)
        left, only_counts = _turns_left(lanes, turns[-3:])
        watched, is_owed = len(turns) - _WARMING_TURNS, visit.owed is not None
        if not is_owed and not (left.max() > watched and (only_counts or ignores_data)):
            return
        lengths = np.diff([turn.progress for turn in turns[-3:]])
        # Where the turns differ, as in a triangle, those in the middle stand for all.
        to_middle = not is_owed and lengths[0] != lengths[1] and left.min() > _ENOUGH_TURNS // 2
        jump = left // 2 if to_middle else np.maximum(left - 1, 0)
        for n, register in enumerate(self.counters[loop]):
            values = [_of(lanes, turn.lanes, turn.counters[n]) for turn in (turns[0], *turns[-3:])]
            if all(value is not None and value.dtype != bool for value in values):
                first, a, b, c = (value.view(f"u{value.itemsize}") for value in values if value is not None)
                span = np.array([len(turns) - 1]).astype(c.dtype)
                if not some(c - b != b - a) and not some(c - first != (c - b) * span):
                    group.values[register] = (c + (c - b) * jump.astype(c.dtype)).view(
                        group.values[register].dtype
                    )
                    group.written.add(register)
        owed = np.zeros(lanes.geometry.size) if visit.owed is None else visit.owed
        owed[lanes.threads] += jump
        self.visits[loop] = _Visit(group.wave.budget.spent, lanes, owed=owed if to_middle else None)
        if not to_middle:
            self.progress += float(owed.max())
            most, mean = np.zeros(lanes.geometry.warps), np.zeros(lanes.geometry.warps)
            warps, mine = lanes.warp[lanes.row_starts], owed[lanes.threads]
            most[warps] = np.maximum.reduceat(mine, lanes.row_starts)
            mean[warps] = np.add.reduceat(mine, lanes.row_starts) / np.diff(
                lanes.row_starts, append=lanes.size
            )
            start = turns[_WARMING_TURNS - 1].event
            self.skips.append(SkippedTurns(start, turns[-1].event, 1 + most / watched, 1 + mean / watched))


def _exit_tests(loop: Loop) -> list[Op]:
    logic = [op for op in loop.ops if "pred" in op.statement.modifiers]
    deciding = closure(loop.exits, ((op.writes, op.reads) for op in logic))
    return [op for op in loop.ops if op.statement.opcode == "setp" and not deciding.isdisjoint(op.writes)]


def _share_threads(one: Lanes, other: Lanes) -> bool:
    return one.is_everyone or some(np.isin(one.threads, other.threads, kind="table"))


def _of(lanes: Lanes, holders: Lanes, value: Array) -> Array | None:
    """The part of a value that belongs to `lanes`, if they were all among its holders."""
    if holders is lanes or holders.is_everyone:
        return value if holders is lanes else lanes.of(value)
    places = np.minimum(holders.threads.searchsorted(lanes.threads), holders.size - 1)
    return None if some(holders.threads[places] != lanes.threads) else pick(value, places)


def _turns_left(lanes: Lanes, turns: Sequence[_WatchedTurn]) -> tuple[Array, bool]:
    """For each thread, by the comparisons whose sides close in at a steady pace; and whether all are steady."""
    left, only_counts = np.full(lanes.size, np.inf), True
    for op in turns[-1].sides:
        made = [turn.sides[op] for turn in turns if op in turn.sides]
        gaps = [_of(lanes, holders, _gap(one, other)) for holders, one, other in made]
        a, b, c = gaps if len(gaps) == len(turns) else (None, None, None)
        if a is None or b is None or c is None or some(c - b != b - a) or c.dtype.kind == "f":
            only_counts = False
            continue
        gap, step = spread(c, lanes.size), spread(c - b, lanes.size)
        closing = (step != 0) & (np.sign(step) != np.sign(gap))
        left[closing] = np.minimum(left[closing], np.abs(gap[closing]) // np.abs(step[closing]))
    return np.where(np.isfinite(left), left, 0).astype(np.int64), only_counts


def _gap(left: Array, right: Array) -> Array:
    return left - right if left.dtype.kind == "f" else left.astype(np.int64) - right.astype(np.int64)
