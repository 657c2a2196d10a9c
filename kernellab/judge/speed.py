"""Where the passes stand against the library and the target, and where those times come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kernellab.core.card import Ceilings
from kernellab.core.evidence import Timing
from kernellab.course import Case, Target
from kernellab.course.loading import CourseLab
from kernellab.course.record import COPY, Record
from kernellab.course.recordings import record_for, stale_times
from kernellab.judge.results import Results


@dataclass(frozen=True)
class SpeedReport:
    measured: bool  # the learner's own kernels, on this machine; if not, the model solutions as recorded
    gpu: str
    ceilings: Ceilings
    case: Case
    target: Target | None
    passes: Mapping[str, Timing]
    peers: Mapping[str, Timing | None]
    stale: tuple[str, ...] = ()
    peer_failures: Mapping[str, str] = field(default_factory=dict)  # why each that raised has no time

    @property
    def best(self) -> str | None:
        return fastest(self.passes)

    def ratio(self, timing: Timing | None) -> float | None:
        return speed_ratio(self.peers.get(self.target.of) if self.target else None, timing)

    @property
    def compared_with(self) -> str | None:
        """The yardstick. Where that is not installed: the fastest library that is, or else the copy."""
        if self.target is None:
            return None
        timed = {name: timing for name, timing in self.peers.items() if timing}
        if self.target.of in timed or not timed:
            return self.target.of
        return fastest({name: timing for name, timing in timed.items() if name != COPY}) or COPY

    @property
    def provenance(self) -> str:
        if self.measured:
            return f"Times are of your kernels, measured on this {self.gpu}, in the case {self.case}."
        if not self.passes:
            return f"No GPU is in use, and this lab has no recorded times. The ceilings are an {self.gpu}'s."
        changed = f" Changed since then: {', '.join(self.stale)}." if self.stale else ""
        return (
            f"No GPU is in use, so the times are not of your kernels: they are the model solutions', "
            f"recorded on an {self.gpu}, in the case {self.case}.{changed}"
        )

    @property
    def conclusion(self) -> str:
        if self.target is None or self.best is None:
            return ""
        ratio = self.ratio(self.passes[self.best])
        if ratio is None:
            other = self.compared_with
            lack = "does not run here" if self.target.of in self.peer_failures else "is not installed"
            instead = "" if other == self.target.of else f", so the ratios are to {other}"
            return (
                f"The target cannot be checked: {self.target.of} {lack}{instead}. "
                "`kernellab doctor` says more."
            )
        speed = f"best pass, `{self.best}`, runs at {ratio:.3f} × the speed of {self.target.of}."
        if not self.measured:
            return f"The model solutions' {speed} The target is {self.target.ratio:.2f}."
        outcome = "is met: stop here" if ratio >= self.target.ratio else "is not met"
        return f"Your {speed} The target of {self.target.ratio:.2f} {outcome}."


def fastest(passes: Mapping[str, Timing]) -> str | None:
    return min(passes, key=lambda name: passes[name].p50, default=None)


def speed_ratio(yardstick: Timing | None, timing: Timing | None) -> float | None:
    return yardstick.p50 / timing.p50 if yardstick and timing else None


def speed_report(lab: CourseLab, results: Results) -> SpeedReport | None:
    """None if the lab is not timed, or no card's ceilings are known."""
    problem = lab.definition.problem
    if not (timed := problem.cases_for("time")):
        return None
    case, target = timed[0], problem.spec.target
    if results.ceilings:
        verdicts = filter(None, (results.verdicts.get(step.name) for step in lab.definition.ladder))
        times = {verdict.name: verdict.timings[case.name] for verdict in verdicts if verdict.timings}
        return SpeedReport(
            True,
            results.device,
            results.ceilings,
            case,
            target,
            times,
            results.peers,
            (),
            results.peer_failures,
        )
    record = record_for(lab)
    if record is None:
        return None
    if lab.id not in record.labs:
        return SpeedReport(False, record.gpu, record.ceilings, case, target, {}, {})
    return replace(recorded_speeds(lab, record), stale=tuple(stale_times(lab, record)))


def recorded_speeds(lab: CourseLab, record: Record) -> SpeedReport:
    """The model solutions', from a record that has this lab."""
    problem, own = lab.definition.problem, record.labs[lab.id]
    case, ceilings = problem.cases_for("time")[0], own.ceilings or record.ceilings
    return SpeedReport(False, record.gpu, ceilings, case, problem.spec.target, own.passes, own.peers)
