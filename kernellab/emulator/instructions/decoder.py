"""Turn a statement into an `Op`: a closure over its operands, and the facts that the rest needs of it.

A family's decoder takes each modifier that it understands. One that is left over makes the instruction
unsupported, so no modifier is ever ignored in silence.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from kernellab.core.errors import InvalidPlan, Unsupported
from kernellab.core.evidence import FindingCode
from kernellab.emulator import diagnostics
from kernellab.emulator.lanes import Array, Group
from kernellab.emulator.memory import Operation, Site
from kernellab.emulator.ptx.syntax import (
    TYPE_BITS,
    Address,
    Immediate,
    Operand,
    Register,
    Sink,
    Special,
    Statement,
    items_of,
)
from kernellab.emulator.wave import CLOCKS, SPECIALS

Reader = Callable[[Group], Array]
Writer = Callable[[Group, Array], None]
Run = Callable[[Group], None]
Function = Callable[..., Array]
Compute = Callable[..., Sequence[Array]]

FLOATS = ("f16", "bf16", "f16x2", "bf16x2", "f32", "f64")
BITS = ("b16", "b32", "b64")
SIGNED = ("s16", "s32", "s64")
UNSIGNED = ("u16", "u32", "u64")
INTEGERS = (*SIGNED, *UNSIGNED)
DTYPES: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(f"u{bits // 8}") for name, bits in TYPE_BITS.items() if 8 <= bits <= 64},
    **{f"s{bits}": np.dtype(f"i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
    "pred": np.dtype(bool),
}


@dataclass(frozen=True)
class Collective:
    """An instruction that waits for the lanes in a mask, which may get there by different paths."""

    what: str
    mask: Reader
    sources: Sequence[Reader]
    compute: Compute  # of the group, the mask and the sources
    targets: Sequence[Writer] = ()
    needs_whole_warp: bool = False
    needs_warpgroup: bool = False  # all of its four warps
    # Of whole warpgroups that are here: for each thread, whether it need wait no longer.
    admits: Callable[[Group], Array] | None = None
    report_refusal: Callable[[Group], None] | None = None  # of threads that will never be admitted


@dataclass(frozen=True)
class Barrier:
    number: Reader | None  # None for the barrier of the whole grid, or of the cluster
    count: Reader | None = None  # of threads; None for the whole block
    waits: bool = True
    aligned: bool = False  # whether all threads must use the same instruction
    vote: Reader | None = None
    reducer: Callable[[Array, Array], Array] | None = None  # of the true votes and the voters
    target: Writer | None = None
    of_cluster: bool = False


_NOP = Statement("nop")


def _nothing(group: Group) -> None:
    pass


@dataclass(eq=False)
class Op:
    run: Run = _nothing
    passes: int = 1  # its cost, in simple array operations
    per_thread: Mapping[str, int] = field(default_factory=dict)
    per_warp: Mapping[str, int] = field(default_factory=dict)
    site: Site | None = None
    collective: Collective | None = None
    barrier: Barrier | None = None
    ends_segment: bool = False
    fences: bool = False  # whether it can hand data to another thread
    polls: bool = False  # whether a loop around it may be waiting for another thread
    locate: Run | None = None  # of a bulk copy: finds its places in global memory, and moves nothing
    # The rest is filled in by `decode`.
    statement: Statement = _NOP
    reads: tuple[int, ...] = ()
    writes: tuple[int, ...] = ()
    address: Address | None = None


Build = Callable[["Decoder"], Op]
# By opcode, perhaps with a modifier that makes another instruction of it (`st.async`), and whether
# the instruction's type is a float: None where that makes no difference.
_TABLE: dict[tuple[str, bool | None], Build] = {}


def instruction(*opcodes: str, floats: bool | None = None) -> Callable[[Build], Build]:
    def enter(build: Build) -> Build:
        _TABLE.update({(opcode, floats): build for opcode in opcodes})
        return build

    return enter


def elementwise(
    opcode: str, function: Function, kinds: Collection[str], arity: int, passes: int = 1, result: str = ""
) -> None:
    """Enter an instruction whose only modifier is its operands' type. Its result has that type, or `result`."""

    @instruction(opcode)
    def build(d: Decoder) -> Op:
        kind = d.choice(kinds)
        return d.pure(function, result or kind, *[kind] * arity, passes=passes)


def decode(statement: Statement) -> Op:
    """An instruction that is not modelled decodes too, and raises `Unsupported` if it is ever run."""
    decoder = Decoder(statement)
    is_float = any(modifier in FLOATS for modifier in statement.modifiers)
    names = [*(f"{statement.opcode}.{modifier}" for modifier in statement.modifiers[:3]), statement.opcode]
    keys = ((name, floats) for name in names for floats in (is_float, None))
    build = next((_TABLE[key] for key in keys if key in _TABLE), None)
    try:
        op = build(decoder) if build else decoder.unsupported()
        if decoder.modifiers:
            decoder.unsupported()
    except Unsupported as error:
        message, line = str(error), error.line

        def refuse(group: Group) -> None:
            raise Unsupported(message, line)

        return Op(refuse, statement=statement)
    op.statement, op.reads, op.writes = statement, tuple(decoder.reads), tuple(decoder.writes)
    op.address = decoder.first_address
    return op


def registers_in(operand: Operand) -> tuple[int | None, ...]:
    return tuple(item.index if isinstance(item, Register) else None for item in items_of(operand))


def constant(value: int, kind: str) -> Array:
    if kind == "pred":
        return np.array([bool(value)])
    dtype = DTYPES[kind]
    return np.array([value % (1 << 8 * dtype.itemsize)], f"u{dtype.itemsize}").view(dtype)


class Decoder:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.opcode = statement.opcode
        self.line = statement.line
        self.modifiers = list(statement.modifiers)
        self.reaches_cluster = "shared::cluster" in statement.modifiers
        self.reads: list[int] = []
        self.writes: list[int] = []
        self.first_address: Address | None = None

    def unsupported(self, what: str = "") -> NoReturn:
        what = what or f"the instruction `{self.statement.name[:100]}`"
        where = f", which line {self.line.number} compiles to" if self.line else ""
        raise Unsupported(
            f"The emulator does not model {what}{where}. This kernel needs a GPU.",
            self.line.number if self.line else None,
        )

    def malformed(self, problem: str) -> NoReturn:
        raise InvalidPlan(f"Malformed PTX: `{self.statement.name[:100]}` {problem}.")

    def report(self, group: Group, code: FindingCode, at: int = 0, /, **details: int | str) -> None:
        """A fault that is found as the instruction runs. `at` is the thread's place in the group."""
        diagnostics.report(group.wave, code, self.line, int(group.lanes.threads[at]), **details)

    def option(self, *names: str) -> str | None:
        """Take the first modifier that is one of `names`."""
        for modifier in self.modifiers:
            if modifier in names:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def flag(self, name: str) -> bool:
        return self.option(name) is not None

    def choice(self, names: Collection[str]) -> str:
        return self.option(*names) or self.unsupported()

    def require(self, *names: str) -> None:
        for name in names:
            self.choice((name,))

    def vector_length(self, *names: str) -> int:
        return int((self.option(*names) or "v1")[1])

    def operands(self, *counts: int) -> tuple[Operand, ...]:
        if len(self.statement.operands) not in counts:
            self.malformed(f"takes {' or '.join(map(str, counts))} operands")
        return self.statement.operands

    def items(self, operand: Operand, *counts: int) -> tuple[Operand, ...]:
        items = items_of(operand)
        if len(items) not in counts:
            self.malformed("has a vector of the wrong length")
        return items

    def sources(self, operand: Operand, count: int, kind: str) -> list[Reader]:
        return [self.source(item, kind) for item in self.items(operand, count)]

    def targets(self, operand: Operand, count: int, kind: str) -> list[Writer]:
        return [self.target(item, kind) for item in self.items(operand, count)]

    def source(self, operand: Operand, kind: str) -> Reader:
        dtype = DTYPES[kind]
        if isinstance(operand, Immediate):
            value = self.immediate(operand, kind)
            return lambda group: value
        if isinstance(operand, Special):
            return self.special(operand.name, dtype)
        index, bits = self.register(operand, kind)
        self.reads.append(index)
        if isinstance(operand, Register) and operand.negated:
            return lambda group: ~group.values[index]
        if bits > TYPE_BITS[kind]:
            wide, narrow = DTYPES[f"b{bits}"], DTYPES[f"b{TYPE_BITS[kind]}"]
            return lambda group: group.values[index].view(wide).astype(narrow).view(dtype)

        def read(group: Group) -> Array:
            value = group.values[index]
            return value if value.dtype is dtype else value.view(dtype)

        return read

    def target(self, operand: Operand, kind: str) -> Writer:
        """The writer takes an array of the type's size. A wider register gets it extended."""
        if isinstance(operand, Sink):
            return lambda group, value: None
        index, bits = self.register(operand, kind)
        self.writes.append(index)
        if bits == TYPE_BITS[kind]:
            return lambda group, value: group.values.__setitem__(index, value)
        letter = "s" if kind[0] == "s" else "u"
        narrow, wide = DTYPES[f"{letter}{TYPE_BITS[kind]}"], DTYPES[f"{letter}{bits}"]
        return lambda group, value: group.values.__setitem__(index, value.view(narrow).astype(wide))

    def register(self, operand: Operand, kind: str) -> tuple[int, int]:
        if not isinstance(operand, Register):
            self.malformed("needs a register")
        if operand.bits > 64:
            self.unsupported("128-bit registers")
        is_predicate = operand.bits == 1
        if (
            operand.bits < TYPE_BITS[kind]
            or is_predicate != (kind == "pred")
            or operand.negated > is_predicate
        ):
            self.malformed("has a register of the wrong size")
        return operand.index, operand.bits

    def immediate(self, number: Immediate, kind: str) -> Array:
        if not number.float_bits or number.float_bits == TYPE_BITS[kind]:
            if number.value and not number.float_bits and kind in ("f16", "f32", "f64"):
                self.malformed("needs a floating-point constant")
            return constant(number.value, kind)
        if kind not in ("f16", "f32", "f64"):
            self.malformed("cannot take a floating-point constant")
        return constant(number.value, f"f{number.float_bits}").astype(DTYPES[kind])

    def special(self, name: str, dtype: np.dtype[Any]) -> Reader:
        if name in CLOCKS:
            return lambda group: np.array([group.wave.budget.spent >> CLOCKS[name]]).astype(dtype)
        if name not in SPECIALS:
            self.unsupported(f"the register `{name}`")
        return lambda group: group.lanes.of(group.wave.special(name)).astype(dtype, copy=False)

    def address(self, operand: Operand) -> tuple[Reader, int]:
        if not isinstance(operand, Address):
            self.malformed("needs an address in brackets")
        self.first_address = self.first_address or operand
        if isinstance(operand.base, Immediate):
            return self.source(operand.base, "b64"), operand.offset
        index, _ = self.register(operand.base, "b32")
        self.reads.append(index)
        # The very array, not a view of it: footprints are cached by its identity.
        return (lambda group: group.values[index]), operand.offset

    def site(self, operation: Operation, space: str | None, width: int, item: int, **more: Any) -> Site:
        """Of an instruction of which the card makes one access."""
        return Site(operation, space, width, item, self.line, issued=((0, width),), **more)

    def pure(self, function: Function, result: str, *kinds: str, passes: int = 1, **counts: int) -> Op:
        """The usual form: one destination, computed from the other operands."""
        destination, *operands = self.operands(1 + len(kinds))
        readers = [self.source(operand, kind) for operand, kind in zip(operands, kinds, strict=True)]
        return Op(_assign(self.target(destination, result), function, readers), passes, counts)


def _assign(write: Writer, function: Function, readers: Sequence[Reader]) -> Run:
    match readers:
        case [a]:
            return lambda group: write(group, function(a(group)))
        case [a, b]:
            return lambda group: write(group, function(a(group), b(group)))
        case [a, b, c]:
            return lambda group: write(group, function(a(group), b(group), c(group)))
    return lambda group: write(group, function(*[read(group) for read in readers]))
