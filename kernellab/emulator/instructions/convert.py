"""Conversions between integers and floats of every width."""

import numpy as np

from kernellab.emulator.instructions import rounding
from kernellab.emulator.instructions.decoder import (
    DTYPES,
    FLOATS,
    INTEGERS,
    Decoder,
    Function,
    Op,
    constant,
    instruction,
)
from kernellab.emulator.instructions.floating import halves, halves_joined, saturated, take_clamp
from kernellab.emulator.instructions.rounding import F32, F64, FORMATS, MODES, flushed, narrow, widen
from kernellab.emulator.lanes import Array, some

_WHOLE = (*INTEGERS, "u8", "s8")
_WHOLE_MODES = tuple(f"{mode}i" for mode in MODES)
_FP8_PAIRS = frozenset(f"{kind}x2" for kind in rounding.FP8_VALUES)


@instruction("cvt")
def convert(d: Decoder) -> Op:
    if d.flag("pack"):
        return _pack(d)
    if not _FP8_PAIRS.isdisjoint(d.modifiers):
        return _eight_bits(d)
    to, of = d.choice((*_WHOLE, *FLOATS, "tf32")), d.choice((*_WHOLE, "f16", "bf16", "f32", "f64"))
    if to.endswith("x2"):
        half = _between_floats(d, to, of) if of == "f32" else d.unsupported()
        return d.pure(lambda a, b: halves_joined(half(b), half(a)), to, of, of, passes=100)
    if to in _WHOLE:
        build, passes = (_between_integers, 2) if of in _WHOLE else (_float_to_integer, 20)
        return d.pure(build(d, to, of), to, of, passes=passes)
    is_native = to in ("f32", "f64") and {"rz", "rm", "rp"}.isdisjoint(d.modifiers)  # NumPy has a fast way
    if of in _WHOLE:
        passes = 8 if is_native else 150
        return d.pure(_integer_to_float(d, to), to, of, passes=passes, integer_conversions=1)
    return d.pure(_between_floats(d, to, of), to, of, passes=20 if is_native else 150)


def _between_integers(d: Decoder, to: str, of: str) -> Function:
    dtype = DTYPES[to]
    if not d.flag("sat"):
        return lambda a: a.astype(dtype)
    target, source = np.iinfo(dtype), np.iinfo(DTYPES[of])
    low, high = max(target.min, source.min), min(target.max, source.max)
    return lambda a: np.minimum(np.maximum(a, low), high).astype(dtype)


def _integer_to_float(d: Decoder, to: str) -> Function:
    form, mode, clamps = FORMATS[to], d.choice(MODES), d.flag("sat")
    d.flag("ftz")  # no integer is subnormal
    if mode == "rn" and form in (F32, F64) and not clamps:
        return lambda a: a.astype(form.storage)

    def compute(a: Array) -> Array:
        wide = a.astype(np.float64)
        if a.itemsize == 8:
            nearest, error = rounding.two_sum((a >> 32) * 2.0**32, (a & 0xFFFFFFFF).astype(np.float64))
            wide = rounding.directed(nearest, error, mode) if form is F64 else rounding.to_odd(nearest, error)
        return narrow(saturated(wide) if clamps else wide, form, mode)

    return compute


def _float_to_integer(d: Decoder, to: str, of: str) -> Function:
    whole, flush = rounding.TO_INTEGER[d.choice(_WHOLE_MODES)[:-1]], d.flag("ftz") and of == "f32"
    d.flag("sat")  # these always saturate
    dtype, limits = DTYPES[to], np.iinfo(DTYPES[to])
    for_nan = constant(1 << limits.bits - 1 if of == "f64" or limits.bits == 64 else 0, to)

    def compute(a: Array) -> Array:
        value = whole(widen(a, FORMATS[of], flush))
        above = value >= float(limits.max + 1)
        if not some(above | ~(value >= limits.min)):
            return value.astype(dtype)
        result = np.where(above, np.array(limits.max, dtype), np.maximum(value, limits.min).astype(dtype))
        return np.where(value != value, for_nan, result)

    return compute


def _between_floats(d: Decoder, to: str, of: str) -> Function:
    form, flush, finite = FORMATS[to], d.flag("ftz"), d.flag("satfinite")
    whole = d.option(*_WHOLE_MODES)
    mode = d.option(*MODES, "rna") or "rn"
    clamp = take_clamp(d)

    if {to, of} == {"f32", "f64"} and mode == "rn" and not (whole or clamp or finite):
        if of == "f32":
            return lambda a: (flushed(a, F32) if flush else a).astype(np.float64)
        return lambda a: flushed(a.astype(np.float32), F32) if flush else a.astype(np.float32)

    def compute(a: Array) -> Array:
        value = widen(a, FORMATS[of], flush and of == "f32")
        if whole:
            value = rounding.TO_INTEGER[whole[:-1]](value)
        if clamp:
            value = clamp(value)
        if finite:
            value = np.clip(value, -form.largest, form.largest)
        return narrow(value, form, mode, flush and to == "f32")

    return compute


def _eight_bits(d: Decoder) -> Op:
    """They are converted in pairs. Of two operands, the first goes to the upper byte."""
    to, of = d.choice((*_FP8_PAIRS, "f16x2")), d.choice((*_FP8_PAIRS, "f16x2", "f32"))
    clamp = take_clamp(d) or (lambda value: value)
    d.require("rn")
    if to == "f16x2":
        values = rounding.FP8_VALUES.get(of[:-2])
        table = d.unsupported() if values is None else narrow(clamp(values), FORMATS[to])
        return d.pure(lambda a: halves_joined(table[a & 0xFF], table[a >> 8]), to, of, passes=20)
    d.require("satfinite")
    form = FORMATS.get(of) or d.unsupported()

    def joined(*pair: Array) -> Array:
        high, low = (rounding.narrow_to_fp8(clamp(widen(value, form)), to[:-2]) for value in pair)
        return high.astype(np.uint16) << 8 | low

    if of == "f32":
        return d.pure(joined, to, of, of, passes=300)
    return d.pure(lambda a: joined(*reversed(halves(a))), to, of, passes=300)


def _pack(d: Decoder) -> Op:
    d.require("sat")
    to = d.choice([f"{letter}{bits}" for letter in "us" for bits in (2, 4, 8, 16)])
    bits, of = int(to[1:]), d.choice(("s32",))
    low, mask = -(1 << bits - 1) if to[0] == "s" else 0, (1 << bits) - 1

    def compute(a: Array, b: Array, *rest: Array) -> Array:
        upper, lower = (np.clip(value, low, low + mask).view(np.uint32) & mask for value in (a, b))
        return upper << bits | lower | (rest[0] << 2 * bits if rest else 0)

    rest = [] if bits == 16 else [d.choice(("b32",))]
    return d.pure(compute, "b32", of, of, *rest, passes=24)
