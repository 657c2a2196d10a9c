"""Tell a kernel's flags from the data that they publish.

Volatile and atomic accesses never race with each other, but neither do they keep their order. So in a kernel
that waits for a flag, any other such read is of *data*, whose write must come before a fence and the flag.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from kernellab.emulator.dataflow import Code
from kernellab.emulator.flow import Segment, read_by, selectors_of
from kernellab.emulator.instructions import Op
from kernellab.emulator.memory import Site
from kernellab.emulator.ptx.syntax import Immediate

_MAX_RELAYS = 3
_MAX_SIGNALLING = 8
_MAX_LOOKS = 64


class _Sources:
    """The instructions behind a value, also where it was passed on in a shared or a local variable."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.stored: defaultdict[object, list[int]] = defaultdict(list)
        for op in code.ops:
            if op.site and op.site.operation == "store" and op.site.space != "global":
                self.stored[self.place(op)] += [r for r in op.site.registers if r is not None]

    def place(self, op: Op) -> object:
        return op.address and self.code.formula(op.address)

    def lies_within(self, part: Op, whole: Op) -> bool:
        match self.place(part), self.place(whole):
            case (base, int(offset)), (other_base, int(start)) if whole.site:
                return bool(base == other_base and 0 <= offset - start < whole.site.width)
        return False

    def behind(self, registers: Iterable[int]) -> set[Op]:
        found = set(self.code.behind(registers))
        for _ in range(_MAX_RELAYS):
            relayed = {r for op in found if op.site for r in self.stored.get(self.place(op), ())}
            found.update(self.code.behind(relayed))
        return found


def _adds_nothing(op: Op, code: Code) -> bool:
    if op.statement.opcode != "atom" or {"add", "or"}.isdisjoint(op.statement.modifiers):
        return False
    value = code.formula(op.statement.operands[2])
    return isinstance(value, Immediate) and not value.value


def mark_flags_and_data(code: Code) -> None:
    reads = {
        op: op.site for op in code.ops if op.site and op.site.strong and op.site.result_used and op.writes
    }
    for op, site in reads.items():
        site.adds_nothing = _adds_nothing(op, code)
    for spaces in ((None, "global"), ("shared",)):
        _mark({op: site for op, site in reads.items() if site.space in spaces}, code)


def signalling(segments: Sequence[Segment]) -> frozenset[int]:
    """The first few segments that set a word of global memory for other blocks to look at."""
    strong = [
        (segment.index, op, op.site)
        for segment in segments
        for op in segment.ops
        if op.site and op.site.strong and op.site.may_be_global and not op.site.is_mbarrier
        if "cta" not in op.statement.modifiers
    ]
    # Sums, maxima and tickets come out alike in any order.
    if all(
        s.operation == "atomic" and not s.adds_nothing and "exch" not in op.statement.modifiers
        for _, op, s in strong
    ):
        return frozenset()
    setting = {
        index for index, op, s in strong if s.operation != "load" and not (s.result_used and op.writes)
    }
    return frozenset(sorted(setting)[:_MAX_SIGNALLING])


def _mark(reads: dict[Op, Site], code: Code) -> None:
    if not reads:
        return
    sources = _Sources(code)
    # A flag ends a loop that does no work, or is compared for equality. A ticket or a bound is neither.
    flags = sources.behind(read_by(filter(_is_equality, code.ops)))
    polled: set[Op] = set()
    for latch in (segment for segment in code.segments if segment.polls):
        inside = latch.loop_ops
        tested = sources.behind(selectors_of(latch.leaving)).intersection(inside)
        polled |= tested
        if not any(op.site and op.site.operation == "store" and op.site.space == "global" for op in inside):
            flags |= tested
    if flags.isdisjoint(reads):
        return
    # A look at a word that the kernel polls or updates, to decide whether to go on, may be stale.
    watched = {
        sources.place(op) for op in code.ops if op in polled or (op.site and op.site.operation != "load")
    }
    decisions = sources.behind(code.selectors)
    for op, site in reads.items():
        site.is_flag = op in flags or op in polled or (op in decisions and sources.place(op) in watched)
        site.is_data = not site.is_flag and site.only_reads
    looks = {op: site for op, site in reads.items() if site.space != "shared" and site.only_reads}
    _mark_words(looks, code, sources)


def _mark_words(looks: dict[Op, Site], code: Code, sources: _Sources) -> None:
    """Find the words that are flag and value in one, and the loads that take these at different times."""
    order = list(looks)[:_MAX_LOOKS]
    if not order:
        return
    # A flag that only chooses among values is not one of them.
    uncompared = Segment([op for op in code.ops if op.statement.opcode != "setp"])
    stored = (op.site.registers or op.reads for op in code.ops if op.site and op.site.operation != "load")
    values = _Sources(Code([uncompared])).behind(r for each in stored for r in each if r is not None)
    # A loop that waits on a word and takes nothing from it only delays the load that does.
    waits = [{*latch.loop_ops}.intersection(order) for latch in code.segments if latch.waits]
    only_waiting = {op for inside in waits if values.isdisjoint(inside) for op in inside}
    for first, last in _compared(order, sources):
        for op in order[first:last]:
            looks[op].is_rechecked = True
    for position, op in enumerate(order):
        site = looks[op]
        site.holds_value = site.is_flag and op in values
        later = [other for other in order[position + 1 :] if sources.lies_within(other, op)]
        if site.holds_value and values.isdisjoint(later):
            site.is_data = any(looks[other].is_flag and other not in only_waiting for other in later)


def _compared(order: list[Op], sources: _Sources) -> Iterator[tuple[int, int]]:
    """The positions of two loads of one word that are compared with each other."""
    for op in sources.code.ops if len(order) > 1 else ():
        if _is_equality(op) and len(op.reads) == 2:
            left, right = ({*sources.code.behind([r])}.intersection(order) for r in op.reads)
            for a, b in product(left - right, right - left):
                if sources.place(a) == sources.place(b):
                    yield min(order.index(a), order.index(b)), max(order.index(a), order.index(b))


def _is_equality(op: Op) -> bool:
    return op.statement.opcode == "setp" and not {"eq", "ne"}.isdisjoint(op.statement.modifiers)
