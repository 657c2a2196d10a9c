"""The judge: a pure function from a pass's criteria and the evidence to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernellab.course import Case, Criterion, Definition, Pass
from kernellab.evidence import Counters, Timing
from kernellab.judge.verdict import Check, Objection, Verdict


@dataclass(frozen=True)
class Trial:
    """One case on one back end. The emulator gives counters, a GPU a timing."""

    case: Case
    objection: Objection | None = None
    counters: Counters | None = None
    timing: Timing | None = None
    on_gpu: bool = False


def objected(name: str, objection: Objection) -> Verdict:
    return Verdict(name, objection.status, objection.message, objection.line, objection.findings)


def judge(definition: Definition, step: Pass, trials: Sequence[Trial]) -> Verdict:
    for trial in trials:
        if trial.objection:
            return objected(step.name, trial.objection)
    problem = definition.problem_of(step)
    counted = [(t.case, t.counters) for t in trials if t.counters and t.case.use == "count"]

    def check(criterion: Criterion) -> Check:
        case, counters = next(pair for pair in counted if criterion.case in (None, pair[0].name))
        value = float(criterion.metric.of(counters, problem.elements(**case.values)))
        label = criterion.metric.label + (f" ({criterion.case})" if criterion.case else "")
        met = criterion.is_met_by(value)
        return Check(label, value, criterion.relation, float(criterion.bound), met, criterion.advice)

    checks = tuple(check(criterion) for criterion in step.criteria)
    shown = (*(() if step.problem else definition.shown), *filter(None, [step.predict]))
    metrics = {
        metric.label: float(metric.of(counters, problem.elements(**case.values)))
        for case, counters in counted[:1]
        for metric in shown
    }
    on_gpu = sum(trial.on_gpu for trial in trials)
    message = f"Right, with no findings, in {len(trials) - on_gpu} cases on the emulator"
    message += f" and {on_gpu} on the GPU." if on_gpu else "."
    if counted:
        message += f" Counts are from the case {counted[0][0]}."
    return Verdict(
        step.name,
        "passed" if all(result.met for result in checks) else "not-shown",
        message,
        checks=checks,
        metrics=metrics | {result.label: result.value for result in checks},
        counters=counted[0][1] if counted else None,
        timings={trial.case.name: trial.timing for trial in trials if trial.timing},
    )
