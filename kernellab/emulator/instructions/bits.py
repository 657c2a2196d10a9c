"""Logic, shifts and bit fields."""

import numpy as np

from kernellab.emulator.instructions.decoder import (
    BITS,
    DTYPES,
    INTEGERS,
    Decoder,
    Op,
    elementwise,
    instruction,
)
from kernellab.emulator.lanes import Array
from kernellab.emulator.ptx.syntax import TYPE_BITS, Immediate

_LOGICAL = ("pred", *BITS)
_LONG = ("b32", "b64")
_FIELD_TYPES = ("u32", "u64", "s32", "s64")
_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)
# The selectors that each mode of prmt stands for, by the two low bits of its third operand.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _amount(count: Array, like: Array) -> Array:
    """A shift count in the type of the value. NumPy, like PTX, shifts everything out from the width on."""
    return np.minimum(count, 64).astype(like.dtype)


def _low_bits(count: Array, like: Array) -> Array:
    return ~(np.invert(np.zeros(1, like.dtype)) << _amount(count, like))


def bit_length(value: Array) -> Array:
    value = value.view(f"u{value.itemsize}")
    for step in range((8 * value.itemsize).bit_length() - 1):
        value = value | value >> (1 << step)
    return np.bitwise_count(value).astype(np.uint32)


def join(low: Array, high: Array) -> Array:
    return high.astype(np.uint64) << 32 | low


elementwise("and", np.bitwise_and, _LOGICAL, arity=2)
elementwise("or", np.bitwise_or, _LOGICAL, arity=2)
elementwise("xor", np.bitwise_xor, _LOGICAL, arity=2)
elementwise("not", np.invert, _LOGICAL, arity=1)
elementwise("cnot", lambda a: (a == 0).astype(a.dtype), BITS, arity=1, passes=2)
elementwise("popc", lambda a: np.bitwise_count(a).astype(np.uint32), _LONG, arity=1, passes=3, result="u32")
elementwise("clz", lambda a: 8 * a.itemsize - bit_length(a), _LONG, arity=1, passes=16, result="u32")
elementwise(
    "brev", lambda a: _REVERSED_BYTES.take(a.byteswap().view("u1")).view(a.dtype), _LONG, 1, passes=30
)


@instruction("lop3")
def lookup(d: Decoder) -> Op:
    kind, table = d.choice(("b32",)), d.operands(5)[4]
    if not isinstance(table, Immediate):
        d.malformed("needs a constant table")
    rows = [row for row in range(8) if table.value >> row & 1]

    def compute(a: Array, b: Array, c: Array, _: Array) -> Array:
        result = np.zeros(1, np.uint32)
        for row in rows:
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result

    return d.pure(compute, kind, kind, kind, kind, kind, passes=24)


@instruction("shl", "shr")
def shift(d: Decoder) -> Op:
    kind = d.choice(BITS if d.opcode == "shl" else (*BITS, *INTEGERS))
    move, count = np.left_shift if d.opcode == "shl" else np.right_shift, d.operands(3)[2]
    if isinstance(count, Immediate):
        amount = np.array(min(count.value % 2**32, 64), DTYPES[kind])
        return d.pure(lambda a, _: move(a, amount), kind, kind, "u32")
    return d.pure(lambda a, b: move(a, _amount(b, a)), kind, kind, "u32", passes=4)


@instruction("shf")
def funnel_shift(d: Decoder) -> Op:
    left, kind = d.choice(("l", "r")) == "l", d.choice(("b32",))
    clamps = d.choice(("clamp", "wrap")) == "clamp"

    def compute(a: Array, b: Array, c: Array) -> Array:
        count = np.minimum(c, 32) if clamps else c & 31
        return (join(a, b) >> (32 - count if left else count)).astype(np.uint32)

    return d.pure(compute, kind, kind, kind, "u32", passes=10)


@instruction("bfind")
def highest_bit(d: Decoder) -> Op:
    kind, as_shift = d.choice(_FIELD_TYPES), d.flag("shiftamt")

    def compute(a: Array) -> Array:
        length = bit_length(np.where(a < 0, ~a, a))
        return np.where(length > 0, TYPE_BITS[kind] - length, length - 1) if as_shift else length - 1

    return d.pure(compute, "u32", kind, passes=24)


@instruction("fns")
def nth_set_bit(d: Decoder) -> Op:
    def compute(mask: Array, base: Array, offset: Array) -> Array:
        found = np.full(1, 0xFFFFFFFF, np.uint32)
        wanted, step = np.abs(offset.astype(np.int64)), np.sign(offset)
        remaining = np.maximum(wanted, 1)
        for distance in range(32):
            position = base.astype(np.int64) + step * distance
            is_set = (position >= 0) & (mask >> _amount(np.abs(position), mask) & 1 != 0)
            remaining = remaining - is_set
            found = np.where(is_set & (remaining == 0), position.astype(np.uint32), found)
        return found

    return d.pure(compute, d.choice(("b32",)), "b32", "u32", "s32", passes=600)


@instruction("bfe")
def extract(d: Decoder) -> Op:
    kind = d.choice(_FIELD_TYPES)

    def compute(a: Array, start: Array, length: Array) -> Array:
        start, length = start & 0xFF, length & 0xFF
        mask = _low_bits(length, a)
        field = a >> _amount(start, a) & mask
        if kind[0] == "u":
            return field
        negative = (a >> _amount(start + length - 1, a) & 1 != 0) & (length != 0)
        return np.where(negative, field | ~mask, field)

    return d.pure(compute, kind, kind, "u32", "u32", passes=24)


@instruction("bfi")
def insert(d: Decoder) -> Op:
    kind = d.choice(_LONG)

    def compute(field: Array, base: Array, start: Array, length: Array) -> Array:
        start = _amount(start & 0xFF, base)
        mask = _low_bits(length & 0xFF, base) << start
        return base & ~mask | field << start & mask

    return d.pure(compute, kind, kind, kind, "u32", "u32", passes=24)


@instruction("bmsk")
def bit_mask(d: Decoder) -> Op:
    keep = 31 if d.choice(("clamp", "wrap")) == "wrap" else 0xFFFFFFFF
    kind = d.choice(("b32",))
    return d.pure(lambda a, b: _low_bits(b & keep, a) << _amount(a & keep, a), kind, "u32", "u32", passes=10)


@instruction("szext")
def extend(d: Decoder) -> Op:
    wraps, kind = d.choice(("clamp", "wrap")) == "wrap", d.choice(("u32", "s32"))

    def compute(a: Array, length: Array) -> Array:
        spare = _amount(32 - (length & 31 if wraps else np.minimum(length, 32)), a)
        return a << spare >> spare

    return d.pure(compute, kind, kind, "u32", passes=8)


@instruction("prmt")
def permute(d: Decoder) -> Op:
    kind, mode = d.choice(("b32",)), d.option(*_PERMUTATIONS)

    def compute(a: Array, b: Array, selectors: Array) -> Array:
        if mode:
            selectors = np.array(_PERMUTATIONS[mode], np.uint32).take(selectors & 3)
        pool = join(a, b)
        result: Array = np.zeros(1, np.uint32)
        for place in range(4):
            selector = selectors >> 4 * place
            byte = (pool >> 8 * (selector & 7)).astype(np.uint32) & 0xFF
            result = result | np.where(selector & 8, (byte >> 7) * 0xFF, byte) << 8 * place
        return result

    return d.pure(compute, kind, kind, kind, kind, passes=56)
