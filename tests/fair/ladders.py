"""Hand one answer to every marked pass of its lab, and see which it earns."""

from kernellab.authoring.solutions import model_answer
from kernellab.judge.judging import judge
from kernellab.judge.session import Session
from kernellab.tracing import intercept
from tests.labs.support import COURSE, replacing

intercept.install()  # as opening a lab does, before any kernel is made


def verdicts(lab_name, host, like):
    """On the small cases, for each marked pass that has the problem of the pass `like`. It must be right."""
    definition = COURSE.lab(lab_name).definition
    own = definition.find_pass(like).problem
    steps = [step for step in definition.passes if step.is_marked and step.problem is own]
    problem = definition.problem_of(steps[-1])
    trials, _ = Session(problem).check(host, [*problem.cases_for("check")[:2], *problem.cases_for("count")])
    assert not trials[-1].objection, trials[-1].objection
    return [judge(problem, step, trials) for step in steps]


def earned(lab_name, host, like):
    """The names of the passes, in the lesson's order, with spaces between."""
    return " ".join(found.name for found in verdicts(lab_name, host, like) if found.status == "passed")


def earned_by_model(lab_name, name, *pairs):
    """By the model solution of `name`, after replacing (old, new, old, new, ...)."""
    return earned(lab_name, model_answer(COURSE.lab(lab_name), name, replacing(*pairs)), name)
