"""Judge a model solution, or a copy of it with a fault planted."""

from functools import cache

from kernellab.authoring.solutions import model_answer
from kernellab.course.loading import built_in_course
from kernellab.judge.assess import trace_for_emulator
from kernellab.judge.emulated import emulator_trials
from kernellab.judge.judging import judge

COURSE = built_in_course()


def replacing(*pairs):
    """An edit that replaces each old text by its new one, and insists that the old text is there."""

    def edit(source):
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            assert old in source, f"the kernel no longer contains {old!r}"
            source = source.replace(old, new)
        return source

    return edit


@cache
def verdict(lab_name, source, *pairs, judged_as=None, seed=0):
    """The verdict on the model solution of the pass `source`, after replacing (old, new, old, new, ...)."""
    lab = COURSE.lab(lab_name)
    definition, step = lab.definition, lab.definition.find_pass(judged_as or source)
    # Passes that set the same problem differ only in their criteria, and so can share one run.
    problem = definition.problem_of(step)
    first = next(other for other in definition.passes if _is_same(definition.problem_of(other), problem))
    return judge(definition, step, _trials(lab.id, source, pairs, first.name, seed))


def _is_same(one, other):
    return one.spec is other.spec and one == other


@cache
def _trials(lab_id, source, pairs, tried_as, seed):
    lab = COURSE.lab(lab_id)
    definition, step = lab.definition, lab.definition.find_pass(tried_as)
    host = model_answer(lab, source, replacing(*pairs)) if pairs else model_answer(lab, source)
    return list(
        emulator_trials(definition.problem_of(step), trace_for_emulator(definition, step, host), seed)
    )


def status_without_a_gpu(lab):
    """Of a model solution."""
    return "not-judged" if lab.definition.problem.needs else "passed"


def is_sound(lab, found):
    """It passed; or, in a lab that the emulator cannot run, it compiled and lacks only the card."""
    return (found.status, found.needs) == (status_without_a_gpu(lab), lab.definition.problem.needs)


def reasons(found):
    """The kinds of the findings, or else the status."""
    return {finding.kind for finding in found.findings} or {found.status}
