"""Cut a kernel into straight-line segments, order them so that threads reconverge, and find live registers.

The scheduler always runs the lowest segment that has threads. So a join comes after the paths that lead
to it, a loop's exits after its whole body, and every way back to a loop's head goes through one *latch*
at its end, where the threads that went round early wait for the rest.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from kernellab.emulator.instructions import Op, decode
from kernellab.emulator.instructions.decoder import Barrier, Collective, Decoder, Reader, Run
from kernellab.emulator.ptx.syntax import Label, Operand, SourceLine, Statement, Vector, too_large

MAX_SEGMENTS = 20_000
MAX_SEGMENT_LENGTH = 128  # the budget is looked at between segments
MAX_LOOP_NESTING = 40
MAX_LIVENESS_WORK = 20_000_000
_LineCounts = tuple[Counter[str], Counter[str]]  # for each thread, and for each warp


def _no_counts() -> defaultdict[SourceLine | None, _LineCounts]:
    return defaultdict(lambda: (Counter(), Counter()))


@dataclass(eq=False)
class Segment:
    ops: list[Op] = field(default_factory=list)
    # None at the kernel's end; else one, or those that `selector` chooses among (a guard: no, then yes).
    successors: list["Segment"] = field(default_factory=list, repr=False)
    selector: Reader | None = None
    selector_reads: tuple[int, ...] = ()
    line: SourceLine | None = None  # of its last instruction
    loop: list["Segment"] = field(default_factory=list, repr=False)  # for a latch, what its loop contains
    # The rest is filled in once all segments are known.
    index: int = 0
    live_in: frozenset[int] = frozenset()
    kept: frozenset[int] = frozenset()  # the registers needed when its straight-line part is over
    writes: frozenset[int] = frozenset()
    steps: list[tuple[Run, tuple[int, ...]]] = field(default_factory=list, repr=False)
    sync_op: Op | None = None  # the barrier or the warp-wide instruction that it ends with
    passes: int = 0
    flops: int = 0  # for each thread
    # A store that is the same however it is reached, so not several that the compiler has merged.
    plain_store: Op | None = None
    counts: dict[SourceLine | None, _LineCounts] = field(default_factory=_no_counts, repr=False)
    # For a latch: whether its loop may be waiting for another thread; is likely to; does nothing else.
    polls: bool = False
    waits: bool = False
    only_waits: bool = False

    @property
    def is_end(self) -> bool:
        return not self.ops and not self.successors

    @property
    def loop_ops(self) -> list[Op]:
        return ops_of(self.loop)

    @property
    def leaving(self) -> list["Segment"]:
        """For a latch, the segments from which a thread can leave its loop."""
        inside = {*self.loop, self}
        return [segment for segment in self.loop if not inside.issuperset(segment.successors)]

    @property
    def barrier(self) -> Barrier:
        assert self.sync_op and self.sync_op.barrier
        return self.sync_op.barrier

    @property
    def collective(self) -> Collective:
        assert self.sync_op and self.sync_op.collective
        return self.sync_op.collective


def ops_of(segments: Iterable[Segment]) -> list[Op]:
    return [op for segment in segments for op in segment.ops]


def selectors_of(segments: Iterable[Segment]) -> frozenset[int]:
    """The registers that decide their branches."""
    return frozenset(register for segment in segments for register in segment.selector_reads)


def read_by(ops: Iterable[Op]) -> frozenset[int]:
    return frozenset(register for op in ops for register in op.reads)


def written_by(ops: Iterable[Op]) -> frozenset[int]:
    return frozenset(register for op in ops for register in op.writes)


def build(statements: Sequence[Statement]) -> list[Segment]:
    segments = _in_order(_cut(statements))
    for index, segment in enumerate(segments):
        segment.index = index
    _find_live_registers(segments)
    writers = Counter(register for op in ops_of(segments) for register in op.writes)
    for segment in segments:
        _finish(segment)
        if all(writers[register] == 1 for register in read_by(segment.ops)):
            stores = (
                op
                for op in segment.ops
                if op.site and op.site.operation != "load" and op.site.space != "local"
            )
            segment.plain_store = next(stores, None)
    return segments


def onward(start: Segment) -> Iterator[tuple[Segment, bool]]:
    """The segments that `start` leads on to, in order, and for each whether all the ways join there."""
    ahead = set(start.successors)
    while ahead:
        segment = min(ahead, key=lambda each: each.index)
        ahead.remove(segment)
        yield segment, not ahead
        ahead.update(following for following in segment.successors if following.index > segment.index)


def sure_to_follow(start: Segment) -> Iterator[Segment]:
    """The segments that every way on from `start` leads through, within the same turn of its loop."""
    for segment, is_join in onward(start):
        if segment.is_end or start in segment.loop:
            return
        if is_join:
            yield segment


def _cut(statements: Sequence[Statement]) -> Segment:
    """Returns the first segment."""
    labelled: dict[Label, Segment] = {}
    entry = current = Segment()
    end = Segment()

    def target(operand: Operand, decoder: Decoder) -> Segment:
        if not isinstance(operand, Label):
            decoder.malformed("needs a label")
        return labelled.setdefault(operand, Segment())

    def go_on(to: Segment) -> Segment:
        current.successors = [to]
        return to

    for statement in statements:
        if statement.opcode == "label":
            current = go_on(target(statement.operands[0], Decoder(statement)))
            continue
        current.line = statement.line
        if statement.opcode == "exit":
            current.successors = [end]
            current = Segment()
        elif statement.opcode in ("bra", "brx"):
            decoder, following = Decoder(statement), Segment()
            if statement.opcode == "brx":
                index, table = decoder.operands(2)
                choices = table.items if isinstance(table, Vector) and table.items else (table,)
                current.successors = [target(choice, decoder) for choice in choices]
                current.selector = decoder.source(index, "u32")
            else:
                current.successors = [target(decoder.operands(1)[0], decoder)]
                if statement.guard:
                    current.successors.insert(0, following)
                    current.selector = decoder.source(statement.guard, "pred")
            current.selector_reads = tuple(decoder.reads)
            current.ops.append(Op(statement=statement))
            current = following
        else:
            op = decode(statement)
            if _sets_word(op) and any(
                _sets_word(each) and each.address == op.address for each in current.ops
            ):
                current = go_on(Segment(line=statement.line))  # other blocks may look in between
            current.ops.append(op)
            if op.ends_segment or op.collective or op.barrier or len(current.ops) >= MAX_SEGMENT_LENGTH:
                current = go_on(Segment())
    return entry


def _sets_word(op: Op) -> bool:
    """Whether it sets one for other blocks to look at."""
    site = op.site
    return bool(site and site.strong and site.operation != "load" and site.may_be_global)


def _skip_empty(segment: Segment) -> Segment:
    """Where a segment that only jumps leads. That an early return leads to the end must be plain to see."""
    for _ in range(8):
        if len(segment.successors) != 1 or any(op.statement.opcode != "bra" for op in segment.ops):
            break
        segment = segment.successors[0]
    return segment


def _in_order(entry: Segment) -> list[Segment]:
    postorder: list[Segment] = []
    predecessors: dict[Segment, list[Segment]] = {entry: []}
    stack: list[tuple[Segment, list[Segment] | None]] = [(entry, None)]
    while stack:
        segment, unvisited = stack.pop()
        if unvisited is None:
            segment.successors = [_skip_empty(successor) for successor in segment.successors]
            unvisited = list(dict.fromkeys(segment.successors))
        if not unvisited:
            postorder.append(segment)
            continue
        successor = unvisited.pop()
        stack.append((segment, unvisited))
        if successor not in predecessors:
            stack.append((successor, None))
        predecessors.setdefault(successor, []).append(segment)
    if len(postorder) > MAX_SEGMENTS:
        raise too_large(f"a kernel may have {MAX_SEGMENTS:,} branches and barriers")
    return _nest(postorder[::-1], predecessors, 0)


def _nest(segments: list[Segment], predecessors: dict[Segment, list[Segment]], depth: int) -> list[Segment]:
    """Keep each loop together, from segments in reverse postorder (Kosaraju's components, recursively)."""
    if depth > MAX_LOOP_NESTING:
        raise too_large(f"loops may nest {MAX_LOOP_NESTING} deep")
    rank = {segment: position for position, segment in enumerate(segments)}
    unplaced, ordered = set(segments), []
    for head in segments:
        if head not in unplaced:
            continue
        unplaced.remove(head)
        members = [head]
        for member in members:
            fresh = [segment for segment in predecessors[member] if segment in unplaced]
            unplaced.difference_update(fresh)
            members += fresh
        if len(members) == 1 and head not in head.successors:
            ordered.append(head)
            continue
        latch = Segment(successors=[head], line=head.line)
        for member in members:
            member.successors = [latch if successor is head else successor for successor in member.successors]
        predecessors[head] = []
        latch.loop = _nest(sorted(members, key=rank.__getitem__), predecessors, depth + 1)
        ordered += [*latch.loop, latch]
    return ordered


def _live_before(ops: Iterable[Op], live: set[int]) -> set[int]:
    for op in ops:
        live.difference_update(op.writes)
        live.update(op.reads)
    return live


def _live_out(segment: Segment) -> set[int]:
    return set(segment.selector_reads).union(*(successor.live_in for successor in set(segment.successors)))


def _find_live_registers(segments: Sequence[Segment]) -> None:
    work, changed = 0, True
    while changed:
        changed = False
        for segment in reversed(segments):
            live = _live_before(reversed(segment.ops), _live_out(segment))
            work += 20 + 10 * len(segment.ops) + len(live) * len(segment.successors)
            if work > MAX_LIVENESS_WORK:
                raise too_large("it keeps too many registers across too many branches")
            if len(live) != len(segment.live_in):
                segment.live_in, changed = frozenset(live), True


def _finish(segment: Segment) -> None:
    live, ops = _live_out(segment), segment.ops
    if ops and (ops[-1].collective or ops[-1].barrier):
        *ops, segment.sync_op = ops
        live.update(segment.sync_op.reads)
    segment.kept = frozenset(live)
    segment.writes = written_by(ops)
    for op in reversed(ops):
        if op.site and op.statement.opcode in ("atom", "red"):
            op.site.result_used = op.polls = not live.isdisjoint(op.writes)
        # Dropping a value as soon as it is dead keeps the arrays in use within the processor's caches.
        segment.steps.append((op.run, tuple({*op.reads, *op.writes} - live)))
        _live_before([op], live)
    segment.steps.reverse()
    segment.passes = 2 + len(segment.ops) // 2 + sum(op.passes for op in segment.ops)
    for op in segment.ops:
        per_thread, per_warp = segment.counts[op.statement.line]
        per_thread["thread_instructions"] += 1
        per_warp["warp_instructions"] += 1
        for name, amount in op.per_warp.items():
            per_warp[name] += amount
        for name, amount in op.per_thread.items():
            per_thread[name] += amount
            segment.flops += amount if name.startswith("flops") else 0
