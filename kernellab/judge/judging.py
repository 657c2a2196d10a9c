"""The judge: a pure function from a pass's criteria and the evidence to a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kernellab.core.evidence import Counters, Timing
from kernellab.course import Case, Criterion, Metric, Pass, Problem
from kernellab.course.metrics import EXECUTED
from kernellab.emulator.budget import Mode
from kernellab.judge.verdict import Check, Objection, Verdict
from kernellab.judge.waste import explain

SkipCode = Literal[
    "wrong-card",  # below the compute capability that the problem needs
    "card-too-old",  # it lacks an instruction or the shared memory that the emulated card has
    "card-faulted",  # in an earlier case
    "unsafe",  # on the emulator, in some case
    "unchecked",  # the emulator could not run this case
    "small-case-fails",
    "no-small-case",
    "too-slow",  # the emulator's budget ran out, in no endless loop
    "needs-optimizer",  # a kernel may rightly fail to compile or launch in a `debug` case
    "too-large",  # at a real size, it has more steps or scratch memory than the emulator holds
]


@dataclass(frozen=True)
class Skip:
    """Why a back end did not run a case. It is not held against the answer."""

    code: SkipCode
    card: str = ""
    target: str = ""  # the architecture or the instruction that a card lacks
    shared_bytes: int = 0  # or else the shared memory
    why: str = ""  # it is too slow

    @property
    def lack(self) -> str:
        return self.target or f"{self.shared_bytes:,} bytes of shared memory for a block"


@dataclass(frozen=True)
class Trial:
    """One case on one back end. The emulator gives counters, a GPU a timing.

    Of a case that was sampled, only the launches, blocks, threads and scratch bytes are counted.
    """

    case: Case
    objection: Objection | None = None
    counters: Counters | None = None
    timing: Timing | None = None
    on_gpu: bool = False
    skip: Skip | None = None
    mode: Mode = "full"  # of the emulator
    budget_used: float = 0.0


def first_skip(trials: Iterable[Trial], code: SkipCode) -> Skip | None:
    return next((trial.skip for trial in trials if trial.skip and trial.skip.code == code), None)


def _skipped(trials: Iterable[Trial], code: SkipCode) -> list[Case]:
    return [trial.case for trial in trials if trial.skip and trial.skip.code == code]


def objected(name: str, objection: Objection) -> Verdict:
    return Verdict(
        name, objection.status, objection.text, objection.line, objection.findings, code=objection.code
    )


def judge(problem: Problem, step: Pass, trials: Sequence[Trial], shown: Sequence[Metric] = ()) -> Verdict:
    """`shown` are the metrics to report beside the pass's own."""
    for trial in trials:
        if trial.objection:
            return objected(step.name, trial.objection)
    too_old = first_skip(trials, "card-too-old")
    small = [trial for trial in trials if trial.mode == "full" and not trial.on_gpu]
    slow = _skipped(small, "too-slow")
    left_out, at_real_sizes = _left_out(trials), _at_real_sizes(trials)
    unfinished = {trial.case.name for trial in trials if trial.skip and not trial.on_gpu}
    if any(case in slow for case in problem.cases_for("count")[:1]):
        unfinished.add("")  # as a criterion that names no case does
    readable = [criterion for criterion in step.criteria if (criterion.case or "") not in unfinished]
    counted = [(t.case, t.counters) for t in trials if t.counters and t.case.use == "count"]
    sampled = [(t.case, t.counters) for t in trials if t.counters and t.mode == "sample"]
    trials = [t for t in trials if t.mode == "full" and not t.skip and not (too_old and t.on_gpu)]

    def check(criterion: Criterion) -> Check:
        case, counters = next(pair for pair in counted + sampled if criterion.case in (None, pair[0].name))
        return _check(criterion, counters, problem.elements_in(case))

    checks = tuple(check(criterion) for criterion in readable if criterion.is_required)
    advisories = tuple(check(criterion) for criterion in readable if not criterion.is_required)
    unused = [k for k in step.uses if not all(EXECUTED[k](t.counters) for t in trials if t.counters)]
    is_shown = all(result.met for result in checks) and not unused
    lacks_counts = len(checks) < sum(criterion.is_required for criterion in step.criteria)
    if 2 * len(slow) > len(small) or (is_shown and lacks_counts):
        right = f"It is right in {len(small) - len(slow)} of {len(small)} cases, which is too little to judge it by."
        return Verdict(step.name, "not-judged", right + left_out)
    reported = (*checks, *(advisory for advisory in advisories if is_shown and not advisory.met))
    shown = (*shown, *filter(None, [step.predict]))
    metrics = {
        metric.label: float(metric.of(counters, problem.elements_in(case)))
        for case, counters in counted[:1]
        for metric in shown
    }
    on_gpu = sum(trial.on_gpu for trial in trials)
    emulated = len(trials) - on_gpu
    message = f"Right, with no findings, in {emulated} case{'s' * (emulated != 1)} on the emulator"
    message += f" and {on_gpu} on the GPU." if on_gpu else "."
    message += at_real_sizes + left_out
    if unused:
        message += f" But it runs no {' and no '.join(unused)}, which this pass is to use."
    if counted and (metrics or checks):
        message += f" Counts are from the case {counted[0][0]}."
    if too_old:
        message += f" It needs {too_old.lack}, which this {too_old.card} lacks, so only the emulator ran it."
    return Verdict(
        step.name,
        "passed" if is_shown else "not-shown",
        message,
        checks=checks,
        metrics=metrics | {result.label: result.value for result in reported},
        advisories=advisories,
        counters=counted[0][1] if counted else None,
        timings={trial.case.name: trial.timing for trial in trials if trial.timing},
    )


def _check(criterion: Criterion, counters: Counters, elements: int) -> Check:
    value = float(criterion.metric.of(counters, elements))
    label = criterion.metric.label + (f" ({criterion.case})" if criterion.case else "")
    found = Check(label, value, criterion.relation, float(criterion.bound), criterion.is_met_by(value), "")
    return found if found.met else replace(found, **vars(explain(criterion, counters, elements)))


def _names(cases: Sequence[Case]) -> str:
    return ", ".join(f"“{case.name}”" for case in cases)


def _at_real_sizes(trials: Sequence[Trial]) -> str:
    leads = {"results": "Its results are right in", "sample": "A sample of its blocks shows no fault in"}
    tried = {lead: [t.case for t in trials if t.mode == mode and not t.skip] for mode, lead in leads.items()}
    return "".join(f" {lead} {_names(cases)}." for lead, cases in tried.items() if cases)


def _left_out(trials: Sequence[Trial]) -> str:
    """What the emulator could not run of this answer, and why."""
    text = ""
    if slow := first_skip(trials, "too-slow"):
        names = _names(_skipped(trials, "too-slow"))
        text += f" Not run to the end, as too slow for the emulator: {names}. {slow.why}"
    if large := _skipped(trials, "too-large"):
        text += f" Not run, with too many steps or too much scratch memory for the emulator: {_names(large)}."
    return text
