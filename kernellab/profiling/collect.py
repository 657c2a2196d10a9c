"""Put a lab's answers through the emulator, the sanitizers and Nsight Compute, in that order."""

import datetime
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from kernellab.core.plan import Call, Launch, Plan, Step, simple_steps
from kernellab.course import Case, Problem
from kernellab.course.loading import CourseLab
from kernellab.gpu import ceilings
from kernellab.gpu.probe import Gpu, NoGpu, versions
from kernellab.judge.answers import Answer
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection
from kernellab.profiling import nsight
from kernellab.profiling.child import PlanRun
from kernellab.profiling.data import PassProfile, Profile, ToolRun
from kernellab.profiling.plans import PassPlans, large_case
from kernellab.profiling.sanitizer import USUAL_TOOLS, sanitize
from kernellab.profiling.tools import ToolUnavailable, tool_version
from kernellab.profiling.workspace import NO_TOOL, Workspace, temporary_workspace

# FLOPs or elements in one case. racecheck replays every shared access on the CPU, and a matrix product
# that is small for the emulator keeps it busy for a long time.
MOST_RACECHECK_WORK = 2**22
MOST_LAUNCHES = 32  # of one plan. Nsight Compute replays each some twenty times.


def collect(
    lab: CourseLab,
    plans: Sequence[PassPlans],
    gpu: Gpu | NoGpu,
    report: Path,
    seed: int = 0,
    tools: Sequence[str] = USUAL_TOOLS,
    progress: Callable[[str], None] = lambda text: None,
) -> Profile:
    """Nsight Compute's own report goes to `report`. A tool that cannot run leaves a gap, and the rest goes on."""
    progress(f"{lab.id}: the emulator")
    session = Session(lab.definition.problem, seed, gpu.card)
    passes, cases = {}, {}
    for subject in plans:
        passes[subject.name], cases[subject.name] = _emulate(subject, session)
    profile = Profile(lab.id, None, tuple(passes.values()), date=datetime.date.today().isoformat())
    if isinstance(gpu, NoGpu):
        return replace(profile, gaps=(f"The tools need a GPU, but {gpu.cause}. {gpu.remedy}".strip(),))
    runnable = [s for s in plans if s.for_card.plans and not _may_hang(passes[s.name].objection)]
    gaps, used = [], versions() | {"driver": f"CUDA {gpu.driver}"}
    with temporary_workspace(seed) as workspace:
        try:
            progress(f"{lab.id}: compute-sanitizer")
            passes |= _check(workspace, runnable, passes, cases, tools)
            checks = (check for found in passes.values() if not found.is_faulty for check in found.checks)
            for why in dict.fromkeys(check.summary for check in checks if check.outcome == "unfinished"):
                gaps.append(f"compute-sanitizer did not finish, so nothing is known to be clean: {why}")
            used["compute-sanitizer"] = tool_version("compute-sanitizer")
        except ToolUnavailable as error:
            gaps.append(str(error))
        try:
            progress(f"{lab.id}: Nsight Compute")
            if sound := [s for s in runnable if not passes[s.name].is_faulty]:
                passes |= _measure(workspace, sound, passes, report)
                used["Nsight Compute"] = tool_version("ncu")
                profile = replace(profile, ceilings=ceilings.measure_ceilings())
        except ToolUnavailable as error:
            gaps.append(str(error))
    return replace(profile, gpu=gpu.card.name, passes=tuple(passes.values()), gaps=tuple(gaps), versions=used)


def check_only(plans: Sequence[PassPlans], seed: int) -> tuple[PassProfile, ...]:
    """The usual sanitizers on the small cases, and nothing else."""
    passes = {s.name: PassProfile(s.name, s.for_card.objection) for s in plans}
    cases = {s.name: s.problem.cases_for("check", "count") for s in plans}
    with temporary_workspace(seed) as workspace:
        passes |= _check(workspace, [s for s in plans if s.for_card.plans], passes, cases, USUAL_TOOLS)
    return tuple(passes.values())


def _emulate(subject: PassPlans, session: Session) -> tuple[PassProfile, list[Case]]:
    """Also the cases for the sanitizers: the one in which the emulator finds a fault, or else all.

    Where the emulator cannot tell whether it hangs, the session's time limit does: the tools' is minutes long.
    """
    problem, answer = subject.problem, Answer(subject.for_emulator, subject.for_card)
    small = problem.cases_for("check", "count")
    cases = [case for case in problem.cases if case in small or case.name in subject.for_card.plans]
    trials, _ = session.on(problem, use_card=bool(problem.needs)).check(answer, cases)
    if slow := next((t for t in trials if t.skip and t.skip.code == "too-slow"), None):
        why = "The emulator could not run it to its end, so it may hang."
        return PassProfile(
            subject.name, Objection("not-judged", why, code="too-slow", case=str(slow.case))
        ), small
    last = trials[-1]
    objection = last.objection if not last.on_gpu or _may_hang(last.objection) else None
    found = PassProfile(subject.name, objection or subject.for_card.objection)
    if counted := next((trial for trial in trials if trial.case.use == "count" and trial.counters), None):
        found = replace(found, counted_case=str(counted.case), emulated=counted.counters)
    return found, [last.case] if objection and found.is_faulty else small


def _may_hang(objection: Objection | None) -> bool:
    return objection is not None and (
        objection.code == "too-slow"
        or any(f.kind == "limit" or f.code == "deadlock" for f in objection.findings)
    )


def _affordable(tasks: Sequence[PlanRun], problem: Problem, cases: Sequence[Case]) -> list[PlanRun]:
    """The tasks for racecheck: never none."""
    work = [problem.work(case) for case in cases]
    most = max(MOST_RACECHECK_WORK, min(work))
    return [task for task, amount in zip(tasks, work, strict=True) if amount <= most]


def _check(
    workspace: Workspace,
    plans: Sequence[PassPlans],
    passes: Mapping[str, PassProfile],
    cases: Mapping[str, Sequence[Case]],
    tools: Sequence[str],
) -> dict[str, PassProfile]:
    """The passes of these plans, with what each tool says of them in their `cases`."""
    tasks = {
        s.name: [workspace.task(s.name, s.problem, c, s.for_card.plans[c.name]) for c in cases[s.name]]
        for s in plans
    }
    # A pass that is known to be faulty would only spoil the others' shared run.
    groups = [[s] for s in plans if passes[s.name].is_faulty]
    if others := [s for s in plans if not passes[s.name].is_faulty]:
        groups.append(others)

    def run(tool: str, group: Sequence[PassPlans]) -> dict[str, ToolRun]:
        if tool == NO_TOOL:
            return {
                s.name: workspace.run_unwatched(tasks[s.name][-1], s.problem, cases[s.name][-1])
                for s in group
            }
        if tool == "racecheck":
            return sanitize(
                workspace, tool, {s.name: _affordable(tasks[s.name], s.problem, cases[s.name]) for s in group}
            )
        return sanitize(workspace, tool, {s.name: tasks[s.name] for s in group})

    with ThreadPoolExecutor(max(2, os.cpu_count() or 1)) as pool:
        runs = [pool.submit(run, tool, group) for tool in tools for group in groups]
    checked = {}
    for name, own in tasks.items():
        checks = tuple(done.result()[name] for done in runs if name in done.result())
        where = f"the case {cases[name][0]}" if len(own) == 1 else f"{len(own)} small cases"
        checked[name] = replace(passes[name], checks=checks, checked_cases=where)
    return checked


def _measure(
    workspace: Workspace, plans: Sequence[PassPlans], passes: Mapping[str, PassProfile], report: Path
) -> dict[str, PassProfile]:
    """The large case shows speed. The emulator's own plan of the counted case shows whether its counts hold."""
    wanted: list[tuple[PassPlans, Case, Plan, bool]] = []
    for subject in plans:
        if passes[subject.name].emulated:
            case = subject.problem.cases_for("count")[0]
            if 0 < len((plan := subject.for_emulator.plans[case.name]).launches) <= MOST_LAUNCHES:
                wanted.append((subject, case, plan, False))
        if (large := large_case(subject.problem)) and (plan := subject.for_card.plans[large.name]).launches:
            wanted.append((subject, large, plan, True))
    if not wanted:
        return {}
    tasks = [workspace.task(s.name, s.problem, case, _beginning(plan)) for s, case, plan, _ in wanted]
    results = nsight.measure(workspace, tasks, [is_large for *_, is_large in wanted], report)
    measured = dict(passes)
    for (subject, case, plan, is_large), result in zip(wanted, results, strict=True):
        name, problem = subject.name, subject.problem
        result = replace(result, case=f"{case}{_left_out(plan)}")
        if is_large:
            share = len(result.kernels) / len(plan.launches)
            work, moved = round(share * problem.work(case)), round(share * problem.compulsory_bytes(case))
            measured[name] = replace(measured[name], large=result, work=work, compulsory_bytes=moved)
        else:
            measured[name] = replace(measured[name], counted=result)
    return measured


def _beginning(plan: Plan) -> Plan:
    """Up to its last launch that is profiled."""
    if len(plan.launches) <= MOST_LAUNCHES:
        return plan
    steps: list[Step] = list(simple_steps(plan.steps))
    places = [place for place, step in enumerate(steps) if isinstance(step, Launch)]
    return replace(plan, steps=tuple(steps[: places[MOST_LAUNCHES - 1] + 1]))


def _left_out(plan: Plan) -> str:
    text = ""
    if len(plan.launches) > MOST_LAUNCHES:
        text += f", in the first {MOST_LAUNCHES} of its {len(plan.launches)} launches, with that share of the work"
    if any(isinstance(step, Call) for step in simple_steps(plan.steps)):
        text += ", without its library calls"
    return text
