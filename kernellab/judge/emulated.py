"""Try one plan on the emulator."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kernellab.core.card import Card
from kernellab.core.errors import CompileError, InvalidPlan, quote_line
from kernellab.core.evidence import TOO_MUCH_WORK, Counters, Finding, Run
from kernellab.core.plan import Plan, peak_bytes
from kernellab.course import Case, Problem
from kernellab.emulator import run_plan, sample_plan
from kernellab.emulator.budget import FEW_THREADS, Mode
from kernellab.emulator.flow import Segment
from kernellab.emulator.sampling import MOST_SAMPLED_BYTES
from kernellab.judge.judging import Skip, Trial
from kernellab.judge.verdict import Objection, objection_to
from kernellab.judge.workload import Workload, first_fault, initial_array

_STALE = (
    "It is right only in its first call. A `__device__` variable keeps what the call before left in it, "
    "so reset it."
)
MOST_SCRATCH_BYTES = 256 * 2**20
# With these findings a kernel runs to its end, and a wrong result is told first: its pattern often shows the slip.
_RUNS_ON = ("out-of-bounds", "race", "write-conflict", "uninitialized")
# A "large" case with more than one of these is sampled, as a "limit" case is.
MOST_ELEMENTS, MOST_BYTES, MOST_WORK = 2**25, 2**29, 2**31
BLOCKS_THAT_CONFIRM, TURNS_THAT_CONFIRM = 16, 1024
LEAST_BYTES_MISSED = 2**16  # a sample could miss half of a smaller array by chance


@dataclass(frozen=True)
class Carryover:
    """What lasts from one of an answer's cases to the next."""

    variables: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)  # `__device__` ones, by module
    checked: set[Segment] = field(default_factory=set)


def mode_for(problem: Problem, case: Case) -> Mode:
    if not case.needs_gpu:
        return "full"
    is_whole = (
        case.use == "large"
        and max(math.prod(buffer.shape) for buffer in problem.buffers(case)) <= MOST_ELEMENTS
        and problem.compulsory_bytes(case) <= MOST_BYTES
        and problem.work(case) <= MOST_WORK
    )
    return "results" if is_whole else "sample"


def _scratch_bytes(plan: Plan) -> int:
    return sum(buffer.nbytes for buffer in plan.buffers if buffer.role in ("scratch", "table"))


def _require_of_case(problem: Problem, case: Case, plan: Plan) -> None:
    own = problem.buffers(case)
    scratch = plan.buffers[len(own) :]
    names = {buffer.name for buffer in plan.buffers}
    if (
        plan.buffers[: len(own)] != own
        or len(names) < len(plan.buffers)
        or any(b.role not in ("scratch", "table") for b in scratch)
    ):
        raise InvalidPlan("The plan's arrays are not those of the spec.")
    if objection := problem.objection_to(plan):
        raise InvalidPlan(objection)


def initial_arrays(problem: Problem, case: Case, plan: Plan, workload: Workload) -> dict[str, np.ndarray]:
    """Raises InvalidPlan if the plan is not one of this case, or too large for the emulator."""
    _require_of_case(problem, case, plan)
    if _scratch_bytes(plan) > MOST_SCRATCH_BYTES:
        raise InvalidPlan(f"It asks for more than {MOST_SCRATCH_BYTES >> 20} MB of scratch memory.")
    return {buffer.name: initial_array(buffer, workload) for buffer in plan.buffers}


def try_plan(
    problem: Problem, case: Case, plan: Plan, card: Card, data: Callable[[Case], Workload], kept: Carryover
) -> Trial:
    """With all checks in a small case, and for its results in a large one."""
    if case.needs_gpu and _scratch_bytes(plan) > MOST_SCRATCH_BYTES:
        return Trial(case, skip=Skip("too-large"))

    def attempt(kept: Carryover) -> Trial:
        try:
            workload = data(case)
            arrays = initial_arrays(problem, case, plan, workload)
            variables = [kept.variables.setdefault(module.ptx, {}) for module in plan.modules]
            run = run_plan(
                plan, arrays, card, results_only=case.needs_gpu, variables=variables, checked=kept.checked
            )
            fault = first_fault(workload, arrays)
        except Exception as error:  # a fault of the engine's own must cost neither a mark nor the notebook
            return Trial(case, objection_to(error, case))
        return _trial_of(case, run, fault)

    has_run = any(kept.variables.get(module.ptx) for module in plan.modules)
    afresh = Carryover(checked=set(kept.checked))
    trial = attempt(kept)
    if (found := trial.objection) and has_run and not attempt(afresh).objection:
        return Trial(case, replace(found, message=f"{_STALE} {found.message}"))
    return trial


def _trial_of(case: Case, run: Run, fault: str | None) -> Trial:
    if findings := tuple(finding for finding in run.findings if finding.code not in TOO_MUCH_WORK):
        runs_on = all(finding.code in _RUNS_ON for finding in run.findings)
        return _unsafe(case, findings, fault if fault and runs_on else "")
    if run.findings:
        return Trial(case, skip=Skip("too-slow", why=_why_slow(run)), budget_used=run.budget_used)
    if fault:
        return Trial(case, Objection("wrong-result", fault, code="result", case=str(case)))
    return Trial(case, counters=None if case.needs_gpu else run.counters, budget_used=run.budget_used)


def _unsafe(case: Case, findings: tuple[Finding, ...], lead: str = "") -> Trial:
    return Trial(case, Objection("unsafe", lead, findings[0].line, findings, "findings", str(case)))


def _why_slow(run: Run) -> str:
    stop = run.findings[-1]
    if stop.code != "out-of-budget":
        return stop.message
    counters = run.by_launch[-1]
    causes = []
    if counters.threads < FEW_THREADS:
        causes.append(
            "one thread does all its work" if counters.threads == 1 else "few threads share its work"
        )
    if counters.flops_fp64:
        causes.append("it computes in float64")
    text = f"`{run.labels[-1]}` is slow because {' and '.join(causes) or 'its threads loop for long'}."
    if busiest := max(counters.lines, key=lambda line: line.counts.thread_instructions, default=None):
        text += f" Most instructions are those of {quote_line(busiest.line, busiest.source)}."
    return text


def try_sample(
    problem: Problem, case: Case, plan: Plan, card: Card, counted: tuple[Case, Counters] | None
) -> Trial:
    """`counted` is a small case, which shows the arrays that the answer uses from end to end."""
    if any(buffer.nbytes > MOST_SAMPLED_BYTES for buffer in plan.buffers):
        return Trial(case, skip=Skip("too-large"))
    try:
        _require_of_case(problem, case, plan)
        metadata = problem.metadata(case)
        arrays = {b.name: b.table() for b in plan.buffers if b.role == "table"} | {
            b.name: np.array(metadata[b.name], b.dtype) for b in problem.buffers(case) if b.name in metadata
        }
        whole = _read_whole(problem, *counted) if counted else set()
        sample = sample_plan(plan, arrays, card)
        if not sample.findings and _falls_short(plan, whole, sample.seen):
            sample = sample_plan(plan, arrays, card, BLOCKS_THAT_CONFIRM, TURNS_THAT_CONFIRM)
    except Exception as error:
        return Trial(case, objection_to(error, case))
    if sample.findings:
        return _unsafe(case, sample.findings)
    if short := _falls_short(plan, whole, sample.reach):
        return Trial(case, Objection("wrong-result", short, code="result", case=str(case)))
    grids = [(math.prod(launch.grid), math.prod(launch.block)) for launch in plan.launches]
    blocks, threads = sum(blocks for blocks, _ in grids), sum(map(math.prod, grids))
    scratch = peak_bytes(plan)["scratch"]
    counters = Counters(launches=len(grids), blocks=blocks, threads=threads, peak_scratch_bytes=scratch)
    return Trial(case, counters=counters)


def _read_whole(problem: Problem, case: Case, counters: Counters) -> set[str]:
    loaded = counters.load_bytes_by_array
    return {buffer.name for buffer in problem.buffers(case) if loaded.get(buffer.name, 0) >= buffer.nbytes}


def _falls_short(plan: Plan, read_whole: set[str], reach: Mapping[tuple[str, bool], int]) -> str | None:
    """An output must be written to its end, and scratch memory read as far as it was written."""
    for buffer in plan.buffers:
        name, stores, item = buffer.name, buffer.role == "output", np.dtype(buffer.dtype).itemsize
        needed = reach.get((name, True), 0) if buffer.role == "scratch" else buffer.nbytes
        end = reach.get((name, stores), 0)
        is_needed = buffer.role in ("output", "scratch") or name in read_whole
        if is_needed and needed >= LEAST_BYTES_MISSED and 0 < end <= needed // 2:
            return (
                f"Of {needed // item:,} elements in `{name}`, the last block and the others that were tried "
                f"{'write' if stores else 'read'} none beyond the first {end // item:,}. Is a grid fixed or "
                "capped, with no loop? Or does a 32-bit index wrap around?"
            )
    return None


def assembler_objection(case: Case, plan: Plan, card: Card) -> Objection | None:
    """Inline PTX passes through the compiler unread, so its errors show only when it is assembled."""
    from kernellab.gpu.link import link

    try:
        for module in plan.modules:
            link(module.ptx, card.compute_capability)
    except CompileError as error:
        return objection_to(error, case)
    return None
