"""Trace values and addresses back through a kernel's code, without running it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kernellab.emulator.flow import Segment, ops_of, selectors_of
from kernellab.emulator.instructions import Op
from kernellab.emulator.memory import Site
from kernellab.emulator.ptx.syntax import Address, Immediate, Operand, Register

COPIES = ("mov", "cvta")
_SEARCH_DEPTH = 6


class Code:
    """Some segments, their instructions, and those among them that write each register."""

    def __init__(self, segments: list[Segment]) -> None:
        self.segments = segments
        self.ops = ops_of(segments)
        self.selectors = selectors_of(segments)
        self.writers: defaultdict[int, list[Op]] = defaultdict(list)
        for op in self.ops:
            for register in op.writes:
                self.writers[register].append(op)

    def only(self, operand: Operand) -> Op | None:
        ops = self.writers[operand.index] if isinstance(operand, Register) else []
        return ops[0] if len(ops) == 1 else None

    def root(self, address: Address) -> tuple[Register | None, int]:
        """An address as a register plus a constant."""
        base, offset = address.base, address.offset
        for _ in range(_SEARCH_DEPTH):
            op = self.only(base)
            match (op.statement.opcode, op.statement.operands[1:]) if op else None:
                case "mov", [Immediate() as source]:
                    base = source
                case "add", [Register() as source, Immediate(value)] if self.only(source):
                    base, offset = source, offset + value
                case _:
                    break
        if isinstance(base, Register):
            return base, offset
        return None, offset + (base.value if isinstance(base, Immediate) else 0)

    def formula(self, operand: Operand, depth: int = _SEARCH_DEPTH) -> object:
        """Equal for operands that are computed in the same way from the same values."""
        if isinstance(operand, Address):
            base, offset = self.root(operand)
            return base and self.formula(base, depth), offset
        op = self.only(operand)
        if not depth or op is None or op.site or op.collective or len(op.statement.operands) > 3:
            return operand
        sources = tuple(self.formula(source, depth - 1) for source in op.statement.operands[1:])
        is_copy = op.statement.opcode in COPIES and len(sources) == 1
        return sources[0] if is_copy else (op.statement.name, sources)

    def behind(self, registers: Iterable[int], only_copies: bool = False) -> list[Op]:
        """The instructions whose results flow into these registers. The search stops at memory."""
        seen, found = set(registers), []
        queue = sorted(seen)
        for register in queue:
            for op in self.writers[register]:
                found.append(op)
                if not op.site and (op.statement.opcode in COPIES or not only_copies):
                    fresh = set(op.reads) - seen
                    seen |= fresh
                    queue += sorted(fresh)
        return found


def loads(ops: Iterable[Op]) -> Iterator[tuple[Op, Site, Address]]:
    return ((op, op.site, op.address) for op in ops if op.site and op.address and op.site.operation == "load")
