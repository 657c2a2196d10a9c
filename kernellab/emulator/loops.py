"""Watch a kernel's loops while they run: to tell whether they make progress, or to skip turns."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernellab.emulator.flow import Segment, onward, ops_of, selectors_of, written_by
from kernellab.emulator.instructions import Op
from kernellab.emulator.instructions.decoder import FLOATS, INTEGERS, Decoder
from kernellab.emulator.lanes import Array, Group, some
from kernellab.emulator.ptx.layout import WINDOWS
from kernellab.emulator.ptx.syntax import Address, Immediate, Register

_LINEAR = frozenset({"add", "sub", "neg", "mul", "mad", "shl", "mov", "cvt", "cvta", "setp", "selp"})
_TURNS_COMPARED = 3  # the fewest that show a constant step


class Loop:
    def __init__(self, latch: Segment) -> None:
        self.latch = latch
        self.ops = latch.loop_ops
        self.carried = latch.live_in & written_by(self.ops)  # the registers that one turn leaves to the next
        self.selectors = selectors_of(latch.loop)  # those that decide its branches
        self.exits = selectors_of(latch.leaving)  # those that decide whether a thread leaves it
        self.line = (latch.leaving or latch.loop)[-1].line  # of its last test

    def holds(self, segment: Segment) -> bool:
        return self.latch.loop[0].index <= segment.index <= self.latch.index

    @cached_property
    def varying(self) -> set[int]:
        """The registers that may change from turn to turn."""
        return computed_from(self.carried, self.ops)

    @cached_property
    def nonlinear(self) -> set[int]:
        """Those that may do so by something other than a constant."""
        bent = (op for op in self.ops if not self.varying.isdisjoint(op.reads) and not _is_linear(op))
        return computed_from(written_by(bent), self.ops)


def find_loops(segments: Sequence[Segment]) -> list[Loop]:
    return [Loop(latch) for latch in segments if latch.loop]


def closure(registers: Iterable[int], edges: Iterable[tuple[Iterable[int], Collection[int]]]) -> set[int]:
    """`registers` and all that they lead to. An edge leads from each of its first to all of its second."""
    leads_to = defaultdict(list)
    for sources, targets in edges:
        for source in sources:
            leads_to[source].append(targets)
    found = set(registers)
    pending = list(found)
    while pending:
        for targets in leads_to.pop(pending.pop(), ()):
            pending += set(targets) - found
            found.update(targets)
    return found


def computed_from(registers: Iterable[int], ops: Iterable[Op]) -> set[int]:
    return closure(registers, ((op.reads, op.writes) for op in ops))


def _is_linear(op: Op) -> bool:
    statement = op.statement
    if statement.opcode in ("and", "or", "xor"):
        # The compiler adds a small constant to a round number with `or`.
        adds = statement.opcode == "or" and isinstance(statement.operands[-1], Immediate)
        return adds or "pred" in statement.modifiers
    return statement.opcode in (*_LINEAR, "not") and {*FLOATS, "hi"}.isdisjoint(statement.modifiers)


def unknown_registers(segments: Sequence[Segment], loops: Sequence[Loop]) -> set[int]:
    """Those that may be wrong when memory holds no data, and turns of loops are skipped."""
    ops = ops_of(segments)
    loaded = written_by(op for op in ops if op.site and op.site.space not in ("param", "const"))
    stale = (register for loop in loops for register in loop.carried & loop.nonlinear)
    # All that a loop computes depends on whatever decides how often it turns.
    turns = [(loop.exits, written_by(loop.ops)) for loop in loops]
    return closure((*loaded, *stale), [*((op.reads, op.writes) for op in ops), *turns])


def idle_arithmetic(segments: Sequence[Segment], unknown: set[int]) -> set[Op]:
    """Floating-point work on unknown values that leads to no address or branch, not even through memory."""
    ops = ops_of(segments)
    needed = list(selectors_of(segments))
    edges: list[tuple[Iterable[int], Collection[int]]] = []
    for op in ops:
        if op.site and op.statement.opcode in ("ld", "st"):
            # Each space stands in as a register of its own.
            spaces = [~n for n, space in enumerate(WINDOWS) if op.site.space in (None, space)]
            edges.append((op.writes, spaces) if op.site.operation == "load" else (spaces, op.reads))
            needed += placing_registers(op)
        elif op.site:
            edges.append((op.writes, [~n for n in range(len(WINDOWS))]))
            needed += op.reads
        elif op.collective or op.barrier or not op.writes:
            needed += op.reads
        else:
            edges.append((op.writes, op.reads))
    unneeded = unknown - closure(needed, edges)
    floating = (
        op for op in ops if op.writes and not op.site and {*FLOATS}.intersection(op.statement.modifiers)
    )
    return {op for op in floating if unneeded.issuperset(op.writes)}


class LoopWatcher:
    """Runs segments in the scheduler's place, and looks at each instruction before it runs."""

    def __init__(self, loops: Sequence[Loop], idle: Collection[Op] = ()) -> None:
        self.loops = {loop.latch: loop for loop in loops}
        self.idle = idle  # the instructions that it leaves out

    def run(self, group: Group, segment: Segment) -> None:
        if segment in self.loops:
            self.turn(group, self.loops[segment])
        for op, (run, _) in zip(segment.ops, segment.steps, strict=False):
            if op in self.idle:
                continue
            self.look(group, op)
            run(group)
            group.wave.has_undefined = False  # marks are not carried along here, and would go stale
        if segment.sync_op:
            self.look(group, segment.sync_op)

    def look(self, group: Group, op: Op) -> None:
        raise NotImplementedError

    def turn(self, group: Group, loop: Loop) -> None:
        raise NotImplementedError


class Progress(LoopWatcher):
    """A loop gets nowhere if a turn decides its branches from the very values that an earlier turn did."""

    def __init__(self, loops: Sequence[Loop]) -> None:
        super().__init__(loops)
        self.decides: defaultdict[Op, list[Loop]] = defaultdict(list)
        for loop in (loop for loop in loops if loop.exits):
            deciding = closure(loop.selectors, ((op.writes, op.reads) for op in loop.ops))
            for op in (op for op in loop.ops if not deciding.isdisjoint(op.writes)):
                self.decides[op].append(loop)
        self.digests: defaultdict[Loop, int] = defaultdict(int)  # of the turn so far
        self.seen: set[tuple[Loop, int]] = set()
        self.repeats: dict[Loop, bool] = {}  # whether its last turn did
        self.thread: dict[Loop, int] = {}  # the first that took that turn

    def look(self, group: Group, op: Op) -> None:
        if op in self.decides:
            group.wave.budget.charge(16, group.size)
            read = hash(tuple(group.values[register].tobytes() for register in op.reads))
            for loop in self.decides[op]:
                self.digests[loop] = hash((self.digests[loop], read))

    def turn(self, group: Group, loop: Loop) -> None:
        digest = loop, hash((self.digests.pop(loop, 0), group.lanes.threads.tobytes()))
        self.repeats[loop] = digest in self.seen
        self.seen.add(digest)
        self.thread[loop] = int(group.lanes.threads[0])

    def endless_loop(self) -> tuple[Loop, int] | None:
        """The outermost and a thread in it, if no loop gets anywhere: the others may wait for one that does."""
        turned = sorted(self.repeats, key=lambda loop: -loop.latch.index)
        stuck = turned if all(self.repeats.values()) else [loop for loop in turned if not loop.exits]
        return (stuck[0], self.thread[stuck[0]]) if stuck else None


class _Turn(NamedTuple):
    path: list[tuple[object, bytes]]  # its comparisons, and then its latch, each with the threads there
    gaps: list[Array]  # between the two sides of each comparison
    carried: list[Array]
    end: int  # how many comparisons the wave had made by then


class FastForward(LoopWatcher):
    """Skips the turns of a counting loop in which no comparison would come out differently.

    It runs the first and the last of such turns, which go farthest if their addresses move by a constant.
    Where they do not, it runs all the turns, up to `patience` more in all.
    """

    def __init__(self, loops: Sequence[Loop], unknown: set[int], idle: set[Op], patience: int) -> None:
        super().__init__(loops, idle)
        self.unknown, self.patience = unknown, patience
        self.counters: dict[Loop, list[int]] = {}
        self.sides: dict[Op, list[Callable[[Group], Array]]] = {}
        self.compares: dict[Loop, set[Op]] = {}
        self.wandering: dict[Loop, list[Op]] = {}  # accesses that may go farthest in a turn that is skipped
        self.reach: dict[Op, dict[tuple[str, bool], float]] = {}  # of each access that ran
        self.doubtful: set[Op] = set()  # those that may go farther in a true run
        self.guessed: set[Segment] = set()  # branches that were decided by unknown values
        for loop in loops:
            nonlinear = loop.nonlinear
            self.wandering[loop] = [
                op for op in loop.ops if _may_be_global(op) and nonlinear.intersection(placing_registers(op))
            ]
            if loop.carried - unknown and not loop.selectors & nonlinear - unknown:
                self.counters[loop] = sorted(loop.carried - unknown)
                steady = loop.varying - unknown - nonlinear
                self.compares[loop] = {
                    op for op in loop.ops if op.statement.opcode == "setp" and steady.intersection(op.writes)
                }
        for op in set().union(*self.compares.values()):
            kind = next((name for name in op.statement.modifiers if name in INTEGERS), None)
            decoder, sides = Decoder(op.statement), op.statement.operands[1:3]
            self.sides[op] = [decoder.source(side, kind or op.statement.modifiers[-1]) for side in sides]
        self.made: list[tuple[Op, bytes, Array]] = []
        self.turns: dict[Loop, list[_Turn]] = {}

    def run(self, group: Group, segment: Segment) -> None:
        self.turns = {loop: turns for loop, turns in self.turns.items() if loop.holds(segment)}
        if segment not in self.guessed and not self.unknown.isdisjoint(segment.selector_reads):
            self.guessed.add(segment)
            self.doubtful.update(filter(_may_be_global, _decided_by(segment)))
        super().run(group, segment)

    def look(self, group: Group, op: Op) -> None:
        if op.site:
            group.wave.knows_address = self.unknown.isdisjoint(placing_registers(op))
            group.wave.reach = self.reach.setdefault(op, {})
            if _is_copy(op) and not group.wave.knows_address:  # data may decide that it copies nothing
                self.doubtful.add(op)
        if op in self.sides:
            left, right = (read(group).astype(np.int64) for read in self.sides[op])
            self.made.append((op, group.lanes.threads.tobytes(), left - right))

    def turn(self, group: Group, loop: Loop) -> None:
        if loop not in self.counters:
            return
        group.wave.budget.charge(40, group.size)
        turns = self.turns.setdefault(loop, [])
        made = (
            [entry for entry in self.made[turns[-1].end :] if entry[0] in self.compares[loop]]
            if turns
            else []
        )
        values = [group.values[register] for register in self.counters[loop]]
        turns.append(
            _Turn(
                [*((op, threads) for op, threads, _ in made), (loop, group.lanes.threads.tobytes())],
                [gap for _, _, gap in made],
                [value.view(f"u{value.itemsize}") for value in values],
                len(self.made),
            )
        )
        if len(turns) > _TURNS_COMPARED and (skipped := _turns_alike(*turns[-_TURNS_COMPARED:])) > 0:
            if self.wandering[loop] and skipped <= self.patience:
                self.patience -= 1
                return
            pairs = zip(self.counters[loop], values, turns[-2].carried, turns[-1].carried, strict=True)
            for register, value, before, now in pairs:
                ahead = now + (now - before) * np.array([skipped]).astype(now.dtype)
                group.values[register] = ahead.view(value.dtype)
                group.written.add(register)
            turns.clear()
            self.doubtful.update(self.wandering[loop])

    def untold(self, arrays: Collection[str]) -> Iterator[tuple[str, bool]]:
        """The loads (False) and stores whose reach is not known. One that was never made could be of any array."""
        for op in self.doubtful:
            assert op.site
            if self.reach.get(op):
                yield from self.reach[op]
            elif _is_copy(op):
                yield from ((name, op.site.space == "global") for name in arrays)
            elif op not in self.reach:
                yield from ((name, op.site.operation != "load") for name in arrays)


def _decided_by(branch: Segment) -> Iterator[Op]:
    """What runs or not, or runs again, as this branch goes: all that lies before its paths join."""
    for segment, is_join in onward(branch):
        if is_join:
            return
        yield from segment.ops + segment.loop_ops


def _is_copy(op: Op) -> bool:
    """Its site is where it writes."""
    return op.statement.opcode == "cp"


def _may_be_global(op: Op) -> bool:
    if op.site is None or op.site.is_mbarrier:
        return False
    return _is_copy(op) or op.site.may_be_global


def placing_registers(op: Op) -> Sequence[int]:
    """Those that say where an access goes. For a copy they are all that it reads."""
    if _is_copy(op):
        return op.reads
    bases = (operand.base for operand in op.statement.operands if isinstance(operand, Address))
    return [base.index for base in bases if isinstance(base, Register)]


def _turns_alike(first: _Turn, second: _Turn, third: _Turn) -> int:
    """How many more turns are sure to go as these three did, and to be followed by another such."""
    if not first.path == second.path == third.path:
        return 0
    series = zip(*([*turn.gaps, *turn.carried] for turn in (first, second, third)), strict=True)
    if any(some(c - b != b - a) for a, b, c in series):
        return 0
    left = []
    for before, now in (np.broadcast_arrays(*pair) for pair in zip(second.gaps, third.gaps, strict=True)):
        step = now - before
        if some(closing := (step != 0) & (np.sign(step) != np.sign(now))):
            left.append(int((np.abs(now[closing]) // np.abs(step[closing])).min()) - 2)
    return min(left, default=0)
