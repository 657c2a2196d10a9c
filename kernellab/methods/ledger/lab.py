"""What an open lab knows of each pass for tuning: its sweeps, its timeline, and the ledger entry that they make."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from kernellab.course import Pass, Problem
from kernellab.course.definition import known
from kernellab.course.loading import CourseLab
from kernellab.gpu.ceilings import measure_ceilings
from kernellab.gpu.probe import NoGpu
from kernellab.judge.on_gpu import GpuBench
from kernellab.judge.results import Results
from kernellab.judge.speed import SpeedReport, speed_report
from kernellab.judge.verdict import STATUS_TEXT
from kernellab.methods.ledger import Entry, Parity, Time, make_entry, time_of
from kernellab.methods.ledger.tuning_report import Evidence
from kernellab.methods.sweep import Size, SizeSweep, sweep_on
from kernellab.methods.timeline import Timeline
from kernellab.methods.timeline import lab as lab_timelines
from kernellab.tracing.snapshot import HostSnapshot
from kernellab.views.verdicts import progress_panel, verdict_of


@dataclass
class Gathered:
    """What is known of one version of an answer. It is forgotten when the answer's cell is run again."""

    kept: HostSnapshot
    sweep: SizeSweep | None = None
    timeline: Timeline | None = None
    fault: str | None = None  # in the timed case


@dataclass(frozen=True)
class Logged:
    """The learner's part of a ledger entry. The evidence is looked up whenever the entry is needed."""

    hypothesis: Any = None
    prediction: Any = None
    keep: Any = None
    reason: Any = None
    before: str | None = None


class PathEvidence:
    def __init__(
        self, lab: CourseLab, results: Results, answers: Mapping[str, HostSnapshot], gpu: GpuBench | None
    ) -> None:
        self._lab, self._results, self._answers, self._gpu = lab, results, answers, gpu
        self._definition = lab.definition
        self._gathered: dict[str, Gathered] = {}
        self.ideas: dict[str, HostSnapshot] = {}  # host functions that are no pass's answer
        self.logged: dict[str, Logged] = {}

    @cached_property
    def recording(self) -> lab_timelines.Recording:
        return lab_timelines.read_recorded(self._lab)

    def known(self, name: str) -> str:
        names = (*(step.name for step in self._definition.passes), *self.ideas, *self.recording.timelines)
        return known(name, dict.fromkeys(names), "pass or swept idea")

    def pass_named(self, name: str) -> Pass | None:
        return next((step for step in self._definition.passes if step.name == name), None)

    def gathered(self, name: str) -> Gathered | None:
        """None if no code has been given for it."""
        kept = self._answers.get(name) or self.ideas.get(name)
        if kept and (name not in self._gathered or self._gathered[name].kept is not kept):
            self._gathered[name] = Gathered(kept)
        return self._gathered.get(name)

    def sweep(self, name: str, sizes: Iterable[Size], cpu: Callable[..., Any] | None) -> SizeSweep | None:
        """Sweeps of the same code add up, so that leaving a size out does not undo its failure."""
        if (gathered := self.gathered(name)) is None:
            return None
        card = self._gpu.card if self._gpu else NoGpu("no GPU is in use", "")
        with gathered.kept.restored():
            found = sweep_on(
                card, name, self._problem(name), gathered.kept.host, sizes, cpu, self._results.seed
            )
        rows = {row.size: row for row in (*(gathered.sweep.rows if gathered.sweep else ()), *found.rows)}
        gathered.sweep = replace(found, rows=tuple(rows.values()))
        return found

    def parity(self, name: str) -> Parity:
        """By its sweeps, and for a pass also by the lab's own cases."""
        gathered, verdict = self.gathered(name), verdict_of(self._results, name)
        if gathered and gathered.fault:
            return Parity("failed", f"fails in the timed case ({gathered.fault})")
        sweep = gathered.sweep if gathered else None
        if self.pass_named(name) and not verdict.is_correct and not (sweep and sweep.outcome == "failed"):
            has_run = verdict.status not in ("not-attempted", "not-judged")
            return Parity(
                "failed" if has_run else "unchecked", f"has the verdict “{STATUS_TEXT[verdict.status]}”"
            )
        return Parity(sweep.outcome, sweep.summary) if sweep else Parity()

    def timeline(self, name: str) -> Timeline | None:
        """Without a GPU, the model solution's. With one, only code that is known to be right is timed."""
        if self._gpu is None:
            return self.recording.timelines.get(name)
        gathered, outcome = self.gathered(name), self.parity(name).outcome
        if gathered is None or outcome == "failed":
            return None
        is_correct = verdict_of(self._results, name).is_correct
        if gathered.timeline is None and (is_correct or outcome == "passed"):
            problem, host = self._problem(name), gathered.kept.host
            with gathered.kept.restored():
                if not is_correct:  # a verdict would have covered the timed case
                    gathered.fault = lab_timelines.fault_in_the_timed_case(self._gpu, problem, host)
                if not gathered.fault:
                    gathered.timeline = lab_timelines.measure_timeline(self._gpu, problem, name, host)
        return gathered.timeline

    def entry(self, name: str, logged: Logged) -> Entry:
        is_timed = self.parity(name).outcome == "passed"
        times = self._times(logged.before, name) if logged.before and is_timed else (None, None)
        parity = self.parity(name)  # timing it may have shown a fault
        return make_entry(
            name, logged.hypothesis, logged.prediction, parity, *times, logged.keep, logged.reason
        )

    def entries(self) -> list[Entry]:
        return [self.entry(name, logged) for name, logged in self.logged.items()]

    def last_good_pass(self) -> str:
        """The last that is correct and that the learner has not rejected; failing that, the first."""
        names = [step.name for step in self._definition.ladder]
        good = [
            name
            for name in names
            if verdict_of(self._results, name).is_correct
            and self.logged.get(name, Logged()).keep is not False
        ]
        return (good or names[:1])[-1]

    def for_the_report(self) -> Evidence:
        baseline, last = self._definition.ladder[0].name, self.last_good_pass()
        result = self.entry(last, Logged(before=baseline)) if last != baseline else None
        is_claimed = result is not None and result.speed_up is not None
        gathered, speeds = self.gathered(last), self._speeds() if is_claimed else None
        doubts = []
        if self.parity(baseline).outcome == "failed":
            doubts.append(f"`{baseline}` is no baseline: it {self.parity(baseline).summary}.")
        if speeds and (stale := [name for name in (baseline, last) if name in speeds.stale]):
            doubts.append(f"The model solutions have changed since they were timed: {', '.join(stale)}.")
        return Evidence(
            baseline,
            result,
            progress_panel(self._definition, self._results),
            gathered.sweep if gathered else None,
            self._timelines(baseline, last) if is_claimed else None,
            self.entries(),
            self._results.written,
            _against_the_target(speeds, last) if speeds else "",
            doubts,
        )

    def _problem(self, name: str) -> Problem:
        step = self.pass_named(name)
        return self._definition.problem_of(step) if step else self._definition.problem

    def _speeds(self) -> SpeedReport | None:
        if self._gpu and not self._results.ceilings:  # without them, the speeds would be the recorded one
            self._results.ceilings = measure_ceilings()
        return speed_report(self._lab, self._results)

    def _timelines(self, before: str, after: str) -> tuple[Timeline, Timeline] | None:
        if not all(self._problem(name).cases_for("time") for name in (before, after)):
            return None
        old, new = self.timeline(before), self.timeline(after)
        return (old, new) if old and new and time_of(old).origin == time_of(new).origin else None

    def _times(self, before: str, after: str) -> tuple[Time | None, Time | None]:
        """Both from the table of passes; or else, as for an idea, both from timelines."""
        if self.parity(before).outcome == "failed":
            return None, None
        speeds, problem = self._speeds(), self._definition.problem
        whose = "" if self._gpu else "the model solutions' "
        if speeds and before in speeds.passes and after in speeds.passes:
            old, new = speeds.passes[before], speeds.passes[after]
            old_ms, new_ms = (old.wall, new.wall) if old.wall and new.wall else (old.p50, new.p50)
            clock = "wall time" if problem.is_end_to_end or (old.wall and new.wall) else "time on the card"
            time = Time(
                old_ms,
                lab_timelines.cache_of(problem),
                speeds.gpu,
                "measured" if speeds.measured else "recorded",
                f"{whose}{clock} in the case {speeds.case}",
            )
            return time, replace(time, ms=new_ms)
        if timelines := self._timelines(before, after):
            first, second = (replace(time, of=whose + time.of) for time in map(time_of, timelines))
            return first, second
        return None, None


def _against_the_target(speeds: SpeedReport, name: str) -> str:
    if (target := speeds.target) is None:
        return ""
    if (ratio := speeds.ratio(speeds.passes.get(name))) is None:
        return f"The target is not checked: {target.of} has not been timed. `lab.roofline()` times it."
    outcome = "is met" if ratio >= target.ratio else "is not met"
    return f"That is {ratio:.3f} × the speed of {target.of}: the target of {target.ratio:.2f} {outcome}."
