"""Correctly rounded floating-point arithmetic, in all four modes, from NumPy's round-to-nearest.

Results narrower than float64 are first *rounded to odd* in float64: if inexact, the last bit is set, so
a second rounding cannot mistake them for a tie. For float64 itself, each operation gives its nearest
result and the sign of what is left over.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernellab.emulator.lanes import Array, pick, some

MODES = ("rn", "rz", "rm", "rp")
TO_INTEGER: dict[str, Callable[[Array], Array]] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
}


@dataclass(frozen=True)
class Format:
    precision: int
    min_exponent: int
    storage: np.dtype[Any]
    nan: int  # the bits that the card gives a NaN result

    @property
    def tiny(self) -> float:
        return 2.0**self.min_exponent

    @property
    def largest(self) -> float:
        return (2 - 2.0 ** (1 - self.precision)) * 2.0 ** (1 - self.min_exponent)


F16 = Format(11, -14, np.dtype(np.float16), 0x7FFF)
BF16 = Format(8, -126, np.dtype(np.uint16), 0x7FFF)
TF32 = Format(11, -126, np.dtype(np.float32), 0x7FFFE000)
F32 = Format(24, -126, np.dtype(np.float32), 0x7FFFFFFF)
F64 = Format(53, -1022, np.dtype(np.float64), 0xFFF8000000000000)
FORMATS = {"f16": F16, "f16x2": F16, "bf16": BF16, "bf16x2": BF16, "tf32": TF32, "f32": F32, "f64": F64}


def _fp8_values(fraction_bits: int, not_finite: Sequence[float]) -> Array:
    """Of each of the 256 codes. The highest of each sign are `not_finite`."""
    exponent, fraction = np.divmod(np.arange(128), 1 << fraction_bits)
    bias = (64 >> fraction_bits) - 1
    values = np.ldexp(fraction / (1 << fraction_bits) + (exponent > 0), np.maximum(exponent, 1) - bias)
    values[-len(not_finite) :] = not_finite
    return np.concatenate([values, -values])


FP8_VALUES = {"e4m3": _fp8_values(3, [np.nan]), "e5m2": _fp8_values(2, [np.inf, np.nan, np.nan, np.nan])}


def narrow_to_fp8(wide: Array, kind: str) -> Array:
    """To the nearest finite value, and of two to the even one."""
    values = FP8_VALUES[kind][:128]
    values = values[np.isfinite(values)]
    middles = (values[:-1] + values[1:]) / 2
    below, above = (middles.searchsorted(np.abs(wide), side) for side in ("left", "right"))
    codes = np.where(below % 2, above, below) | np.signbit(wide) << 7
    return np.where(wide != wide, 0x7F, codes).astype(np.uint8)


def widen(value: Array, form: Format, flush: bool = False) -> Array:
    stored = value.view(form.storage)
    if form is BF16:
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    wide = stored.astype(np.float64, copy=False)
    return flushed(wide, form) if flush else wide


def flushed(value: Array, form: Format) -> Array:
    """Subnormals become zeros of the same sign."""
    small = np.abs(value) < form.tiny
    return np.where(small, value * 0, value) if some(small) else value


def canonical(value: Array, form: Format) -> Array:
    invalid = value != value
    if not some(invalid):
        return value
    return np.where(invalid, np.array(form.nan, f"u{value.itemsize}").view(value.dtype), value)


def narrow(wide: Array, form: Format, mode: str = "rn", flush: bool = False) -> Array:
    """Round a float64, which must be exact or rounded to odd, to `form`."""
    if form is F64:
        return flushed(wide, form) if flush else wide
    if mode != "rn" or form not in (F16, F32):
        last_place = np.maximum(np.frexp(wide)[1] - 1, form.min_exponent) - (form.precision - 1)
        rounded = np.ldexp(TO_INTEGER[mode](np.ldexp(wide, -last_place)), last_place)
        low = -form.largest if mode in ("rz", "rp") else -np.inf
        high = form.largest if mode in ("rz", "rm") else np.inf
        wide = np.where(np.isinf(wide), wide, np.minimum(np.maximum(rounded, low), high))
    value = wide.astype(np.float16 if form is F16 else np.float32)
    value = flushed(value, form) if flush else value
    if form is BF16:
        return (canonical(value, F32).view(np.uint32) >> 16).astype(np.uint16)
    return canonical(value, form)


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The nearest sum, and exactly what it leaves out."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The nearest product, and exactly what it leaves out, for factors of moderate size."""

    def halves(x: Array) -> tuple[Array, Array]:
        scaled = x * (2.0**27 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    (a_high, a_low), (b_high, b_low), product = halves(a), halves(b), a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def to_odd(nearest: Array, error: Array) -> Array:
    inexact = np.abs(error) > 0  # false for the NaN that an infinite sum leaves
    overshot = inexact & (np.signbit(error) != np.signbit(nearest))
    return ((nearest.view(np.int64) - overshot) | inexact).view(np.float64)


def odd_sum(a: Array, b: Array, mode: str = "rn") -> Array:
    # Only when rounding down is an exact cancellation a negative zero.
    return -to_odd(*two_sum(-a, -b)) if mode == "rm" else to_odd(*two_sum(a, b))


def directed(nearest: Array, error: Array, mode: str) -> Array:
    """Step a nearest float64 to where `mode` puts it, given the sign of the true value's excess."""
    if mode == "rn":
        return nearest
    goal = {"rz": 0.0, "rm": -np.inf, "rp": np.inf}[mode]
    step = np.sign(error) * np.sign(nearest) < 0 if mode == "rz" else error < 0 if mode == "rm" else error > 0
    return np.where(step, np.nextafter(nearest, goal), nearest)


def _scaled(nearest: Array, error: Array, exponent: Array, mode: str) -> Array:
    """Round (nearest + error) * 2**exponent, which may overflow or be subnormal."""
    result = np.ldexp(nearest, exponent)
    lost = nearest - np.ldexp(result, -exponent)
    if not some(lost):
        return directed(result, error, mode)
    if mode != "rn":
        return directed(result, np.where(lost != 0, lost, error), mode)
    false_tie = (np.abs(lost) == np.ldexp(1.0, -1075 - exponent)) & (np.sign(lost) * np.sign(error) > 0)
    return np.where(false_tie, np.nextafter(result, np.copysign(np.inf, lost)), result)


def _ordinary(*values: Array) -> Array:
    mask = np.ones(1, bool)
    for value in values:
        mask = mask & np.isfinite(value) & (value != 0)
    return mask


def double_fma(a: Array, b: Array, c: Array) -> Array:
    """To nearest."""
    high, low = two_product(a, b)
    head, tail = two_sum(c, high)
    result, size = head + odd_sum(tail, low), np.abs(high)
    # That is exact unless a part overflowed, or the product's low part underflowed. Zeros have signs to get right.
    if not some(unsure := ~(np.isfinite(result) & (size > 2.0**-900) & (result != 0))):
        return result
    plain = (a == 0) | (b == 0) | ~(np.isfinite(a) & np.isfinite(b))
    return directed_fma(a, b, c, "rn") if some(unsure & ~plain) else np.where(plain, high + c, result)


def directed_fma(a: Array, b: Array, c: Array, mode: str) -> Array:
    """For any operands and any mode."""
    (a_part, a_exponent), (b_part, b_exponent), (c_part, c_exponent) = np.frexp(a), np.frexp(b), np.frexp(c)
    product_exponent = a_exponent + b_exponent
    exponent = np.where(c == 0, product_exponent, np.maximum(product_exponent, c_exponent))
    # A term far below the other only has to keep its sign.
    high, low = two_product(np.ldexp(a_part, np.maximum(product_exponent - exponent, -200)), b_part)
    head, tail = two_sum(np.ldexp(c_part, np.clip(c_exponent - exponent, -200, 0)), high)
    result = _scaled(*two_sum(head, odd_sum(tail, low)), exponent, mode)
    if mode == "rm":
        result = np.where((head == 0) & (low == 0) | (head == -low) & (tail == 0), -0.0, result)
    usual = _ordinary(a, b) & np.isfinite(c)
    if usual.all():
        return result
    product = np.where(_ordinary(a, b), 0.0, a * b)
    return np.where(usual, result, -(-product - c) if mode == "rm" else product + c)


def directed_sum(a: Array, b: Array, mode: str) -> Array:
    return directed_fma(a, np.ones(1), b, mode)


def directed_product(a: Array, b: Array, mode: str) -> Array:
    return np.where(_ordinary(a, b), directed_fma(a, b, np.zeros(1), mode), a * b)


def directed_quotient(a: Array, b: Array, mode: str) -> Array:
    (a_part, a_exponent), (b_part, b_exponent) = np.frexp(a), np.frexp(b)
    quotient = a_part / b_part
    high, low = two_product(quotient, b_part)
    result = _scaled(quotient, ((a_part - high) - low) / b_part, a_exponent - b_exponent, mode)
    return np.where(_ordinary(a, b), result, a / b)


def directed_root(a: Array, mode: str) -> Array:
    half = np.frexp(a)[1] // 2
    part = np.ldexp(a, -2 * half)
    root = np.sqrt(part)
    high, low = two_product(root, root)
    return np.ldexp(directed(root, (part - high) - low, mode), half)


def single_fma(a: Array, b: Array, c: Array) -> Array:
    """A float32 multiply-add to nearest, right unless the result is subnormal: see `floating`."""
    total = np.multiply(a, b, dtype=np.float64)
    # Products of widened halves fit a float32, and their sums are often ties. The first says whether to look.
    if (math.frexp(total.item(0))[0] * 2**F32.precision).is_integer():
        product = total.astype(np.float32)
        if not some(product != total):
            return product + c
    total = np.add(total, c, out=total if len(total) >= len(c) else None)
    # Rounding twice goes wrong only if the first rounding lands exactly between two float32s, from beside it.
    (ties,) = (total.view(np.uint64).astype(np.uint32) << 3 == 0x80000000).nonzero()
    if len(ties):
        product, tied = np.multiply(pick(a, ties), pick(b, ties), dtype=np.float64), total[ties]
        addend = pick(c, ties).astype(np.float64)
        if some((tied - product != addend) | (tied - addend != product)):
            total[ties] = odd_sum(product, addend)
    return total.astype(np.float32)
