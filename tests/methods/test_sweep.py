from dataclasses import replace

import numpy as np
import pytest
from numba import cuda

from kernellab import TODO, use_emulator
from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import UsageError
from kernellab.core.evidence import Finding
from kernellab.course import EXACT, Array, Problem, Spec
from kernellab.judge.judging import Trial
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection
from kernellab.methods.sweep import cases_of, sweep_on, sweep_sizes
from tests.labs.support import COURSE, pretend_gpu

HUGE = 2**22
PROBLEM = Problem(
    Spec("y = 2 * x", {"x": Array("input", np.int32, ("n",)), "y": Array("output", np.int32, ("n",))}, EXACT),
    reference=lambda x: 2 * x,
    make_inputs=lambda rng, n: {"x": rng.integers(1, 1000, n, np.int32)},
    cases=(),
    elements=lambda n: n,
)


@cuda.jit
def double(x, y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] = 2 * x[i]


def right(x, y):
    double[(x.size + 63) // 64, 64](x, y, x.size)


def drops_the_tail(x, y):
    double[max(x.size // 64, 1), 64](x, y, x.size)


def overruns(x, y):
    double[(x.size + 63) // 64, 64](x, y, x.size + 1)


def unwritten(x, y):
    double[TODO, 64](x, y, x.size)


def states(found, column):
    return [row.cells[column].state for row in found.rows]


@pytest.fixture
def no_gpu():
    use_emulator()


@pytest.fixture
def card(monkeypatch):
    """A bench that notes which sizes reach it, and objects where it is told to."""

    class Bench:
        seen, objections = [], {}

    def try_plan(case, plan, card):
        Bench.seen.append(case.values["n"])
        return Trial(case, Bench.objections.get(case.values["n"]), on_gpu=True)

    pretend_gpu(monkeypatch, try_plan)
    Bench.sweep = lambda host, sizes: sweep_on(Session(PROBLEM, 0, EMULATED_CARD), "it", host, sizes)
    return Bench


def test_a_column_that_could_not_run_says_why_and_never_agrees(no_gpu):
    found = sweep_sizes(PROBLEM, right, [1, 100, HUGE])
    assert states(found, "CPU") == ["reference", "reference", "not run"]
    assert states(found, "emulator") == ["agrees", "agrees", "not run"]
    assert states(found, "GPU") == ["not run"] * 3
    assert found.summary == "agrees at 2 sizes (2 on the emulator, none on a GPU); 1 more could not be run"
    assert "not run: too large" in str(found)
    assert "not run: the emulator is switched on" in found._repr_html_()


def test_a_bug_that_round_sizes_hide_fails_the_sweep(no_gpu):
    found = sweep_sizes(PROBLEM, drops_the_tail, [64, 100, 128])
    assert states(found, "emulator") == ["agrees", "fails", "agrees"]
    assert found.outcome == "failed"
    assert "`y[64]` was never written" in str(found)
    assert "No speed-up is claimed" in str(found)


@pytest.mark.parametrize(
    ("host", "sizes"), [(right, [64]), (right, [64, 64]), (right, [HUGE, 2 * HUGE]), (unwritten, [1, 64])]
)
def test_too_little_checked_is_no_pass(no_gpu, host, sizes):
    assert sweep_sizes(PROBLEM, host, sizes).outcome == "unchecked"


def test_a_second_cpu_version_is_compared_and_cannot_harm_the_inputs(no_gpu):
    def in_place(x):
        x *= 2
        return x

    assert states(sweep_sizes(PROBLEM, right, [1, 9], cpu=in_place), "CPU") == ["agrees", "agrees"]
    found = sweep_sizes(PROBLEM, right, [1, 9], cpu=lambda x: 2 * x[:1])
    assert (states(found, "CPU"), found.outcome) == (["agrees", "fails"], "failed")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"reference": lambda x: x.reshape(-1, 2).ravel() * 2}, "raised ValueError"),
        ({"reference": lambda x: 2 * x[:4]}, "the shape (4,), but the spec says (5,)"),
    ],
)
def test_a_broken_reference_is_blamed_and_not_the_kernel(no_gpu, change, said):
    found = sweep_sizes(replace(PROBLEM, **change), right, [4, 5])
    assert (states(found, "CPU"), states(found, "emulator")) == (
        ["reference", "fails"],
        ["agrees", "not run"],
    )
    assert said in str(found)


def test_large_sizes_run_on_the_card_alone(card):
    found = card.sweep(right, [HUGE, 1])
    assert (states(found, "emulator"), states(found, "GPU")) == (["not run", "agrees"], ["agrees", "agrees"])
    assert found.passed


@pytest.mark.parametrize(
    ("host", "sizes", "seen"),
    [
        (overruns, [HUGE, 64, 100], []),
        (drops_the_tail, [HUGE, 64, 100], [64, 100]),
        (right, [HUGE, HUGE + 1], []),
    ],
)
def test_the_card_gets_only_what_the_emulator_found_safe(card, host, sizes, seen):
    assert not card.sweep(host, sizes).passed
    assert card.seen == seen


def test_a_fault_on_the_card_fails_the_sweep_and_ends_its_use(card):
    card.objections[2] = Objection("unsafe", "On the GPU:", None, (Finding("out-of-bounds", "illegal"),))
    found = card.sweep(right, [1, 2, 3])
    assert (states(found, "GPU"), found.outcome) == (["agrees", "fails", "not run"], "failed")


@pytest.mark.parametrize(
    ("lab", "sizes", "said"),
    [
        ("01", [], "at least one"),
        ("01", 5, "a list such as"),
        ("01", [0], "1 or more"),
        ("01", [1e3], "whole number"),
        ("01", [True], "whole number"),
        ("01", [{"a": "two"}], "a number"),
        ("01", [{"nn": 3}], "Did you mean 'n'"),
        ("03", [3], "needs dicts"),
    ],
)
def test_bad_sizes_are_named(lab, sizes, said):
    with pytest.raises(UsageError, match=said):
        cases_of(COURSE.lab(lab).definition.problem, sizes)


def test_what_a_size_leaves_out_comes_from_the_first_case():
    cases = cases_of(COURSE.lab("01").definition.problem, [np.int64(7), {"n": 3, "a": -0.5}])
    assert [case.values for case in cases] == [{"n": 7, "a": 1.7}, {"n": 3, "a": -0.5}]


@pytest.mark.gpu
def test_on_a_card():
    found = sweep_sizes(PROBLEM, right, [1, 100, HUGE + 1])
    assert states(found, "GPU") == ["agrees"] * 3
    found = sweep_sizes(PROBLEM, drops_the_tail, [64, 128, HUGE + 1])
    assert (states(found, "GPU"), found.outcome) == (["agrees", "agrees", "fails"], "failed")
