"""A host function as data: one plan for each case, or the reason why there is none."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from kernellab.core.card import Card
from kernellab.core.errors import CompileError, HostError, LaunchRefused, NotAttempted
from kernellab.core.plan import Plan
from kernellab.course import Case, Problem
from kernellab.judge.verdict import Objection


@dataclass(frozen=True)
class Traced:
    plans: Mapping[str, Plan] = field(default_factory=dict)  # by the name of the case
    objection: Objection | None = None


def trace_answer(host: Callable[..., object], problem: Problem, cases: Iterable[Case], card: Card) -> Traced:
    from kernellab.tracing.trace import trace  # loads Numba and CuPy, which judging plans does not need

    plans = {}
    for case in cases:
        try:
            plans[case.name] = plan = trace(host, problem.host_arguments(case), card, problem.metadata(case))
            if objection := problem.objection_to(plan):
                raise HostError(objection)
        except NotAttempted as error:
            return Traced(objection=Objection("not-attempted", str(error)))
        except CompileError as error:
            return Traced(objection=Objection("does-not-compile", str(error), error.line))
        except HostError as error:
            return Traced(objection=Objection("does-not-compile", f"In the case {case}: {error}", error.line))
        except LaunchRefused as error:
            return Traced(objection=Objection("unsafe", f"In the case {case}:", None, error.findings))
    return Traced(plans)
