"""Instructions against exact Python arithmetic, on seeded awkward operands."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from kernellab.emulator.ptx.syntax import TYPE_BITS
from tests.emulator.harness import run_ptx
from tests.emulator.truth import instructions
from tests.emulator.truth.instructions import FLOAT_FIELDS, INTEGERS, MODES, form

THREADS = 1024


def execute(entry, operands=None):
    """Each thread's operands and its result, as raw bits."""
    given, results = instructions.arguments([entry], THREADS)
    if operands is not None:
        given[0, : len(operands)] = operands
    assert not run_ptx(instructions.kernel([entry], THREADS), 1, THREADS, given, results).findings
    return zip(given[0, : len(entry.sources)].T.tolist(), results[0].tolist(), strict=True)


def integer(bits, kind):
    width = TYPE_BITS[kind]
    return bits - (bits >> width - 1 << width) if kind[0] == "s" else bits


def clamped(value, kind):
    width = TYPE_BITS[kind]
    low = -(1 << width - 1) if kind[0] == "s" else 0
    return min(max(value, low), low + (1 << width) - 1)


def real(bits, kind):
    """None for an infinity or a NaN."""
    exponent_bits, fraction_bits = FLOAT_FIELDS[kind]
    top = (1 << exponent_bits) - 1
    exponent, fraction = bits >> fraction_bits & top, bits & (1 << fraction_bits) - 1
    if exponent == top:
        return None
    magnitude = (fraction + (bool(exponent) << fraction_bits)) * Fraction(2) ** (
        max(exponent, 1) - top // 2 - fraction_bits
    )
    return -magnitude if bits >> exponent_bits + fraction_bits else magnitude


def to_whole(value, mode):
    return {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode](value)


def rounded(value, kind, mode):
    """The bits of a nonzero rational, rounded to a float."""
    exponent_bits, fraction_bits = FLOAT_FIELDS[kind]
    top = (1 << exponent_bits) - 1
    power = abs(value).numerator.bit_length() - value.denominator.bit_length()
    power = max(power - (abs(value) < Fraction(2) ** power), 1 - top // 2)
    units = abs(to_whole(value / Fraction(2) ** (power - fraction_bits), mode))
    outward = mode == "rn" or mode == ("rp" if value > 0 else "rm")
    magnitude = min((power + top // 2 - 1 << fraction_bits) + units, (top << fraction_bits) - (not outward))
    return magnitude | (value < 0) << exponent_bits + fraction_bits


def root(value):
    """The square root, or if that is irrational, a rational far closer to it than any two floats are."""
    scaled = value * 4**1200
    whole = math.isqrt(int(scaled))
    return (whole + Fraction(whole * whole != scaled, 2)) / 2**1200


INTEGER_RULES = {
    "add": lambda width, a, b: a + b,
    "sub": lambda width, a, b: a - b,
    "mul.lo": lambda width, a, b: a * b,
    "mul.hi": lambda width, a, b: a * b >> width,
    "div": lambda width, a, b: math.trunc(Fraction(a, b)) if b else -1,
    "rem": lambda width, a, b: a - b * math.trunc(Fraction(a, b)) if b else -1,
    "min": lambda width, a, b: min(a, b),
    "max": lambda width, a, b: max(a, b),
    "mad.lo": lambda width, a, b, c: a * b + c,
    "mad.hi": lambda width, a, b, c: (a * b >> width) + c,
    "sad": lambda width, a, b, c: abs(a - b) + c,
}
FLOAT_RULES = {
    "add": (2, operator.add),
    "sub": (2, operator.sub),
    "mul": (2, operator.mul),
    "fma": (3, lambda a, b, c: a * b + c),
    "div": (2, lambda a, b: b and a / b),
    "rcp": (1, lambda a: a and 1 / a),
    "sqrt": (1, lambda a: a > 0 and root(a)),
}


@pytest.mark.parametrize("kind", INTEGERS)
@pytest.mark.parametrize("name", INTEGER_RULES)
def test_integer_arithmetic_wraps(name, kind):
    rule, width = INTEGER_RULES[name], TYPE_BITS[kind]
    for operands, result in execute(form(f"{name}.{kind}", kind, *[kind] * (rule.__code__.co_argcount - 1))):
        assert result == rule(width, *(integer(bits, kind) for bits in operands)) % 2**width, operands


@pytest.mark.parametrize("kind", INTEGERS)
def test_shifts_run_out_at_the_width(kind):
    width = TYPE_BITS[kind]
    for (a, count), result in execute(form(f"shr.{kind}", kind, kind, "count")):
        assert result == (integer(a, kind) >> count) % 2**width
    for (a, count), result in execute(form(f"shl.b{width}", kind, kind, "count")):
        assert result == (a << count) % 2**width


@pytest.mark.parametrize("width", [32, 64])
def test_bit_counting(width):
    rules = {"popc": int.bit_count, "clz": lambda a: width - a.bit_length()}
    for name, rule in rules.items():
        assert all(
            result == rule(a) for (a,), result in execute(form(f"{name}.b{width}", "u32", f"b{width}"))
        )
    reversals = execute(form(f"brev.b{width}", f"b{width}", f"b{width}"))
    assert all(f"{result:0{width}b}" == f"{a:0{width}b}"[::-1] for (a,), result in reversals)


def check_rounding(name, kind, mode, operands=None):
    arity, rule = FLOAT_RULES[name]
    checked = 0
    for bits, result in execute(form(f"{name}.{mode}.{kind}", kind, *[kind] * arity), operands):
        values = [real(operand, kind) for operand in bits]
        if None not in values and (exact := rule(*values)):
            assert result == rounded(exact, kind, mode), [hex(operand) for operand in bits]
            checked += 1
    assert checked > THREADS // 3


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["f32", "f64"])
@pytest.mark.parametrize("name", FLOAT_RULES)
def test_float_arithmetic_is_correctly_rounded(name, kind, mode):
    check_rounding(name, kind, mode)


@pytest.mark.parametrize(
    ("name", "kind"), [("add", "f16"), ("sub", "f16"), ("mul", "f16"), ("fma", "f16"), ("fma", "bf16")]
)
def test_narrow_arithmetic_is_correctly_rounded(name, kind):
    check_rounding(name, kind, "rn")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scale", ["ordinary", "subnormal"])
@pytest.mark.parametrize(("kind", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_a_multiply_add_near_a_tie_is_rounded_once(kind, dtype, scale, mode):
    """(1 + e)(1 - e) is a hair under 1. Scaled to half a unit of c, it would pass for a tie if rounded early."""
    random, limits = np.random.RandomState(1), np.finfo(dtype)
    hair = random.randint(1, 9, THREADS) * limits.eps
    c = (
        random.uniform(1, 2, THREADS)
        if scale == "ordinary"
        else random.uniform(0.1, 1, THREADS) * limits.tiny
    ).astype(dtype)
    a = (1 + hair) * random.choice([-1, 1], THREADS) * 2.0**-41
    b = (1 - hair) * (np.spacing(c).astype(float) * 2.0**40)
    check_rounding("fma", kind, mode, [x.astype(dtype).view(f"u{limits.bits // 8}") for x in (a, b, c)])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("real_kind", ["f16", "f32", "f64"])
def test_conversions_round_and_saturate(real_kind, mode):
    for kind in INTEGERS:
        for (bits,), result in execute(form(f"cvt.{mode}.{real_kind}.{kind}", real_kind, kind)):
            assert result == (bits and rounded(Fraction(integer(bits, kind)), real_kind, mode))
        for (bits,), result in execute(form(f"cvt.{mode}i.{kind}.{real_kind}", kind, real_kind)):
            value = real(bits, real_kind)
            assert value is None or integer(result, kind) == clamped(to_whole(value, mode), kind)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("to", "of"), [("f32", "f64"), ("f16", "f64"), ("f16", "f32"), ("bf16", "f32")])
def test_narrowing_a_float_rounds_once(to, of, mode):
    for (bits,), result in execute(form(f"cvt.{mode}.{to}.{of}", to, of)):
        value = real(bits, of)
        assert not value or result == rounded(value, to, mode)


ATOMIC_RULES = {
    "add.u32": lambda old, b, c: (old + b) % 2**32,
    "max.u32": lambda old, b, c: max(old, b),
    "xor.b32": lambda old, b, c: old ^ b,
    "inc.u32": lambda old, b, c: 0 if old >= b else old + 1,
    "dec.u32": lambda old, b, c: b if old == 0 or old > b else old - 1,
    "exch.b32": lambda old, b, c: b,
    "cas.b32": lambda old, b, c: c if old == b else old,
}


@pytest.mark.parametrize("addresses", [1, 7, 200])
@pytest.mark.parametrize("name", ATOMIC_RULES)
def test_colliding_atomics_take_effect_one_after_another(name, addresses):
    """Each thread's step leads from the value it found to another. In some order, the steps must join up."""
    random = np.random.RandomState(addresses)
    where, b, c = random.randint(0, addresses, THREADS), *random.randint(0, 6, (2, THREADS))
    given, found = instructions.arguments([form("", "u32")], THREADS)
    given[0, :3] = [8 * (3 * THREADS + where - np.arange(THREADS)), b, c]
    text = f"add.u64 a, a, in; atom.global.{name} d, [a], {'b, c' if 'cas' in name else 'b'};"
    assert not run_ptx(
        instructions.kernel([form(text, "u32", "u64", "u32", "u32")], THREADS), 1, THREADS, given, found
    ).findings
    for address in range(addresses):
        threads = np.flatnonzero(where == address)
        before = [int(found[0, thread]) for thread in threads]
        after = [
            ATOMIC_RULES[name](old, int(b[thread]), int(c[thread]))
            for old, thread in zip(before, threads, strict=True)
        ]
        assert sorted([0, *after]) == sorted([*before, int(given[0, 3, address])])
