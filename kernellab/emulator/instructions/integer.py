"""Integer arithmetic."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernellab.emulator.instructions.decoder import (
    DTYPES,
    INTEGERS,
    SIGNED,
    Decoder,
    Op,
    elementwise,
    instruction,
)
from kernellab.emulator.instructions.floating import by_halves
from kernellab.emulator.lanes import Array, Group, some
from kernellab.emulator.ptx.symbols import CARRY
from kernellab.emulator.ptx.syntax import TYPE_BITS

Binary = Callable[[Array, Array], Array]
_WORDS = ("u32", "s32")
_PAIRS = ("u16x2", "s16x2")


def saturate(value: Array) -> Array:
    return np.clip(value, -(2**31), 2**31 - 1).astype(np.int32)


def _high_half(a: Array, b: Array) -> Array:
    if a.itemsize < 8:
        wide = f"{a.dtype.kind}{2 * a.itemsize}"
        return (np.multiply(a, b, dtype=wide) >> 8 * a.itemsize).astype(a.dtype)
    x, y = a.view(np.uint64), b.view(np.uint64)
    x_low, x_high, y_low, y_high = x & 0xFFFFFFFF, x >> 32, y & 0xFFFFFFFF, y >> 32
    middle = x_high * y_low + (x_low * y_low >> 32)
    high = (x_high * y_high + (middle >> 32) + (x_low * y_high + (middle & 0xFFFFFFFF) >> 32)).view(a.dtype)
    return high - (a >> 63 & b) - (b >> 63 & a) if a.dtype.kind == "i" else high


def _product_of_24_bits(a: Array, b: Array, shift: int) -> Array:
    return (np.multiply(a << 8 >> 8, b << 8 >> 8, dtype=np.int64) >> shift).astype(a.dtype)


def _product(d: Decoder, kind: str) -> tuple[Binary, str, int]:
    """The multiplication that the modifiers ask for, its result's type, and its cost."""
    part = d.choice(("lo", "hi", "wide"))
    if d.opcode.endswith("24"):
        if kind not in _WORDS or part == "wide":
            d.unsupported()
        return partial(_product_of_24_bits, shift=16 if part == "hi" else 0), kind, 16
    if part == "wide":
        if TYPE_BITS[kind] == 64:
            d.unsupported()
        wide = f"{kind[0]}{2 * TYPE_BITS[kind]}"
        return partial(np.multiply, dtype=DTYPES[wide]), wide, 3
    return (np.multiply, kind, 1) if part == "lo" else (_high_half, kind, 24 if TYPE_BITS[kind] == 64 else 5)


@instruction("add", "sub", "addc", "subc", floats=False)
def add(d: Decoder) -> Op:
    kind = d.choice((*INTEGERS, *_PAIRS) if d.opcode == "add" else INTEGERS)
    combine = np.add if d.opcode.startswith("add") else np.subtract
    if kind in _PAIRS:
        return _on_pairs(d, kind, combine)
    if d.opcode.endswith("c") or "cc" in d.modifiers:
        return _with_carry(d, kind, 2, lambda a, b: (a, b), subtracts=combine is np.subtract)
    if kind == "s32" and d.flag("sat"):
        return d.pure(lambda a, b: saturate(combine(a, b, dtype=np.int64)), kind, kind, kind, passes=10)
    return d.pure(combine, kind, kind, kind)


@instruction("mul", "mul24", floats=False)
def multiply(d: Decoder) -> Op:
    kind = d.choice(INTEGERS)
    product, result, passes = _product(d, kind)
    return d.pure(product, result, kind, kind, passes=passes)


@instruction("mad", "mad24", "madc", floats=False)
def multiply_add(d: Decoder) -> Op:
    kind = d.choice(INTEGERS)
    product, result, passes = _product(d, kind)
    if (d.opcode == "madc" or "cc" in d.modifiers) and result == kind:
        return _with_carry(d, kind, 3, lambda a, b, c: (product(a, b), c), subtracts=False)
    kinds = (result, kind, kind, result)
    if result == "s32" and d.flag("sat"):
        total = partial(np.add, dtype=np.int64)
        return d.pure(lambda a, b, c: saturate(total(product(a, b), c)), *kinds, passes=passes + 10)
    return d.pure(lambda a, b, c: product(a, b) + c, *kinds, passes=passes + 1)


def _with_carry(
    d: Decoder, kind: str, arity: int, terms: Callable[..., tuple[Array, Array]], subtracts: bool
) -> Op:
    destination, *operands = d.operands(1 + arity)
    readers = [d.source(operand, kind) for operand in operands]
    carry_in = d.source(CARRY, "pred") if d.opcode.endswith("c") else None
    carry_out = d.target(CARRY, "pred") if d.flag("cc") else None
    write, unsigned = d.target(destination, kind), DTYPES[f"u{TYPE_BITS[kind]}"]

    def run(group: Group) -> None:
        a, b = (term.view(unsigned) for term in terms(*[read(group) for read in readers]))
        carry = carry_in(group) if carry_in else False
        plain = a - b if subtracts else a + b
        total = plain - carry if subtracts else plain + carry
        write(group, total)
        if carry_out:
            carry_out(group, (a < b) | (total > plain) if subtracts else (plain < a) | (total < plain))

    return Op(run, passes=50)


def _all_ones_where_zero(result: Array, divisor: Array) -> Array:
    """PTX leaves division by zero open. The card gives all ones."""
    zero = divisor == 0
    return np.where(zero, np.invert(np.zeros(1, result.dtype)), result) if some(zero) else result


def _quotient(a: Array, b: Array) -> Array:
    if a.dtype.kind == "i" and some((a | b) < 0):
        return (a - np.fmod(a, b)) // b  # NumPy rounds down, PTX towards zero
    return a // b


@instruction("div", "rem", floats=False)
def divide(d: Decoder) -> Op:
    kind = d.choice(INTEGERS)
    result = _quotient if d.opcode == "div" else lambda a, b: a - _quotient(a, b) * b
    passes = 48 if kind in SIGNED else 24
    return d.pure(lambda a, b: _all_ones_where_zero(result(a, b), b), kind, kind, kind, passes=passes)


elementwise("abs", np.abs, SIGNED, arity=1)
elementwise("neg", np.negative, SIGNED, arity=1)
elementwise("sad", lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, INTEGERS, arity=3, passes=10)


@instruction("min", "max", floats=False)
def extreme(d: Decoder) -> Op:
    kind, choose = d.choice((*INTEGERS, *_PAIRS)), np.minimum if d.opcode == "min" else np.maximum
    combine: Binary = (lambda a, b: np.maximum(choose(a, b), 0)) if d.flag("relu") else choose
    return _on_pairs(d, kind, combine) if kind in _PAIRS else d.pure(combine, kind, kind, kind)


def _on_pairs(d: Decoder, kind: str, combine: Binary) -> Op:
    half = DTYPES[kind[:-2]]
    return d.pure(by_halves(lambda a, b: combine(a.view(half), b.view(half))), kind, kind, kind, passes=16)


def _fields(word: Array, bits: int) -> list[Array]:
    """The fields of a word, lowest first, each extended as the word's type is."""
    return [(word << 32 - bits - start >> 32 - bits).astype(np.int64) for start in range(0, 32, bits)]


@instruction("dp4a", "dp2a")
def dot_product(d: Decoder) -> Op:
    first, second = d.choice(_WORDS), d.choice(_WORDS)
    bits, skipped = (8, 0) if d.opcode == "dp4a" else (16, 2 * (d.choice(("lo", "hi")) == "hi"))

    def dot(a: Array, b: Array, c: Array) -> Array:
        products = (x * y for x, y in zip(_fields(a, bits), _fields(b, 8)[skipped:], strict=False))
        return sum(products, start=c).astype(np.uint32)

    return d.pure(dot, "u32", first, second, "u32", passes=80)


_PACKED: dict[str, Binary] = {
    "vadd": np.add,
    "vsub": np.subtract,
    "vabsdiff": lambda a, b: np.abs(a - b),
    "vmin": np.minimum,
    "vmax": np.maximum,
    "vavrg": lambda a, b: (a + b + (a + b >= 0)) >> 1,
}


@instruction(*(f"{name}{count}" for name in _PACKED for count in (2, 4)))
def packed(d: Decoder) -> Op:
    """The SIMD video instructions, with their default selectors."""
    combine, bits = _PACKED[d.opcode[:-1]], 32 // int(d.opcode[-1])
    result, first, second = (d.choice(_WORDS) for _ in range(3))
    sums, clamps = d.flag("add"), d.flag("sat")
    low = -(1 << bits - 1) if result == "s32" else 0

    def compute(a: Array, b: Array, c: Array) -> Array:
        parts = [combine(x, y) for x, y in zip(_fields(a, bits), _fields(b, bits), strict=True)]
        if clamps:
            parts = [np.clip(part, low, low + (1 << bits) - 1) for part in parts]
        if sums:
            return sum(parts, start=c).astype(np.uint32)
        placed = [(part & (1 << bits) - 1) << n * bits for n, part in enumerate(parts)]
        return sum(placed[1:], start=placed[0]).astype(np.uint32)

    return d.pure(compute, "u32", first, second, "u32", passes=160)
