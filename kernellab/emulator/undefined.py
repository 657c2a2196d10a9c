"""Follow the values that a shuffle read from a lane that took no part.

Sound reductions do that in lanes whose result they throw away, so it is a fault only once such a value
is stored or used as an address. Beside each register r, the register ~r marks where its value came from.
"""

import numpy as np

from kernellab.emulator import diagnostics
from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions import Op
from kernellab.emulator.lanes import ZEROS, Array, Group, some
from kernellab.emulator.ptx.syntax import Operand, Register


def run_marking(group: Group, segment: Segment) -> None:
    """Run a segment's straight-line part, and carry the marks along."""
    group.wave.budget.charge(8 * len(segment.ops), group.size)
    for op, (run, dead) in zip(segment.ops, segment.steps, strict=False):
        marks = _result_marks(group, op)
        if op.site and op.site.space != "local" and some(marks):
            position = int(np.flatnonzero(marks)[0])
            shuffle = list(group.wave.undefined_from)[marks[position] - 1]
            thread, use = int(group.lanes.threads[position]), diagnostics.other(group.wave, op.statement.line)
            diagnostics.report(group.wave, "undefined-shuffle", shuffle, thread, **use)
        run(group)
        for register in op.writes:
            group.values[~register] = ZEROS[32] if op.site else marks
        for register in dead:
            group.values.pop(register, None)
            group.values.pop(~register, None)


def _result_marks(group: Group, op: Op) -> Array:
    def mark(operand: Operand) -> Array:
        return group.values[~operand.index] if isinstance(operand, Register) else ZEROS[32]

    def truth(operand: Register) -> Array:
        return group.values[operand.index] ^ operand.negated

    marks = ZEROS[32]
    for register in op.reads:
        if some(more := group.values[~register]):
            marks = np.maximum(marks, more)
    if not some(marks):
        return ZEROS[32]
    # An operand that does not decide the result does not spoil it.
    match op.statement.opcode, op.statement.operands:
        case "selp", (_, a, b, Register() as chosen):
            return np.maximum(np.where(truth(chosen), mark(a), mark(b)), mark(chosen))
        case "and" | "or", (_, Register(bits=1) as a, Register(bits=1) as b):
            decides = op.statement.opcode == "or"
            return marks * ~((truth(a) == decides) & (mark(a) == 0) | (truth(b) == decides) & (mark(b) == 0))
    return marks
