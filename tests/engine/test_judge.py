from dataclasses import replace

import numpy as np
import pytest

from kernellab import TODO
from kernellab.authoring.solutions import model_answer
from kernellab.course import EXACT, Array, Spec, Tolerance
from kernellab.judge.answers import Answer
from kernellab.judge.session import Session
from kernellab.judge.suites import collect_suite, judge_suite
from kernellab.judge.workload import Workload, first_fault
from kernellab.views.verdicts import counts_panel
from tests.labs.support import COURSE, verdict


def fault(actual, expected, tolerance=EXACT):
    return first_fault(Workload({}, {"out": np.array(expected)}, tolerance), {"out": actual})


def test_a_wrong_result_names_the_index_the_values_and_the_shape():
    message = fault(np.array([[1, 2], [9, 9]], np.float32), [[1.0, 2], [3, 4]])
    assert message.startswith("`out[1, 0]` is 9; expected 3.")
    assert "2 of 4 are wrong (shape (2, 2)" in message


def test_the_verdict_names_the_case():
    found = verdict("03", "naive", "= src[row, col]", "= src[0, col]")
    assert "(rows = 67, cols = 131): `dst[0, 1]` is" in found.message


@pytest.mark.parametrize(
    ("actual", "expected", "right"),
    [
        (1.0005, 1.0, True),
        (1.002, 1.0, False),
        (np.nan, np.nan, False),
        (np.inf, np.inf, True),
        (1.0, np.inf, False),
    ],
)
def test_the_tolerance(actual, expected, right):
    assert (fault(np.array([actual]), [expected], Tolerance(relative=1e-3)) is None) == right


def test_integers_get_no_tolerance():
    assert fault(np.array([10**6 + 1]), [10**6], Tolerance(relative=1e-3)) is not None


def test_a_plan_cannot_relabel_the_specs_arrays():
    lab = COURSE.lab("03")
    session = Session(lab.definition.problem)
    traced = session.trace(model_answer(lab, "naive"))
    plans = {name: replace(plan, buffers=plan.buffers[::-1]) for name, plan in traced.plans.items()}
    (trial,), _ = session.check(Answer(replace(traced, plans=plans)))
    assert "not those of the spec" in trial.objection.message


@pytest.mark.parametrize(
    ("old", "new", "heading"),
    [
        ("transpose_naive[", "no_such_kernel[", "✗ naive: error in the host code"),
        ("= src[row, col]", "= no_such_array[row, col]", "✗ naive: does not compile"),
    ],
)
def test_only_a_compilers_error_is_headed_does_not_compile(old, new, heading):
    found = verdict("03", "naive", old, new)
    assert found.status == "does-not-compile"
    assert counts_panel(found, "").heading == heading


def test_a_fault_in_the_engine_is_not_held_against_the_answer(monkeypatch):
    monkeypatch.setattr("kernellab.judge.emulated.run_plan", lambda *args, **kwargs: [][0])
    found = verdict.__wrapped__("03", "naive")
    assert (found.status, "IndexError" in found.message) == ("not-judged", True)


DESIGN = COURSE.lab("04").definition.find_test_design("argmax_tests")
SPEC = Spec(
    "", {"x": Array("input", np.float32, ("length",)), "index": Array("output", np.int32, (1,))}, EXACT
)
FLOAT_INDEX = Array("output", np.float32, (1,))


def suite_verdict(spec=SPEC, reference=np.argmax, cases=([1, 3, 3],), dtype=np.float32):
    def author():
        return spec, lambda x: reference(x), [{"x": np.array(case, dtype)} for case in cases]

    return judge_suite(DESIGN, collect_suite(DESIGN, author))


def test_cases_are_marked_by_the_faults_that_they_catch():
    found = suite_verdict()
    assert found.status == "not-shown"
    assert [check.met for check in found.checks] == [False, True, False, False, False, False]
    assert suite_verdict(cases=([-2, -1, -1], [5, 1], range(9001))).status == "passed"


@pytest.mark.parametrize(
    ("change", "status", "said"),
    [
        ({"reference": np.argmin}, "wrong-result", "Your reference is wrong in your case 1"),
        ({"spec": replace(SPEC, tolerance=Tolerance(absolute=1))}, "wrong-result", "tolerance"),
        (
            {"spec": replace(SPEC, arguments={**SPEC.arguments, "index": FLOAT_INDEX})},
            "wrong-result",
            "`index`",
        ),
        ({"cases": ([np.nan],)}, "wrong-result", "NaN"),
        ({"dtype": np.float64}, "wrong-result", "`x` is float64"),
        ({"cases": ()}, "wrong-result", "no cases"),
        ({"cases": ([1],) * 7}, "does-not-compile", "at most 6 cases"),
        ({"cases": ([],)}, "does-not-compile", "from 1 to 20,000"),
        ({"reference": lambda x: 1 / 0}, "does-not-compile", "ZeroDivisionError"),
        ({"spec": TODO}, "not-attempted", "TODO"),
    ],
)
def test_a_faulty_suite_is_told_why(change, status, said):
    found = suite_verdict(**change)
    assert (found.status, said in found.message) == (status, True), found
