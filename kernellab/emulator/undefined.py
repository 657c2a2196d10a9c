"""Carry the `marks` of undefined values through arithmetic, and report those that are used.

To use a value is to store it in global memory, to make an address of it or hand it to an atomic, or, unless
it came from a shuffle, to branch or vote on it.
"""

from collections.abc import Iterable

import numpy as np

from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions import Op
from kernellab.emulator.lanes import NO_MARK, Array, Group, some
from kernellab.emulator.marks import FROM_MEMORY, report_use
from kernellab.emulator.ptx.syntax import Operand, Register, SourceLine, Statement


def run_marking(group: Group, segment: Segment, start: int) -> None:
    """Run a segment's straight-line part from the step `start` on, and carry the marks along."""
    group.wave.budget.charge(8 * (len(segment.ops) - start), group.size)
    for op, (run, dead) in zip(segment.ops[start:], segment.steps[start:], strict=False):
        if op.site:
            used = set(op.reads).difference(op.site.registers if op.site.operation == "store" else ())
            report_use(group.wave, group.lanes, _highest(group, used), op.statement.line)
        elif op.reads and not op.writes:
            _report_decisions(group, op.reads, op.statement.line)
        marks = NO_MARK if op.site else _result_marks(group, op)
        for register in op.writes:
            group.values[~register] = marks
        run(group)
        for register in dead:
            group.values.pop(register, None)
            group.values.pop(~register, None)


def check_end(group: Group, segment: Segment) -> None:
    """A segment's branch, barrier or warp-wide instruction. A shuffle passes its value's marks on."""
    reads = segment.sync_op.reads if segment.sync_op else segment.selector_reads
    match segment.sync_op and segment.sync_op.statement:
        case Statement("shfl", _, (_, Register(), *_)):
            reads = reads[1:]
    _report_decisions(group, reads, segment.line)


def _report_decisions(group: Group, registers: Iterable[int], line: SourceLine | None) -> None:
    marks = _highest(group, registers)
    report_use(group.wave, group.lanes, marks * (marks >= FROM_MEMORY), line)


def _highest(group: Group, registers: Iterable[int]) -> Array:
    marks = NO_MARK
    for register in registers:
        if some(more := group.values[~register]):
            marks = more if marks is NO_MARK else np.maximum(marks, more)
    return marks


def _result_marks(group: Group, op: Op) -> Array:
    def mark(operand: Operand) -> Array:
        return group.values[~operand.index] if isinstance(operand, Register) else NO_MARK

    def truth(operand: Register) -> Array:
        return group.values[operand.index] ^ operand.negated

    marks = _highest(group, op.reads)
    if marks is NO_MARK:
        return marks
    # An operand that does not decide the result does not spoil it.
    match op.statement.opcode, op.statement.operands:
        case "selp", (_, a, b, Register() as chosen):
            return np.maximum(np.where(truth(chosen), mark(a), mark(b)), mark(chosen))
        case "and" | "or", (_, Register(bits=1) as a, Register(bits=1) as b):
            decides = op.statement.opcode == "or"
            return marks * ~((truth(a) == decides) & (mark(a) == 0) | (truth(b) == decides) & (mark(b) == 0))
    return marks
