"""What can be said without a card of a problem that `needs` one kind, and that the emulator does not run."""

from kernellab.core.card import Card
from kernellab.core.errors import CompileError
from kernellab.course import Problem
from kernellab.gpu.link import link
from kernellab.judge.answers import Traced
from kernellab.judge.judging import Trial
from kernellab.judge.verdict import Objection


def runs_on(problem: Problem, card: Card) -> bool:
    return problem.needs in (None, card.compute_capability)


def assembly_trial(problem: Problem, traced: Traced) -> Trial:
    """Inline PTX passes through the compiler unread, so its errors show only when it is assembled."""
    assert problem.needs is not None
    case = problem.cases_for("check", "count")[0]
    try:
        for plan in traced.plans.values():
            for module in plan.modules:
                link(module.ptx, problem.needs)
    except CompileError as error:
        return Trial(case, Objection("does-not-compile", str(error)))
    return Trial(case, traced.objection)
