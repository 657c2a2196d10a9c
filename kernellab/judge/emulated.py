"""Try one plan on the emulator; or, where the emulator cannot run it, on the assembler."""

from collections.abc import Callable

import numpy as np

from kernellab.core.card import Card
from kernellab.core.errors import CompileError, InvalidPlan
from kernellab.core.plan import Plan
from kernellab.course import Case, Problem
from kernellab.emulator import run_plan
from kernellab.judge.judging import Skip, Trial
from kernellab.judge.verdict import Objection, objection_to
from kernellab.judge.workload import Workload, first_fault, initial_array

MOST_SCRATCH_BYTES = 256 * 2**20
# With these findings a kernel runs to its end, and a wrong result is told first: its pattern often shows the slip.
_RUNS_ON = ("out-of-bounds", "race", "write-conflict", "uninitialized")


def initial_arrays(problem: Problem, case: Case, plan: Plan, workload: Workload) -> dict[str, np.ndarray]:
    """Raises InvalidPlan if the plan is not one of this case, or too large for the emulator."""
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
    return {buffer.name: initial_array(buffer, workload) for buffer in plan.buffers}


def try_plan(problem: Problem, case: Case, plan: Plan, card: Card, data: Callable[[Case], Workload]) -> Trial:
    try:
        workload = data(case)
        arrays = initial_arrays(problem, case, plan, workload)
        run, fault = run_plan(plan, arrays, card), first_fault(workload, arrays)
    except Exception as error:  # a fault of the engine's own must cost neither a mark nor the notebook
        return Trial(case, objection_to(error, case))
    if run.findings:
        lead = fault if fault and all(finding.code in _RUNS_ON for finding in run.findings) else ""
        return Trial(
            case, Objection("unsafe", lead, run.findings[0].line, run.findings, "findings", str(case))
        )
    if fault:
        return Trial(case, Objection("wrong-result", fault, code="result", case=str(case)))
    return Trial(case, counters=run.counters)


def assemble(case: Case, plan: Plan, card: Card) -> Trial:
    """Inline PTX passes through the compiler unread, so its errors show only when it is assembled."""
    from kernellab.gpu.link import link

    try:
        for module in plan.modules:
            link(module.ptx, card.compute_capability)
    except CompileError as error:
        return Trial(case, objection_to(error, case))
    return Trial(case, skip=Skip("not-emulated"))
