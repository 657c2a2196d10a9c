"""The judge: a pure function from a pass's criteria and the evidence to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernellab.core.card import describe_need
from kernellab.core.evidence import Counters, Timing
from kernellab.course import Case, Criterion, Definition, Pass
from kernellab.judge.verdict import Check, Objection, Verdict


@dataclass(frozen=True)
class Trial:
    """One case on one back end. The emulator gives counters, a GPU a timing."""

    case: Case
    objection: Objection | None = None
    counters: Counters | None = None
    timing: Timing | None = None
    on_gpu: bool = False
    instructions: frozenset[str] = frozenset()  # the kinds that its kernels hold, where none are counted


def objected(name: str, objection: Objection) -> Verdict:
    return Verdict(name, objection.status, objection.message, objection.line, objection.findings)


def judge(definition: Definition, step: Pass, trials: Sequence[Trial]) -> Verdict:
    for trial in trials:
        if trial.objection:
            return objected(step.name, trial.objection)
    problem = definition.problem_of(step)
    if problem.needs:
        return _judge_uncounted(step, problem.needs, [trial for trial in trials if trial.on_gpu])
    counted = [(t.case, t.counters) for t in trials if t.counters and t.case.use == "count"]

    def check(criterion: Criterion) -> Check:
        case, counters = next(pair for pair in counted if criterion.case in (None, pair[0].name))
        value = float(criterion.metric.of(counters, problem.elements_in(case)))
        label = criterion.metric.label + (f" ({criterion.case})" if criterion.case else "")
        met = criterion.is_met_by(value)
        return Check(label, value, criterion.relation, float(criterion.bound), met, criterion.advice)

    checks = tuple(check(criterion) for criterion in step.criteria)
    shown = (*(() if step.problem else definition.shown), *filter(None, [step.predict]))
    metrics = {
        metric.label: float(metric.of(counters, problem.elements_in(case)))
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


def _judge_uncounted(step: Pass, needs: tuple[int, int], on_gpu: Sequence[Trial]) -> Verdict:
    """Where the emulator cannot count, the evidence is the results and the instructions that were compiled."""
    if not on_gpu:
        message = f"It compiles, but could not be judged here: it runs only on {describe_need(needs)}."
        return Verdict(step.name, "not-judged", message, needs=needs)
    message = f"Right in {len(on_gpu)} cases on the GPU."
    if missing := [kind for kind in step.uses if any(kind not in trial.instructions for trial in on_gpu)]:
        message += f" But its compiled code has no {' and no '.join(missing)}, which this pass is to use."
    timings = {trial.case.name: trial.timing for trial in on_gpu if trial.timing}
    return Verdict(step.name, "not-shown" if missing else "passed", message, timings=timings)
