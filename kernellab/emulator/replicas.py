"""Find the threads of a Triton kernel whose copy of a loaded value is thrown away.

Where a block of values is smaller than the block of threads, Triton lets several threads load each value and work on
it, and only the first of them store. What the others read cannot race with that store.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import and_

from kernellab.emulator.dataflow import Code
from kernellab.emulator.instructions import Op
from kernellab.emulator.ptx.syntax import Immediate, Operand, Register, Special, Statement

_THREAD_BITS = 1023
_LANE_BITS = 31
_DEPTH = 8


def idle_bits(statements: Sequence[Statement], code: Code) -> dict[Op, int]:
    """For loads of global memory: a thread whose number has one of these bits set makes no use of the value."""
    guards = {
        id(guarded): Register(skip.guard.index, 1)
        for skip, guarded in pairwise(statements)
        if skip.guard and skip.guard.negated and guarded.opcode in ("st", "atom", "red")
    }
    idle = defaultdict[int, int](lambda: _THREAD_BITS)
    # Triton branches on scalars, for all threads. A branch on an element is within a function such as `sin`.
    for op in code.behind(code.selectors):
        if (
            op.site
            and op.site.space == "global"
            and not any(Special("%tid.x") in o.statement.operands for o in code.behind(op.reads))
        ):
            idle.update(dict.fromkeys(op.writes, 0))

    def in_results(op: Op) -> int:
        return reduce(and_, (idle[register] for register in op.writes), _THREAD_BITS)

    def unused_by(op: Op) -> int:
        bits = in_results(op)
        match op.statement.opcode, op.statement.operands:
            case _ if id(op.statement) in guards:
                return _excluded_by(guards[id(op.statement)], code)
            case _ if op.site and (op.site.space == "local" or op.statement.opcode == "ld"):
                return bits
            case "shfl", (_, _, Immediate(partner), *_) if "bfly" in op.statement.modifiers:
                return bits & ~partner
            case "shfl" | "redux", _:
                return bits & ~_LANE_BITS
        return 0 if op.site or op.collective or op.barrier or not op.writes else bits

    is_settled = False
    while not is_settled:
        is_settled = True
        for op in reversed(code.ops):
            bits = unused_by(op)
            for register in op.reads:
                is_settled &= idle[register] & bits == idle[register]
                idle[register] &= bits
    loads = (op for op in code.ops if op.statement.opcode == "ld" and op.site and op.site.space == "global")
    return {load: bits for load in loads if (bits := in_results(load))}


def _made_by(value: Operand, code: Code, depth: int) -> Statement | None:
    op = code.only(value)
    return op.statement if op and depth > 0 else None


def _excluded_by(predicate: Operand, code: Code, depth: int = _DEPTH) -> int:
    """The bits of a thread's number that make the predicate false."""
    match _made_by(predicate, code, depth):
        case Statement("and", _, (_, first, second)):
            return _excluded_by(first, code, depth - 1) | _excluded_by(second, code, depth - 1)
        case Statement("setp", ("eq", *_), (_, value, Immediate(0))):
            return _nonzero_by(value, code, depth - 1)
        case Statement("setp", ("lt", *_), (_, value, Immediate(bound))) if bound > 0:
            return _kept_bits(value, code, depth - 1) & -(1 << (bound - 1).bit_length())
    return 0


def _nonzero_by(value: Operand, code: Code, depth: int) -> int:
    """The bits of a thread's number that make the value other than 0."""
    match _made_by(value, code, depth):
        case Statement("or", _, (_, first, second)):
            return _nonzero_by(first, code, depth - 1) | _nonzero_by(second, code, depth - 1)
        case Statement("bfe", _, (_, source, Immediate(start), Immediate(length))):
            return _kept_bits(source, code, depth - 1) & ((1 << length % 256) - 1) << start % 256
    return _kept_bits(value, code, depth - 1)


def _kept_bits(value: Operand, code: Code, depth: int) -> int:
    """The bits of a thread's number that are in the value, in their own places."""
    match _made_by(value, code, depth):
        case Statement("mov", _, (_, Special("%tid.x"))):
            return _THREAD_BITS
        case Statement("and", _, (_, source, Immediate(mask))):
            return _kept_bits(source, code, depth - 1) & mask
    return 0
