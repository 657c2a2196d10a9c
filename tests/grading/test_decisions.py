"""Answers that are data, in a lab that has no kernels: from the lesson to the marks."""

import json

import numpy as np
import pytest

from kernellab import TODO
from kernellab.core.errors import InvalidPlan, UsageError
from kernellab.core.storage import from_json
from kernellab.course import Choice, Decision, Definition, Number, Pass, Prose
from kernellab.course.loading import Course
from kernellab.grading.validation import checked_given
from kernellab.judge.answers import Answer
from kernellab.judge.decisions import given_values, judge_decision
from tests.grading.support import LAB, graded, notebook_of, write_files

REFERENCE = """
from kernellab.course import Choice, Decision, Definition, Number, Prose

LAB = Definition("Bounds", decisions=(Decision("limit", "What limits it?", (
    Choice("by", "the limit", ("memory", "arithmetic"), right="memory", nudge="Compare the two floors."),
    Number("floor", "the floor", right=lambda: 417.0, nudge="Bytes over bandwidth."),
    Prose("why", "Why?"),
)),))
"""
OPEN = 'from kernellab import TODO, Lab\nlab = Lab("01_bounds", backend=backend)'
LESSON = f'''# %% tags=["parameters"]
backend = "auto"
seed = 0

# %%
{OPEN}

# %%
lab.decide("limit", by="memory", why="""Très peu de FLOPs.""", floor=834 / 2)  # in µs
lab.summary()
'''
CHOICE = Choice("by", "", ("a", "b", "c"), right=("a", "b"), nudge="Look.", why_not={"c": "Not c."})
DECISION = Decision("d", "", (CHOICE, Number("n", "", right=-100, nudge=str), Prose("why", "")))


def judged(**answers):
    return judge_decision(DECISION, given_values(DECISION, answers))


@pytest.mark.parametrize(
    ("answers", "status", "advice"),
    [
        ({"by": " A ", "n": np.float32(-98)}, "passed", []),
        ({"by": "b", "n": -102, "why": "TODO"}, "passed", []),
        ({"by": "c", "n": -100}, "wrong-result", ["Not c."]),
        ({"by": "a", "n": -97.9}, "wrong-result", ["-97.9"]),
        ({"by": "c", "n": TODO, "why": "words"}, "not-attempted", []),
    ],
)
def test_verdicts(answers, status, advice):
    found = judged(**answers)
    assert (found.status, [check.advice for check in found.checks if check.advice]) == (status, advice)


@pytest.mark.parametrize(
    ("answers", "message"),
    [({"n": bad}, "`n` is a finite number") for bad in ("3 ms", np.nan, 10**400, True, None, np.ones(2))]
    + [({"by": "z"}, "Choose from: a, b, c"), ({"by": ["a", "b"]}, "between quotes")]
    + [({"why": 3}, "is text"), ({"whyy": ""}, "Did you mean 'why'")],
)
def test_a_value_of_the_wrong_kind_is_named(answers, message):
    with pytest.raises(UsageError, match=message):
        judged(**answers)


@pytest.mark.parametrize(
    "packed", ['{"status": "passed"}', '{"given": {"by": ["a"]}}', '{"given": {"by": "a", "n": NaN}}', "["]
)
def test_the_judge_refuses_what_is_not_an_answer(packed):
    with pytest.raises((UsageError, InvalidPlan)):
        given_values(DECISION, checked_given(from_json(Answer, packed, "It").given))


def test_an_authors_slips_are_named():
    for make, message in [
        (lambda: Decision("d", "", (Prose("why", ""),)), "needs a Choice or a Number"),
        (lambda: Decision("d", "", (CHOICE, CHOICE)), "one name"),
        (lambda: Definition("", decisions=(DECISION, DECISION)), "are called 'd'"),
        (lambda: Definition("", passes=(Pass("p", "", "worked", ""),)), "needs a problem"),
        (lambda: Definition("", decisions=(Decision("d", "", (CHOICE,), "nil"),)), "no exercise 'nil'"),
        (Choice("by", "", ("a",), right="z", nudge="").key, "among its options"),
    ]:
        with pytest.raises(UsageError, match=message):
            make()


def test_decisions_take_their_place_among_the_passes():
    decisions = tuple(
        Decision(name, "", (CHOICE,), after) for name, after in [("x", "naive"), ("y", "naive"), ("z", None)]
    )
    definition = Definition("", LAB.definition.problem, LAB.definition.passes[:2], decisions=decisions)
    assert [exercise.name for exercise in definition.exercises] == ["naive", "x", "y", "tile", "z"]


@pytest.mark.slow
def test_a_lab_without_kernels_is_built_run_and_graded(command, tmp_path):
    course = write_files(
        tmp_path / "c", {"reference/bounds.py": REFERENCE, "labs/lessons/01_bounds.py": LESSON}
    )
    lab = Course(course).lab("01")
    done = command("build", "--course", course)
    assert done.returncode == 0, done.stderr
    assert 'by=TODO, why=\\"\\"\\"TODO\\"\\"\\", floor=TODO)  # in µs' in lab.notebook().read_text("utf-8")

    done = command("run", "01", "--solution", "--course", course, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    given = json.loads((tmp_path / "run/verdicts.json").read_bytes())["decisions"]["limit"]
    assert given == {"by": "memory", "floor": 417, "why": "Très peu de FLOPs."}
    report = (tmp_path / "run/report.md").read_text("utf-8")
    assert "Très peu de FLOPs." in report and "## Spec" not in report

    wrong = 'lab.decide("limit", by="memory", floor=5, why="<b>mine</b>")'
    files = {
        "right.ipynb": lab.notebook(solution=True).read_bytes(),
        "wrong.ipynb": json.dumps(notebook_of(OPEN, wrong)),
        "typo.ipynb": json.dumps(notebook_of(OPEN, wrong.replace("memory", "memroy"))),
    }
    marks = graded(
        command, write_files(tmp_path / "class", files), tmp_path / "m", "--course", course, lab="01"
    )
    assert {name: row["score"] for name, row in marks.rows.items()} == {
        "right": "1",
        "wrong": "0",
        "typo": "0",
    }
    page = marks.page("wrong")
    assert "Bytes over bandwidth." in page and "&lt;b&gt;mine&lt;/b&gt;" in page and "417" not in page
    assert "Did you mean &#39;memory&#39;" in marks.page("typo")
    assert "missed: floor" in (marks.folder / "class.html").read_text("utf-8")
