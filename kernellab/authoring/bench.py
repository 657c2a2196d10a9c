"""Judge and time a lab's model solutions and its peers on a GPU."""

import datetime
import warnings
from collections.abc import Callable

from kernellab.authoring.solution_checks import SolutionFails
from kernellab.authoring.solutions import model_answer
from kernellab.core.evidence import Timing
from kernellab.course import Case, Peer, Problem
from kernellab.course.loading import CourseLab
from kernellab.course.record import CaseTimes, LabRecord, timed_cases
from kernellab.course.recordings import source_hashes
from kernellab.gpu.probe import Gpu, versions
from kernellab.judge.session import Session
from kernellab.judge.speed import fastest, speed_ratio
from kernellab.judge.verdict import status_text


def bench_lab(lab: CourseLab, gpu: Gpu, session: Session, progress: Callable[[str], None]) -> LabRecord:
    definition, problem = lab.definition, lab.definition.problem
    beside = [step for step in definition.passes if step.problem and step.problem.cases_for("time")]
    timed = (*definition.ladder, *beside)
    hosts = {step.name: model_answer(lab, step.name) for step in timed}
    verdicts = {}
    for step in timed:
        progress(f"{lab.id}: {step.name}")
        verdict, _ = session.on(definition.problem_of(step)).assess(step, hosts[step.name])
        verdicts[step.name] = verdict
        if verdict.status != "passed":
            reasons = " ".join([verdict.message, *(finding.message for finding in verdict.findings)])
            raise SolutionFails(f"{lab.id}, `{step.name}`: {status_text(verdict)}. {reasons}")
    progress(f"{lab.id}: peers")
    cases = problem.cases_for("time")

    def times_in(its: Problem, case: Case) -> CaseTimes:
        steps = [step for step in timed if case in definition.problem_of(step).cases]
        return _case_times(
            session.on(its), case, {s.name: verdicts[s.name].timings[case.name] for s in steps}
        )

    main, *others = (times_in(its, case) for its, case in timed_cases(definition) if case.use == "time")
    best = definition.problem_of(definition.find_pass(main.best))
    for case in problem.cases_for("survey"):
        trial = session.on(best).time(hosts[main.best], case)
        if trial.objection:
            raise SolutionFails(f"{lab.id}, `{main.best}`: {trial.objection.text}")
        assert trial.timing is not None
        others.append(_case_times(session, case, {main.best: trial.timing}))
    target = problem.spec.target
    return LabRecord(
        **vars(main),
        yardstick=target.of if target else None,
        target=target.ratio if target else None,
        # The host's own work, which a plan does ahead, would swamp the comparison; and CuPy cannot build for sm_90a.
        own_launch=None
        if problem.needs or problem.is_end_to_end or problem.metadata(cases[0])
        else session.time_peer(Peer(main.best, hosts[main.best]), cases[0]),
        other_cases=tuple(others),
        source_hashes=source_hashes(lab, hosts),
        date=datetime.date.today().isoformat(),
        versions=versions() | {"driver": f"CUDA {gpu.driver}"},
    )


def _case_times(session: Session, case: Case, passes: dict[str, Timing]) -> CaseTimes:
    peers = session.time_peers(case)
    for name, why in session.peer_failures.items():
        warnings.warn(f"{name} has no time, because it raised {why}", stacklevel=1)
    best = fastest(passes)
    assert best is not None
    target = session.problem.spec.target
    return CaseTimes(
        str(case), speed_ratio(peers[target.of] if target else None, passes[best]), best, passes, peers
    )
