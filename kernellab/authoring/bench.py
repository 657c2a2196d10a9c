"""Judge and time a lab's model solutions and its peers on a GPU."""

import datetime
from collections.abc import Callable

from kernellab.authoring.solution_checks import SolutionFails
from kernellab.authoring.solutions import model_answer
from kernellab.core.evidence import Timing
from kernellab.course import Case, Problem
from kernellab.course.loading import CourseLab
from kernellab.course.record import CaseTimes, LabRecord, timed_cases
from kernellab.course.sources import source_hash
from kernellab.gpu.probe import Gpu, versions
from kernellab.judge.answers import trace_answer
from kernellab.judge.assess import assess
from kernellab.judge.on_gpu import GpuBench
from kernellab.judge.roofline import on_chip_intensity
from kernellab.judge.speed import fastest, speed_ratio
from kernellab.judge.verdict import STATUS_TEXT

SEED = 0


def bench_lab(
    lab: CourseLab, gpu: Gpu, progress: Callable[[str], None], bench: GpuBench | None = None
) -> LabRecord:
    definition, problem = lab.definition, lab.definition.problem
    bench = bench or GpuBench(gpu.card, SEED)
    beside = [step for step in definition.passes if step.problem and step.problem.cases_for("time")]
    hosts = {step.name: model_answer(lab, step.name) for step in (*definition.ladder, *beside)}
    verdicts = {}
    for step in (*definition.ladder, *beside):
        progress(f"{lab.id}: {step.name}")
        verdicts[step.name] = verdict = assess(definition, step, hosts[step.name], SEED, bench)[0]
        if verdict.status != "passed":
            reasons = " ".join([verdict.message, *(finding.message for finding in verdict.findings)])
            raise SolutionFails(f"{lab.id}, `{step.name}`: {STATUS_TEXT[verdict.status]}. {reasons}")
    progress(f"{lab.id}: peers")
    cases = problem.cases_for("time")

    def times_in(its: Problem, case: Case) -> CaseTimes:
        steps = [step for step in (*definition.ladder, *beside) if case in definition.problem_of(step).cases]
        return _case_times(its, case, {s.name: verdicts[s.name].timings[case.name] for s in steps}, bench)

    main, *others = (times_in(its, case) for its, case in timed_cases(definition) if case.use == "time")
    best = definition.problem_of(definition.find_pass(main.best))
    for case in problem.cases_for("survey"):
        trial = next(bench.trials(best, trace_answer(hosts[main.best], best, [case], gpu.card)))
        if trial.objection:
            raise SolutionFails(f"{lab.id}, `{main.best}`: {trial.objection.message}")
        assert trial.timing is not None
        others.append(_case_times(problem, case, {main.best: trial.timing}, bench))
    target = problem.spec.target
    return LabRecord(
        **vars(main),
        yardstick=target.of if target else None,
        target=target.ratio if target else None,
        # The host's own work, which a plan does ahead, would swamp the comparison; and CuPy cannot build for sm_90a.
        own_launch=None
        if problem.needs or problem.is_end_to_end or problem.metadata(cases[0])
        else bench.time_call(problem, cases[0], main.best, hosts[main.best]),
        other_cases=tuple(others),
        on_chip_intensities={
            name: on_chip_intensity(problem, verdict.counters)
            for name, verdict in verdicts.items()
            if verdict.counters and not definition.find_pass(name).problem
        },
        source_hashes={name: source_hash(file) for name in hosts if (file := lab.kernel_file(name))},
        date=datetime.date.today().isoformat(),
        versions=versions() | {"driver": f"CUDA {gpu.driver}"},
    )


def _case_times(problem: Problem, case: Case, passes: dict[str, Timing], bench: GpuBench) -> CaseTimes:
    peers = bench.time_peers(problem, case)
    best = fastest(passes)
    assert best is not None
    target = problem.spec.target
    return CaseTimes(
        str(case), speed_ratio(peers[target.of] if target else None, passes[best]), best, passes, peers
    )
