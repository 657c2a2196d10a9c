"""Given code earns nothing, and an honest step towards a pass earns its share."""

import shutil
from functools import cache

import pytest

from kernellab.course.loading import Course
from kernellab.grading.partial_credit import PartialCredit
from kernellab.judge.judging import judge
from kernellab.judge.verdict import Check, Verdict
from tests.labs.support import COURSE, verdict

COUNTED = [lab for lab in COURSE.labs() if lab.definition.passes]


@cache
def credit_for(lab_id):
    """As in a class, each earlier solution is run once."""
    return PartialCredit(COURSE.lab(lab_id), 0)


@pytest.mark.parametrize("lab", COUNTED, ids=lambda lab: lab.id)
def test_the_given_code_earns_nothing_in_any_pass(lab):
    definition, credit, earning = lab.definition, credit_for(lab.id), []
    for given in (step for step in definition.passes if step.kind == "worked"):
        for step in (step for step in definition.passes[definition.passes.index(given) :] if step.is_marked):
            problem = definition.problem_of(step)
            if problem.spec is definition.problem_of(given).spec:
                found = judge(problem, step, credit._counted(given, step))
                if found.status == "passed" or (found.status == "not-shown" and credit.is_earned(found)):
                    is_correct = verdict(lab.id, given.name, judged_as=step.name).is_correct
                    earning += [(given.name, step.name)] * is_correct
    assert earning == []


@pytest.mark.parametrize(
    ("source", "edit", "judged_as", "is_earned"),
    [
        ("pad", ("TILE + 1", "TILE + 2"), "pad", True),
        ("pad", ("TILE + 1", "TILE + 16"), "pad", True),
        ("pad", ("TILE + 1", "TILE + 32"), "pad", False),
        ("swizzle", ("tx ^ ty", "tx ^ (ty & 15)", "ty ^ tx", "ty ^ (tx & 15)"), "swizzle", True),
        ("tile", (), "swizzle", False),
        ("tile", (), "pad", False),
        ("tile", (), "coarsen", False),
        ("naive", ("TILE = 32", "TILE = 16"), "pad", False),
    ],
)
def test_only_progress_on_the_passes_own_count_earns_it(source, edit, judged_as, is_earned):
    found = verdict("03", source, *edit, judged_as=judged_as)
    assert (found.status, credit_for("03_transpose").is_earned(found)) == ("not-shown", is_earned)


def test_test_cases_earn_it_by_catching_a_fault():
    credit = PartialCredit(COURSE.lab("04"), 0)
    for caught in (False, True):
        checks = (Check("", caught, "at least", 1, caught, ""), Check("", 0, "at least", 1, False, ""))
        assert credit.is_earned(Verdict("argmax_tests", "not-shown", "", checks=checks)) is caught


def test_a_learners_copy_borrows_the_built_in_solutions_and_another_course_cannot(tmp_path):
    shutil.copytree(
        COURSE.root / "reference", tmp_path / "reference", ignore=shutil.ignore_patterns("recorded")
    )
    (tmp_path / "labs").mkdir()
    (tmp_path / "reference/own.py").write_text("from .transpose import LAB\n")
    for name in ("03_transpose", "30_own"):
        (tmp_path / f"labs/{name}.ipynb").touch()
    found = verdict("03", "pad", "TILE + 1", "TILE + 2")
    assert [PartialCredit(lab, 0).is_earned(found) for lab in Course(tmp_path).labs()] == [True, None]
