"""Judge a model solution, or a copy of it with a fault planted."""

from functools import cache

from kernellab.authoring.editions import code_of
from kernellab.authoring.lessons import read_lesson
from kernellab.authoring.solutions import model_answer
from kernellab.core.errors import CompileError
from kernellab.course.loading import built_in_course
from kernellab.course.problem import JUDGED_USES
from kernellab.gpu.link import link
from kernellab.judge.judging import Trial
from kernellab.judge.session import Session
from kernellab.judge.verdict import objection_to

COURSE = built_in_course()


def replacing(*pairs):
    """An edit that replaces each old text by its new one, and insists that the old text is there."""

    def edit(source):
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            assert old in source, f"the kernel no longer contains {old!r}"
            source = source.replace(old, new)
        return source

    return edit


def judged(lab, name, host, card=None, seed=0, in_full=False):
    """Unless `in_full`, the emulator tries only the small cases: the others take seconds."""
    definition, step = lab.definition, lab.definition.find_pass(name)
    problem = definition.problem_of(step)
    cases = None if in_full else problem.cases_for(*JUDGED_USES)
    return Session(problem, seed, card).assess(step, host, definition.shown_for(step), cases)[0]


@cache
def verdict(lab_name, source, *pairs, judged_as=None, seed=0, in_full=False):
    """The verdict on the model solution of the pass `source`, after replacing (old, new, old, new, ...)."""
    lab = COURSE.lab(lab_name)
    host = model_answer(lab, source, replacing(*pairs)) if pairs else model_answer(lab, source)
    return judged(lab, judged_as or source, host, seed=seed, in_full=in_full)


def pretend_gpu(monkeypatch, try_plan):
    """From now on a session's card is `try_plan(case, plan, card)`, which returns a Trial. It needs no data."""
    workload = Session.workload
    monkeypatch.setattr(
        Session,
        "workload",
        lambda self, case: None if case.use in ("time", "survey") else workload(self, case),
    )
    monkeypatch.setattr("kernellab.judge.on_gpu.try_plan", lambda workload, *rest: try_plan(*rest))


def only_assemble(case, plan, card):
    """For a pretended card: it refuses what a real one could not link, and runs nothing."""
    try:
        link(plan.modules[0].ptx, card.compute_capability)
    except CompileError as error:
        return Trial(case, objection_to(error, case, on_gpu=True), on_gpu=True)
    return Trial(case, on_gpu=True)


def given_passes(lab):
    """The unmarked passes whose cell the learner gets finished."""
    cells = [code_of(lab, cell) for cell in read_lesson(lab) if cell.is_code]
    finished = "".join(code for code in cells if "<gap>" not in code)
    return [s for s in lab.definition.passes if not s.is_marked and f'@lab.answer("{s.name}")' in finished]


def status_without_a_gpu(lab):
    """Of a model solution."""
    return "not-judged" if lab.definition.problem.needs else "passed"


def is_sound(lab, found):
    """It passed; or, in a lab that the emulator cannot run, it compiled and lacks only the card."""
    return (found.status, found.needs) == (status_without_a_gpu(lab), lab.definition.problem.needs)


def reasons(found):
    """The kinds of the findings, or else the status."""
    return {finding.kind for finding in found.findings} or {found.status}
