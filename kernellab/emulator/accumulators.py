"""Watch wgmma's registers: sums that are used, or an A that is set, before their wait; and a missing fence.

Each register that wgmma may touch has a *ticket* for each warp. A positive one numbers the group of products
that fills the register. A negative one says after which fence an ordinary instruction set it. A `mov` hands the
ticket on and uses nothing, since the assembler gives both of its sides one register.

The compiler may move a write down past the fence that follows it in the source. So a write counts only if a wait
lies between the last fence and it.

The assembler notices a write to A that follows its product in the code, and then waits after each product. It misses
one in the next turn of a loop. That counts once a product takes the new value, if it differs from the old.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from kernellab.emulator import diagnostics
from kernellab.emulator.dataflow import Code
from kernellab.emulator.flow import written_by
from kernellab.emulator.instructions import Op
from kernellab.emulator.lanes import Array, Group, Lanes, some
from kernellab.emulator.loops import closure, computed_from
from kernellab.emulator.ptx.syntax import Immediate, Register, SourceLine, Vector

_Result = TypeVar("_Result")
_Check = Callable[[Group, "Tickets", Array], None]  # the last is the group's warps


class Tickets:
    def __init__(self, registers: int, warps: int) -> None:
        self.of = np.zeros((registers, warps), np.int32)
        self.committed, self.completed, self.fences = np.zeros((3, warps), np.int32)
        self.unfenced = np.zeros(warps, np.int32)  # the ticket that an ordinary write gets now
        self.line = np.full(registers, None)  # of the instruction that last gave each register a ticket
        self.read_by = np.zeros((registers, warps), np.int32)  # the group that last took each register as A
        self.overwritten = np.zeros((registers, warps), bool)  # while that group ran
        self.last_read: dict[int, Array] = {}  # by row, each thread's value
        self.reader, self.writer = np.full((2, registers), None)  # the lines of those two

    def threads_with_products(self, lanes: Lanes) -> int:
        """How many of these have committed a group that they have not waited for."""
        return int(np.count_nonzero((self.committed > self.completed).take(lanes.warp)))


def watch(code: Code) -> None:
    """Put a check before each instruction that reads or writes such a register."""
    products = [op for op in code.ops if "mma_async" in op.statement.modifiers]
    if not products:
        return
    moves = [op for op in code.ops if op.statement.opcode == "mov"]
    unread = {register for op in products for register in _registers_of_a(op)}
    sums = computed_from(written_by(products), moves)
    watched = sums | closure(written_by(products) | unread, ((op.writes, op.reads) for op in moves))
    rows = {register: row for row, register in enumerate(sorted(watched))}
    for segment in code.segments:
        for position, op in enumerate(segment.ops):
            if not (check := _check_for(op, rows, sums)):
                continue
            if op in products:
                unread.difference_update(_registers_of_a(op))
            if set_here := [rows[register] for register in op.writes if register in unread]:
                check = _overwriting(check, set_here, op.statement.line)
            if op.collective:
                op.collective = replace(
                    op.collective, compute=_after(check, op.collective.compute, len(rows))
                )
            elif position < len(segment.steps):
                run, dead = segment.steps[position]
                segment.steps[position] = _after(check, run, len(rows)), dead
            segment.passes += 4


def _after(check: _Check, run: Callable[..., _Result], rows: int) -> Callable[..., _Result]:
    def checked(group: Group, *operands: Array) -> _Result:
        wave, lanes = group.wave, group.lanes
        if wave.checks:
            wave.tickets = wave.tickets or Tickets(rows, wave.geometry.warps)
            check(group, wave.tickets, lanes.warp[lanes.row_starts])
        return run(group, *operands)

    return checked


def _registers_of_a(op: Op) -> list[int]:
    a = op.statement.operands[1]
    return [item.index for item in a.items if isinstance(item, Register)] if isinstance(a, Vector) else []


def _check_for(op: Op, rows: dict[int, int], sums: set[int]) -> _Check | None:
    statement, line = op.statement, op.statement.line
    read, written = ([rows[r] for r in registers if r in rows] for registers in (op.reads, op.writes))
    if statement.opcode == "wgmma" and op.writes:
        return _product(line, written, {rows[register]: register for register in _registers_of_a(op)})
    if statement.opcode == "wgmma":
        return _step(op)
    if statement.opcode == "mov" and read and written:
        return _move(read[0], written)
    # A `selp` may stand for two moves, of which only one is made.
    used = [rows[register] for register in op.reads if register in sums and statement.opcode != "selp"]

    def check(group: Group, tickets: Tickets, warps: Array) -> None:
        _require_complete(group, tickets, warps, used, line)
        for row in written:
            tickets.of[row, warps], tickets.line[row] = tickets.unfenced[warps], line

    return check if used or written else None


def _move(source: int, targets: Sequence[int]) -> _Check:
    def check(group: Group, tickets: Tickets, warps: Array) -> None:
        for row in targets:
            tickets.of[row, warps], tickets.line[row] = tickets.of[source, warps], tickets.line[source]

    return check


def _overwriting(then: _Check, rows: Sequence[int], line: SourceLine | None) -> _Check:
    def check(group: Group, tickets: Tickets, warps: Array) -> None:
        then(group, tickets, warps)
        for row in rows:
            if some(early := (tickets.read_by[row] > tickets.completed)[warps]):
                tickets.overwritten[row, warps[early]], tickets.writer[row] = True, line

    return check


def _read_as_a(group: Group, tickets: Tickets, warps: Array, row: int, register: int) -> None:
    wave, lanes, value = group.wave, group.lanes, group.values[register].view(np.uint32)
    if row not in tickets.last_read:
        tickets.last_read[row] = np.zeros(wave.geometry.size, np.uint32)
    if some(tickets.overwritten[row]):
        changed = tickets.overwritten[row, lanes.warp] & (lanes.of(tickets.last_read[row]) != value)
        if some(changed):
            thread, details = lanes.threads[changed.argmax()], diagnostics.other(wave, tickets.reader[row])
            diagnostics.report(wave, "operand-in-flight", tickets.writer[row], thread, **details)
        tickets.overwritten[row, warps] = False
    tickets.last_read[row][lanes.threads] = value
    tickets.read_by[row, warps] = tickets.committed[warps] + 1


def _require_complete(
    group: Group, tickets: Tickets, warps: Array, rows: Sequence[int], line: SourceLine | None
) -> None:
    for row in rows:
        if some(early := (tickets.of[row] > tickets.completed)[warps]):
            warp, wave = warps[early.argmax()], group.wave
            thread = group.lanes.threads[group.lanes.row_starts[early.argmax()]]
            details = diagnostics.other(wave, tickets.line[row])
            cause = "uncommitted" if tickets.of[row, warp] > tickets.committed[warp] else "pending"
            diagnostics.report(wave, "sums-in-flight", line, thread, cause=cause, **details)
            return


def _product(line: SourceLine | None, sums: Sequence[int], a: Mapping[int, int]) -> _Check:
    """`a` has the registers of A, by their rows."""
    operands, results = np.array([*sums, *a])[:, None], np.array(sums)[:, None]

    def check(group: Group, tickets: Tickets, warps: Array) -> None:
        _require_complete(group, tickets, warps, list(a), line)
        for row, register in a.items():
            _read_as_a(group, tickets, warps, row, register)
            tickets.reader[row] = line
        fences = tickets.fences[warps]
        # Before the first fence, the ticket that is looked for is 0, which they all have.
        if some(unfenced := tickets.of[operands, warps] == -fences):
            operand, warp = divmod(int(unfenced.argmax()), len(warps))
            thread = group.lanes.threads[group.lanes.row_starts[warp]]
            details = diagnostics.other(
                group.wave, tickets.line[operands[operand, 0]] if fences[warp] else None
            )
            diagnostics.report(group.wave, "missing-wgmma-fence", line, thread, **details)
        tickets.of[results, warps], tickets.line[results] = tickets.committed[warps] + 1, line

    return check


def _step(op: Op) -> _Check:
    def check(group: Group, tickets: Tickets, warps: Array) -> None:
        match op.statement.operands:
            case (Immediate(pending),):
                tickets.completed[warps] = np.maximum(
                    tickets.completed[warps], tickets.committed[warps] - pending
                )
                tickets.unfenced[warps] = -tickets.fences[warps]
            case _ if "fence" in op.statement.modifiers:
                tickets.fences[warps] += 1
                tickets.unfenced[warps] = 0
            case _:
                tickets.committed[warps] += 1

    return check
