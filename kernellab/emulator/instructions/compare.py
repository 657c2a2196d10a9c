"""Comparison and selection."""

from collections.abc import Callable

import numpy as np

from kernellab.emulator.instructions.decoder import BITS, FLOATS, INTEGERS, Decoder, Op, constant, instruction
from kernellab.emulator.instructions.floating import halves
from kernellab.emulator.instructions.rounding import FORMATS, flushed, widen
from kernellab.emulator.lanes import Array, Group
from kernellab.emulator.ptx.syntax import TYPE_BITS, Operand

Test = Callable[[Array, Array], Array]

_ORDERED: dict[str, Test] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED = _ORDERED | {"lo": np.less, "ls": np.less_equal, "hi": np.greater, "hs": np.greater_equal}
_FLOAT: dict[str, Test] = _ORDERED | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_COMBINE = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}
_COMPARABLE = (*BITS, *INTEGERS, *FLOATS)
_SELECTABLE = (*BITS, *INTEGERS, "f32", "f64")
_ONE = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F800000}


def _test(d: Decoder, kind: str) -> Test:
    """The comparison of two scalars."""
    if kind not in FLOATS:
        table = _ORDERED if kind[0] == "s" else _UNSIGNED
        return table[d.choice(table)]
    test, form, flush = _FLOAT[d.choice(_FLOAT)], FORMATS[kind], d.flag("ftz")
    if kind in ("f32", "f64"):
        return (lambda a, b: test(flushed(a, form), flushed(b, form))) if flush else test
    return lambda a, b: test(widen(a, form, flush), widen(b, form, flush))


def _outcomes(
    d: Decoder, kind: str, operands: tuple[Operand, ...], both: bool
) -> Callable[[Group], list[Array]]:
    """One outcome for each half of a pair; else the outcome and, if `both`, that of the opposite test."""
    test, combine = _test(d, kind), _COMBINE.get(d.option(*_COMBINE) or "")
    if len(operands) != (3 if combine else 2):
        d.malformed("has the wrong number of operands")
    first, second = d.source(operands[0], kind), d.source(operands[1], kind)
    third = d.source(operands[2], "pred") if combine else None

    def outcomes(group: Group) -> list[Array]:
        a, b = first(group), second(group)
        if kind.endswith("x2"):
            results = list(map(test, halves(a), halves(b)))
        else:
            result = test(a, b)
            results = [result, ~result] if both else [result]
        return [combine(result, third(group)) for result in results] if combine and third else results

    return outcomes


@instruction("setp")
def set_predicate(d: Decoder) -> Op:
    kind, operands = d.choice(_COMPARABLE), d.operands(3, 4)
    destinations = d.items(operands[0], 1, 2)
    passes = 1 if kind not in FLOATS else 10 if kind in ("f32", "f64") else 40
    if len(destinations) == 1 and len(operands) == 3 and not kind.endswith("x2"):
        return d.pure(_test(d, kind), "pred", kind, kind, passes=passes)
    outcomes = _outcomes(d, kind, operands[1:], both=len(destinations) == 2)
    writers = [d.target(destination, "pred") for destination in destinations]

    def run(group: Group) -> None:
        for write, outcome in zip(writers, outcomes(group), strict=False):
            write(group, outcome)

    return Op(run, passes + 4)


@instruction("set")
def set_value(d: Decoder) -> Op:
    result, kind, operands = d.choice((*INTEGERS, *FLOATS[:-1])), d.choice(_COMPARABLE), d.operands(3, 4)
    outcomes, write = _outcomes(d, kind, operands[1:], both=False), d.target(operands[0], result)
    if result.endswith("x2") > kind.endswith("x2") or (kind.endswith("x2") and TYPE_BITS[result] != 32):
        d.unsupported()
    true = _ONE.get(result.removesuffix("x2"), 0xFFFF if kind.endswith("x2") else -1)
    value = constant(true, f"b{TYPE_BITS[result]}")

    def run(group: Group) -> None:
        low, *high = (outcome * value for outcome in outcomes(group))
        write(group, low | high[0] << 16 if high else low)

    return Op(run, 44)


def _select(a: Array, b: Array, chosen: Array) -> Array:
    if len(chosen) == 1:
        return a if chosen[0] else b
    count = np.count_nonzero(chosen)
    return a if count == len(chosen) else np.where(chosen, a, b) if count else b


@instruction("selp")
def select(d: Decoder) -> Op:
    kind = d.choice(_SELECTABLE)
    return d.pure(_select, kind, kind, kind, "pred", passes=4)


@instruction("slct")
def select_by_sign(d: Decoder) -> Op:
    kind, by = d.choice(_SELECTABLE), d.choice(("s32", "f32"))
    flush = by == "f32" and d.flag("ftz")

    def compute(a: Array, b: Array, c: Array) -> Array:
        return _select(a, b, (flushed(c, FORMATS[by]) if flush else c) >= 0)

    return d.pure(compute, kind, kind, kind, by, passes=8)
