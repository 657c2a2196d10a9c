"""Try plans on the emulator."""

from collections.abc import Iterator

from kernellab.core.errors import InvalidPlan, Unsupported
from kernellab.core.evidence import Run, Watch
from kernellab.core.plan import Plan
from kernellab.course import Case, Problem
from kernellab.emulator import run_plan
from kernellab.judge.answers import Traced
from kernellab.judge.judging import Trial
from kernellab.judge.unemulated import assembly_trial
from kernellab.judge.verdict import Objection
from kernellab.judge.workload import first_fault, initial_array, make_workload

MOST_SCRATCH_BYTES = 256 * 2**20


def run_case(
    problem: Problem, case: Case, plan: Plan, seed: int, watch: Watch | None = None
) -> tuple[Run, str | None]:
    """The emulator's evidence, and what is wrong with the results."""
    own = problem.buffers(case)
    scratch = plan.buffers[len(own) :]
    names = {buffer.name for buffer in plan.buffers}
    if (
        plan.buffers[: len(own)] != own
        or len(names) < len(plan.buffers)
        or any(b.role not in ("scratch", "table") for b in scratch)
    ):
        raise InvalidPlan("The plan's arrays are not those of the spec.")
    if sum(buffer.nbytes for buffer in scratch) > MOST_SCRATCH_BYTES:
        raise InvalidPlan(f"It asks for more than {MOST_SCRATCH_BYTES >> 20} MB of scratch memory.")
    if objection := problem.objection_to(plan):
        raise InvalidPlan(objection)
    workload = make_workload(problem, case, seed)
    arrays = {buffer.name: initial_array(buffer, workload) for buffer in plan.buffers}
    return run_plan(plan, arrays, watch=watch), first_fault(workload, arrays)


def emulator_trials(problem: Problem, traced: Traced, seed: int) -> Iterator[Trial]:
    """The small cases in order, up to the first that fails."""
    if problem.needs:
        yield assembly_trial(problem, traced)
        return
    for case in problem.cases_for("check", "count"):
        trial = _try(problem, case, traced, seed)
        yield trial
        if trial.objection:
            return


def _try(problem: Problem, case: Case, traced: Traced, seed: int) -> Trial:
    where = f"In the case {case}:"
    if traced.objection or case.name not in traced.plans:
        return Trial(case, traced.objection or Objection("not-judged", f"{where} there is no plan."))
    try:
        run, fault = run_case(problem, case, traced.plans[case.name], seed)
    except Unsupported as error:
        return Trial(case, Objection("not-judged", str(error), error.line))
    except InvalidPlan as error:
        return Trial(case, Objection("not-judged", f"{where} {error}"))
    except Exception as error:  # a fault of the engine's own must cost neither a mark nor the notebook
        message = f"{where} kernellab itself failed ({type(error).__name__}: {error}). Please report it."
        return Trial(case, Objection("not-judged", message))
    if run.findings:
        return Trial(case, Objection("unsafe", where, run.findings[0].line, run.findings))
    if fault:
        return Trial(case, Objection("wrong-result", f"{where} {fault}"))
    return Trial(case, counters=run.counters)
