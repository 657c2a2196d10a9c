"""Floating-point arithmetic, in half, bfloat16, single and double precision."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernellab.emulator.instructions import rounding
from kernellab.emulator.instructions.decoder import (
    FLOATS,
    Decoder,
    Function,
    Op,
    Reader,
    elementwise,
    instruction,
)
from kernellab.emulator.instructions.rounding import F32, F64, FORMATS, MODES, flushed, narrow, odd_sum, widen
from kernellab.emulator.lanes import Array, Group, some
from kernellab.emulator.ptx.syntax import Immediate, Operand

_TINY = np.array(F32.tiny, np.float32)


@dataclass(frozen=True)
class Arithmetic:
    arity: int
    nearest: Function  # on float64, and but for a multiply-add on float32 too
    directed: Function  # on float64, with a mode
    # On narrower values held in float64, with a mode, where `nearest` is not exact enough to be rounded again.
    odd: Function | None = None
    flops: int = 1
    passes: int = 1  # on float64, to nearest

    def wide(self, mode: str) -> Function:
        return partial(self.odd, mode=mode) if self.odd else self.nearest


_FMA = Arithmetic(
    3, rounding.double_fma, rounding.directed_fma, lambda a, b, c, mode: odd_sum(a * b, c, mode), 2, 70
)
_ARITHMETIC = {
    "add": Arithmetic(2, np.add, rounding.directed_sum, odd_sum),
    "sub": Arithmetic(
        2,
        np.subtract,
        lambda a, b, mode: rounding.directed_sum(a, -b, mode),
        lambda a, b, mode: odd_sum(a, -b, mode),
    ),
    "mul": Arithmetic(2, np.multiply, rounding.directed_product),
    "fma": _FMA,
    "mad": _FMA,
    "div": Arithmetic(2, np.divide, rounding.directed_quotient, passes=4),
    "rcp": Arithmetic(1, np.reciprocal, partial(rounding.directed_quotient, np.ones(1)), passes=4),
    "sqrt": Arithmetic(1, np.sqrt, rounding.directed_root, passes=6),
}
# The card's approximations are not specified bit for bit. These are at least as close to the truth.
_APPROXIMATE: dict[str, Function] = {
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
}
_CLASSES: dict[str, Function] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: a == a,
    "notanumber": np.isnan,
    "normal": lambda a: np.isfinite(a) & ((np.abs(a) >= np.finfo(a.dtype).tiny) | (a == 0)),
    "subnormal": lambda a: (np.abs(a) < np.finfo(a.dtype).tiny) & (a != 0),
}


def saturated(value: Array) -> Array:
    return np.where(value > 0, np.minimum(value, 1), 0)


def take_clamp(d: Decoder) -> Function | None:
    if d.flag("sat"):
        return saturated
    return (lambda value: np.where(value <= 0, 0, value)) if d.flag("relu") else None


def halves(word: Array) -> tuple[Array, Array]:
    """The low one first."""
    return word.astype(np.uint16), (word >> 16).astype(np.uint16)


def halves_joined(low: Array, high: Array) -> Array:
    return high.view(np.uint16).astype(np.uint32) << 16 | low.view(np.uint16)


def by_halves(function: Function) -> Function:
    """The same on both halves of 32-bit words."""

    def compute(*words: Array) -> Array:
        low, high = map(function, *map(halves, words))
        return halves_joined(low, high)

    return compute


def _through_double(
    d: Decoder, kind: str, arity: int, function: Function, mode: str = "rn", **counts: int
) -> Op:
    """The general form: widen, compute, clamp, round."""
    form, flush = FORMATS[kind], d.flag("ftz")
    clamp = take_clamp(d)

    def compute(*values: Array) -> Array:
        result = function(*(widen(value, form, flush) for value in values))
        return narrow(clamp(result) if clamp else result, form, mode, flush)

    if kind.endswith("x2"):
        doubled = {name: 2 * count for name, count in counts.items()}
        return d.pure(by_halves(compute), kind, *[kind] * arity, passes=200, **doubled)
    passes = 40 if kind == "f32" and mode == "rn" else 90
    return d.pure(compute, kind, *[kind] * arity, passes=passes, **counts)


def _all_normal(value: Array) -> bool:
    if len(value) == 1:
        return abs(value.item()) > 2.0**-126
    sizes = np.abs(value)
    return sizes.item(sizes.argmin()) > 2.0**-126  # `argmin` finds a NaN too, and is quicker than `min`


def _single_source(d: Decoder, operand: Operand, flush: bool) -> Reader:
    """A float32 operand, with its subnormals flushed. A register is searched for them only once."""
    read = d.source(operand, "f32")
    if not flush:
        return read
    if isinstance(operand, Immediate):
        number = flushed(d.immediate(operand, "f32"), F32)
        return lambda group: number
    index, _ = d.register(operand, "f32")

    def read_flushed(group: Group) -> Array:
        value = read(group)
        if group.normal.get(index) is group.values[index]:
            return value
        if not _all_normal(value) and some((value.view(np.uint32) << 1) - 1 < 0xFFFFFF):
            group.wave.budget.charge(16, group.size)
            return flushed(value, F32)
        group.normal[index] = group.values[index]
        return value

    return read_flushed


def _single(d: Decoder, arity: int, function: Function, wide: Function, passes: int = 7, **counts: int) -> Op:
    """The common case, float32 to nearest, in NumPy's own float32. `wide` does the same in float64."""
    flush = d.flag("ftz")
    destination, *operands = d.operands(1 + arity)
    readers = [_single_source(d, operand, flush) for operand in operands]
    write, (index, _) = d.target(destination, "f32"), d.register(destination, "f32")

    def run(group: Group) -> None:
        values = [read(group) for read in readers]
        result = function(*values)
        # Zeros are common, and need nothing done. NaNs and subnormals take the long way.
        if not _all_normal(result) and some(~(np.abs(result) > _TINY) & (result != 0)):
            group.wave.budget.charge(50, group.size)
            result = narrow(wide(*(widen(value, F32) for value in values)), F32, "rn", flush)
        write(group, result)
        if flush:
            group.normal[index] = group.values[index]

    return Op(run, passes, counts)


@instruction(*_ARITHMETIC, *_APPROXIMATE, floats=True)
def arithmetic(d: Decoder) -> Op:
    kind = d.choice(FLOATS)
    if d.opcode in _APPROXIMATE and d.flag("approx"):
        return _approximate(d, kind)
    operation = _ARITHMETIC.get(d.opcode) or d.unsupported()
    counts = {f"flops_fp{8 * FORMATS[kind].storage.itemsize}": operation.flops}
    if d.opcode in ("rcp", "sqrt"):
        counts = {"special_function_ops": 1}
    if d.opcode == "div" and kind == "f32" and d.flag("approx"):
        # It multiplies by a reciprocal, which for the largest divisors is flushed to zero.
        return _through_double(d, kind, 2, lambda a, b: a * flushed(1 / b, F32), "rn", **counts)
    mode = "rn" if d.opcode == "div" and d.flag("full") else d.option(*MODES) or "rn"
    arity, wide = operation.arity, operation.wide(mode)
    if kind == "f64" and mode == "rn":
        return d.pure(operation.nearest, kind, *[kind] * arity, passes=operation.passes, **counts)
    if kind == "f64":
        return d.pure(partial(operation.directed, mode=mode), kind, *[kind] * arity, passes=240, **counts)
    if kind != "f32" or mode != "rn" or "sat" in d.modifiers:
        return _through_double(d, kind, arity, wide, mode, **counts)
    function, passes = (rounding.single_fma, 16) if operation is _FMA else (operation.nearest, 7)
    return _single(d, arity, function, wide, passes, **counts)


def _approximate(d: Decoder, kind: str) -> Op:
    function = _APPROXIMATE[d.opcode]
    if kind == "f64" and d.flag("ftz"):

        def upper_word(value: Array) -> Array:
            return (value.view(np.uint64) >> 32 << 32).view(np.float64)

        def compute(a: Array) -> Array:
            return upper_word(flushed(function(upper_word(flushed(a, F64))), F64))

        return d.pure(compute, kind, kind, passes=24, special_function_ops=1)
    return _through_double(d, kind, 1, function, special_function_ops=1)


def extreme_of(name: str, keeps_nan: bool = False) -> Function:
    """`min` or `max`, for which -0.0 is less than +0.0."""
    is_min = name == "min"
    choose = (np.minimum if is_min else np.maximum) if keeps_nan else (np.fmin if is_min else np.fmax)
    settle = np.bitwise_or if is_min else np.bitwise_and

    def compute(a: Array, b: Array) -> Array:
        result, equal = choose(a, b), a == b
        if some(equal):
            bits = f"u{a.itemsize}"
            result = np.where(equal, settle(a.view(bits), b.view(bits)).view(a.dtype), result)
        return result

    return compute


@instruction("min", "max", floats=True)
def extreme(d: Decoder) -> Op:
    kind, choose = d.choice(FLOATS), extreme_of(d.opcode, d.flag("NaN"))

    def by_magnitude(a: Array, b: Array) -> Array:
        return np.copysign(choose(np.abs(a), np.abs(b)), np.where(np.signbit(a) != np.signbit(b), -1, 1))

    if d.flag("xorsign"):
        d.require("abs")
        return _through_double(d, kind, 2, by_magnitude)
    return _single(d, 2, choose, choose) if kind == "f32" else _through_double(d, kind, 2, choose)


@instruction("abs", "neg", floats=True)
def sign(d: Decoder) -> Op:
    kind = d.choice(FLOATS)
    function = np.abs if d.opcode == "abs" else np.negative
    if kind == "f32":
        return _single(d, 1, function, function)
    return d.pure(function, kind, kind) if kind == "f64" else _through_double(d, kind, 1, function)


elementwise("copysign", lambda a, b: np.copysign(b, a), ("f32", "f64"), arity=2, passes=3)


@instruction("testp")
def classify(d: Decoder) -> Op:
    return d.pure(_CLASSES[d.choice(_CLASSES)], "pred", d.choice(("f32", "f64")), passes=6)
