"""Which instructions decide where a kernel's threads go and what they touch. A sample runs no others."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions import Op
from kernellab.emulator.loops import Loop, closure, computed_from, find_loops, placing_registers

_SPACES = ("global", "shared", "local")


@dataclass(frozen=True)
class Slice:
    registers: frozenset[int]
    spaces: frozenset[str]  # in which what is stored matters
    loaded: frozenset[int]  # the registers that depend on data
    takes_tickets: bool  # whether what a global atomic returns matters
    waits_for_blocks: bool
    queues: dict[Op, Loop]  # the atomics from which a loop takes its next piece of work

    def computes(self, op: Op) -> bool:
        return not self.registers.isdisjoint(op.writes)

    def really_waits(self, op: Op) -> bool:
        """For other warps. Where nothing that is stored matters, their order decides nothing."""
        meets = not self.spaces.isdisjoint(("shared", "global"))
        return meets and bool(op.barrier or op.polls) and not is_mbarrier(op)

    def keeps_data(self, op: Op) -> bool:
        """Of an access: whether it must really load or store."""
        return (_stores(op) and not self.spaces.isdisjoint(_spaces(op))) or self.computes(op)


def _spaces(op: Op) -> Sequence[str]:
    return () if not op.site else (op.site.space,) if op.site.space else _SPACES


def _stores(op: Op) -> bool:
    return op.site is not None and op.site.operation != "load"


def is_mbarrier(op: Op) -> bool:
    return op.statement.opcode == "mbarrier" or bool(op.site and op.site.is_mbarrier)


def is_recursion(op: Op) -> bool:
    return op.statement.opcode == "call stack"


def slice_of(segments: Sequence[Segment], reads_back: bool) -> Slice:
    """What is stored in global memory is forgotten, unless the kernel `reads_back` or waits for other blocks.

    A wait at an mbarrier is taken to be over at once.
    """
    ops = [op for segment in segments for op in segment.ops if not is_mbarrier(op)]
    edges = [(op.writes, op.reads) for op in ops]
    polls = {op for latch in segments if latch.waits for op in latch.loop_ops if op.polls}
    waits = any("global" in _spaces(op) for op in ops if op in polls)
    wanted = {register for segment in segments for register in segment.selector_reads}
    wanted |= {register for op in ops for register in _placing(op)}
    spaces: set[str] = set()
    if any(map(is_recursion, ops)):  # its frames are copied whole
        wanted, spaces = {register for op in ops for register in (*op.reads, *op.writes)}, {"local", "param"}
    while True:
        wanted = closure(wanted, edges)
        read = {space for op in ops if not wanted.isdisjoint(op.writes) for space in _spaces(op)}
        read -= set() if reads_back or waits else {"global"}
        if read <= spaces:
            break
        spaces |= read
        stores = (op for op in ops if _stores(op) and _is_kept(op, spaces))
        wanted |= {register for op in stores for register in op.reads}
    reading = [op for op in ops if not set(_SPACES).isdisjoint(_spaces(op))]
    tickets = [
        op
        for op in reading
        if op.statement.opcode == "atom" and "global" in _spaces(op) and not wanted.isdisjoint(op.writes)
    ]
    return Slice(
        frozenset(wanted),
        frozenset(spaces),
        frozenset(computed_from((register for op in reading for register in op.writes), ops)),
        bool(tickets),
        waits,
        {op: loop for loop in find_loops(segments) for op in tickets if not waits and _feeds(op, loop)},
    )


def _is_kept(op: Op, spaces: set[str]) -> bool:
    return not spaces.isdisjoint(_spaces(op)) and not op.locate


def _placing(op: Op) -> Sequence[int]:
    if op.barrier:
        return op.reads
    if not op.site or op.statement.opcode == "wgmma":
        return ()
    if op.statement.opcode == "wmma":  # the last is the stride
        return op.reads if op.writes else (*placing_registers(op), *op.reads[-1:])
    return placing_registers(op)


def _feeds(ticket: Op, loop: Loop) -> bool:
    """Whether the loop ends by what the atomic returns, which may be handed on through shared memory."""
    if ticket not in loop.ops or {"add", "inc"}.isdisjoint(ticket.statement.modifiers):
        return False
    follows = computed_from(ticket.writes, loop.ops)
    in_shared = [op for op in loop.ops if "shared" in _spaces(op)]
    if any(_stores(op) and not follows.isdisjoint(op.reads) for op in in_shared):
        follows |= computed_from((register for op in in_shared for register in op.writes), loop.ops)
    return not follows.isdisjoint(loop.exits)
