"""What the names in a kernel stand for: registers, labels, variables and the arguments of calls."""

import itertools
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kernellab.core.errors import InvalidPlan
from kernellab.core.sizes import round_up
from kernellab.emulator.ptx.layout import CALL_FRAME, FUNCTION_ADDRESSES, Layout, PlacedVariable
from kernellab.emulator.ptx.syntax import (
    TYPE_BITS,
    Address,
    Immediate,
    Instruction,
    Label,
    Name,
    Operand,
    Register,
    Scope,
    Special,
    Unit,
    Variable,
    Vector,
    too_large,
)

MAX_LINK_STEPS = 500_000
MAX_DEPTH = 100  # of scopes and calls together
MAX_FRAME_BYTES = 16 << 10
CARRY = Register(0, 1)
_NUMBERED = re.compile(r"(.*\D)(\d{1,9})", re.ASCII)
_SPECIAL = re.compile(
    r"%(n?(tid|ctaid|clusterid)\.[xyz]|laneid|n?warpid|n?smid|gridid|lanemask_\w+|clock\w*|globaltimer\w*"
    r"|envreg\d+|\w+_smem_\w+|\w*cluster[\w.]*|pm\d\w*|current_graph_exec)"
)


@dataclass
class RegisterFamily:
    """Registers declared as %r<count>. They are numbered as they are met."""

    declared: Variable
    members: dict[int, Register] = field(default_factory=dict)


@dataclass(frozen=True)
class Slot:
    """An argument or a result of a call. It lies in the thread's call frame, in local memory."""

    offset: int
    size: int


Meaning = Register | Label | Vector | PlacedVariable | RegisterFamily | Slot
Names = ChainMap[str, Meaning]


def names_in(scope: Scope) -> Iterator[str]:
    """Every name that a scope's instructions use as a value or an address."""
    for item in scope.items:
        if isinstance(item, Scope):
            yield from names_in(item)
        elif isinstance(item, Instruction):
            for operand in item.operands:
                base = operand.base if isinstance(operand, Address) else operand
                if isinstance(base, Name):
                    yield base.text


class Symbols:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.register_bits = [CARRY.bits]
        self.labels = itertools.count()
        self.layout = Layout()
        self.steps = 0
        self.placed: dict[int, PlacedVariable] = {}  # by the identity of the declaration
        self.initial: dict[int, tuple[Immediate, ...]] = {}
        self.global_slots = {name: slot for slot, name in enumerate(unit.variables)}
        self.function_addresses = {name: FUNCTION_ADDRESSES + 16 * n for n, name in enumerate(unit.functions)}
        self.frame = self.layout.place(Variable(CALL_FRAME, "local", "b8", 0, 16))
        self.frame_top = self.frame_bytes = 0
        self.dynamic: PlacedVariable | None = None

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > MAX_LINK_STEPS:
            raise too_large("with its calls inlined, it has too many operands and scopes")

    def reachable(self, start: list[str]) -> dict[str, None]:
        """The module's functions and variables that these lead to, in a fixed order."""
        found = dict.fromkeys(start)
        queue = list(found)
        for name in queue:
            if variable := self.unit.variables.get(name):
                names = [value.text for value in variable.initial if isinstance(value, Name)]
            else:
                body = self.unit.functions[name].body
                names = list(names_in(body)) if body else []
            self.spend(1 + len(names))
            for other in names:
                if other not in found and (other in self.unit.variables or other in self.unit.functions):
                    found[other] = None
                    queue.append(other)
        return found

    def new_label(self) -> Label:
        return Label(next(self.labels))

    def new_register(self, bits: int) -> Register:
        self.register_bits.append(bits)
        return Register(len(self.register_bits) - 1, bits)

    def new_slot(self, variable: Variable) -> Slot:
        slot = Slot(round_up(self.frame_top, max(variable.align, 16)), variable.size)
        self.frame_top = slot.offset + slot.size
        self.frame_bytes = max(self.frame_bytes, self.frame_top)
        if self.frame_bytes > MAX_FRAME_BYTES:
            raise too_large(f"its calls pass more than {MAX_FRAME_BYTES:,} bytes")
        return slot

    def place(self, variable: Variable, depth: int = 0) -> PlacedVariable:
        if id(variable) not in self.placed:
            if depth > MAX_DEPTH:
                raise too_large("its initializers form too long a chain")
            if variable.space == "param":
                raise InvalidPlan(f"Malformed PTX: `{variable.name[:60]}` is a parameter of no function.")
            slot = self.global_slots.setdefault(variable.name, len(self.global_slots))
            placed = self.placed[id(variable)] = self.layout.place(variable, slot)
            self.initial[placed.generic] = tuple(
                value if isinstance(value, Immediate) else self.module_address(value, depth + 1)
                for value in variable.initial
            )
        return self.placed[id(variable)]

    def module_address(self, name: Name, depth: int = 0) -> Immediate:
        if name.text in self.function_addresses:
            return Immediate(self.function_addresses[name.text])
        variable = self.unit.variables.get(name.text)
        if variable is None:
            raise InvalidPlan(f"Malformed PTX: `{name.text[:60]}` is used but not declared.")
        is_dynamic = variable.space == "shared" and not variable.size
        placed = self.dynamic if is_dynamic and self.dynamic else self.place(variable, depth)
        return Immediate(
            (placed.generic if name.generic else placed.address) + name.offset, symbol=variable.space
        )

    def meaning(self, text: str, names: Names) -> Meaning | None:
        numbered = _NUMBERED.fullmatch(text[:200])
        for level in names.maps:
            if text in level:
                return level[text]
            if numbered and isinstance(family := level.get(f"{numbered[1]}<>"), RegisterFamily):
                number = int(numbered[2])
                if number < (family.declared.count or 0):
                    if number not in family.members:
                        family.members[number] = self.new_register(TYPE_BITS[family.declared.type])
                    return family.members[number]
        return None

    def resolve(self, operand: Operand, names: Names) -> Operand:
        self.spend()
        if isinstance(operand, Vector):
            return Vector(tuple(self.resolve(item, names) for item in operand.items))
        if isinstance(operand, Address):
            return Address(self.resolve(operand.base, names), operand.offset)
        if not isinstance(operand, Name):
            return operand
        match self.meaning(operand.text, names):
            case Register() as register if not operand.offset:
                return replace(register, negated=True) if operand.negated else register
            case Label() | Vector() as found:
                return found
            case PlacedVariable() as placed:
                return Immediate(placed.address + operand.offset, symbol=placed.variable.space)
            case Slot() as slot:
                return Immediate(self.frame.address + slot.offset + operand.offset, symbol=CALL_FRAME)
        if operand.text == "WARP_SZ":
            return Immediate(32)
        return (
            Special(operand.text) if _SPECIAL.fullmatch(operand.text[:60]) else self.module_address(operand)
        )
