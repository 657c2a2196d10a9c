"""A lab's experiments: each pass's or idea's sweeps and timeline, and the ledger entry that they make."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from kernellab.core.errors import UsageError
from kernellab.course import Pass
from kernellab.course.definition import known
from kernellab.judge.lab_state import LabState
from kernellab.judge.session import Session
from kernellab.judge.verdict import status_text
from kernellab.methods.ledger import (
    Entry,
    Ledger,
    Parity,
    Time,
    ledger_panel,
    make_entry,
    time_of,
    warning_of,
    words,
)
from kernellab.methods.sweep import Size, SizeSweep, sweep_on
from kernellab.methods.timeline import Timeline
from kernellab.methods.timeline.lab import cache_of, measure_timeline, recorded_timelines
from kernellab.tracing.snapshot import HostSnapshot
from kernellab.views.document import Panel
from kernellab.views.text import number
from kernellab.views.verdicts import verdict_of

LEDGER_FILE = "ledger.yaml"


@dataclass
class Measurements:
    """What is known of one version of an answer. It is forgotten when the answer's cell is run again."""

    host: HostSnapshot | None  # None for an answer from before a restart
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


class Experiments:
    def __init__(self, state: LabState) -> None:
        self._state, self._definition, self._results = state, state.definition, state.results
        self._measurements: dict[str, Measurements] = {}
        self._ideas: dict[str, HostSnapshot] = {}  # host functions that are no pass's answer
        self._logged: dict[str, Logged] = {}

    def sweep(
        self,
        name: str,
        sizes: Iterable[Size],
        host: Callable[..., object] | None,
        cpu: Callable[..., Any] | None,
    ) -> list[Panel]:
        """Sweeps of the same code add up, so that leaving a size out does not undo its failure."""
        if host is not None:
            if not name or name != words(name, "name") or self._pass(name):
                raise UsageError(f"With host=, give the idea a name that no pass has, not {name!r}.")
            self._ideas[name] = HostSnapshot(host)
        if (measured := self.measurements(self._known(name))) is None or measured.host is None:
            return [Panel(f"The size sweep of `{name}` appears once you have run its answer.")]
        found = sweep_on(self._session(name), name, measured.host, sizes, cpu)
        rows = {row.size: row for row in (*(measured.sweep.rows if measured.sweep else ()), *found.rows)}
        measured.sweep, panels = replace(found, rows=tuple(rows.values())), [*found.panels()]
        self._state.remember(name, measured.sweep)
        if found.passed and (parity := self.parity(name)).outcome == "failed":
            heading = f"No speed-up is claimed for `{name}` all the same: it {parity.summary}."
            panels.append(Panel(heading, "wrong-result"))
        self.entries()
        return panels

    def log(
        self, name: str, hypothesis: Any, prediction: Any, keep: Any, reason: Any, before: str | None
    ) -> Panel:
        step = self._pass(self._known(name))
        if before is not None:
            if self._known(before) == name:
                raise UsageError(f"`{name}` cannot be compared with itself: `before` names another pass.")
        elif step:
            before = earlier.name if (earlier := self._definition.before(step)) else None
        else:
            before = self._logged[name].before if name in self._logged else self.last_good_pass()
        logged = Logged(hypothesis, prediction, keep, reason, before)
        entry = self._logged_entry(name, logged)
        warnings = (
            self.ledger.enter(entry) if entry.hypothesis else ["Write a hypothesis, and this is entered."]
        )
        self._logged[name] = logged
        heading = f"Ledger: `{name}`" + (f", against `{before}`" if before else "")
        panel = ledger_panel(heading, [entry], warnings)
        return replace(panel, notes=(*panel.notes, *self.model_times(before, name)))

    def tried(self, hypothesis: Any) -> Panel:
        if not (asked := words(hypothesis, "hypothesis")):
            return Panel("Write a hypothesis, and the ledger is searched for it.")
        if rejected := self.ledger.tried(hypothesis):
            return Panel("The ledger knows this idea", "not-shown", tuple(map(warning_of, rejected)))
        if named := [entry for entry in self.ledger.entries if entry.name.casefold() == asked.casefold()]:
            return ledger_panel("The ledger has an experiment of this name, and it was not rejected", named)
        return Panel("The ledger has no rejected experiment in words like these.")

    def ledger_panel(self, everything: bool) -> Panel:
        entries = self.entries()
        return self.ledger.panels()[0] if everything else ledger_panel("The ledger", entries)

    @property
    def ledger(self) -> Ledger:
        return Ledger(self._state.documents / LEDGER_FILE)

    def entries(self) -> list[Entry]:
        """As the evidence now stands, and so in the file too: a sweep that fails later takes back a claim."""
        earlier = self._earlier()
        now = {name: self._logged_entry(name, logged) for name, logged in self._logged.items()}
        now = {name: entry for name, entry in now.items() if entry.hypothesis or name not in earlier}
        for name in (earlier.keys() - now.keys()) & {*self._state.answers, *self._ideas}:
            if (parity := self.parity(name)).outcome == "failed":
                now[name] = replace(earlier[name], parity=parity, decision="rejected")
        for entry in now.values():
            if entry.hypothesis:
                self.ledger.enter(entry)
        return list((earlier | now).values())

    def _earlier(self) -> dict[str, Entry]:
        """What the file holds, which is all that a restarted notebook knows of its entries."""
        return {} if self._state.is_whole_run else {entry.name: entry for entry in self.ledger.entries}

    def _from_before_a_restart(self, name: str) -> Entry | None:
        """The file's entry, if that is all that is known of the code: an idea's, or what the first release kept."""
        is_given = name in self._ideas or self._state.details.get(name)
        is_changed = self._pass(name) and not verdict_of(self._results, name).is_correct
        return None if is_given or is_changed else self._earlier().get(name)

    def _logged_entry(self, name: str, logged: Logged) -> Entry:
        """New words on an old experiment leave its evidence as it was."""
        entry, old = self.entry(name, logged), self._from_before_a_restart(name)
        return entry if entry.after or old is None else replace(entry, before=old.before, after=old.after)

    def measurements(self, name: str) -> Measurements | None:
        """None if no code has been given for it."""
        host = attempt.host if (attempt := self._state.answers.get(name)) else self._ideas.get(name)
        if host and (name not in self._measurements or self._measurements[name].host is not host):
            self._measurements[name] = Measurements(host)
        elif not host and name not in self._results.verdicts:
            return None
        elif name not in self._measurements:
            recall = self._state.recall
            self._measurements[name] = Measurements(None, recall(name, SizeSweep), recall(name, Timeline))
        return self._measurements[name]

    def parity(self, name: str) -> Parity:
        """By its sweeps, and for a pass also by the lab's own cases."""
        measured, verdict = self.measurements(name), verdict_of(self._results, name)
        if measured and measured.fault:
            return Parity("failed", f"fails in the timed case ({measured.fault})")
        sweep = measured.sweep if measured else None
        if self._pass(name) and not verdict.is_correct and not (sweep and sweep.outcome == "failed"):
            has_run = verdict.status not in ("not-attempted", "not-judged")
            return Parity("failed" if has_run else "unchecked", f"has the verdict “{status_text(verdict)}”")
        if sweep:
            return Parity(sweep.outcome, sweep.summary)
        return old.parity if (old := self._from_before_a_restart(name)) else Parity()

    def timeline(self, name: str) -> Timeline | None:
        """Without a GPU, the model solution's. With one, only code that is known to be right is timed."""
        session = self._session(self._known(name))
        if session.card is None:
            return self._recorded.get(name)
        measured, outcome = self.measurements(name), self.parity(name).outcome
        if measured is None or outcome == "failed":
            return None
        is_correct = verdict_of(self._results, name).is_correct
        if measured.timeline is None and measured.host and (is_correct or outcome == "passed"):
            # A time counts only if its run gives the right result. A verdict has covered that.
            for case in () if is_correct else session.problem.cases_for("time")[:1]:
                if objection := session.time(measured.host, case).objection:
                    measured.fault = status_text(objection)
                    return None
            measured.timeline = measure_timeline(session, name, measured.host)
            self._state.remember(name, measured.timeline)
        return measured.timeline

    def entry(self, name: str, logged: Logged) -> Entry:
        is_timed = self.parity(name).outcome == "passed"
        times = self._times(logged.before, name) if logged.before and is_timed else (None, None)
        parity = self.parity(name)  # timing it may have shown a fault
        return make_entry(
            name, logged.hypothesis, logged.prediction, parity, *times, logged.keep, logged.reason
        )

    def last_good_pass(self) -> str:
        """The last that is correct and that the learner has not rejected; failing that, the first."""
        names = self._state.ladder
        unwanted = {
            name: entry.decision == "rejected" and entry.parity.outcome != "failed"
            for name, entry in self._earlier().items()
        } | {name: logged.keep is False for name, logged in self._logged.items()}
        good = [
            name for name in names if verdict_of(self._results, name).is_correct and not unwanted.get(name)
        ]
        return (good or names[:1])[-1]

    @cached_property
    def _recorded(self) -> dict[str, Timeline]:
        return recorded_timelines(self._state.lab)

    def _known(self, name: str) -> str:
        names = (
            *(step.name for step in self._definition.passes),
            *self._ideas,
            *self._recorded,
            *self._earlier(),
        )
        return known(name, dict.fromkeys(names), "pass or swept idea")

    def _pass(self, name: str) -> Pass | None:
        return next((step for step in self._definition.passes if step.name == name), None)

    def _session(self, name: str) -> Session:
        return self._state.session_for(name) if self._pass(name) else self._state.session

    def timelines(self, before: str, after: str) -> tuple[Timeline, Timeline] | None:
        if not all(self._session(name).problem.cases_for("time") for name in (before, after)):
            return None
        old, new = self.timeline(before), self.timeline(after)
        return (old, new) if old and new and time_of(old).origin == time_of(new).origin else None

    def _times(self, before: str, after: str) -> tuple[Time | None, Time | None]:
        """Both from the table of passes; or else, as for an idea, both from timelines. Only the learner's own."""
        if self._state.session.card is None or self.parity(before).outcome == "failed":
            return None, None
        speeds, problem = self._state.speeds(), self._definition.problem
        if speeds and before in speeds.passes and after in speeds.passes:
            old, new = speeds.passes[before], speeds.passes[after]
            old_ms, new_ms = (old.wall, new.wall) if old.wall and new.wall else (old.p50, new.p50)
            clock = "wall time" if problem.is_end_to_end or (old.wall and new.wall) else "time on the card"
            time = Time(old_ms, cache_of(problem), speeds.gpu, of=f"{clock} in the case {speeds.case}")
            return time, replace(time, ms=new_ms)
        if timelines := self.timelines(before, after):
            return time_of(timelines[0]), time_of(timelines[1])
        return None, None

    def model_times(self, before: str | None, after: str) -> tuple[str, ...]:
        """What a learner with no GPU can go by. It is shown beside an entry, and is no part of it."""
        speeds = None if self._state.session.card else self._state.speeds()
        if not (speeds and before and {before, after} <= set(speeds.passes)):
            return ()
        old, new = (number(speeds.passes[name].p50) for name in (before, after))
        return (
            f"No GPU has timed your code. For comparison, the model solutions of `{before}` and `{after}` "
            f"took {old} ms and {new} ms, as recorded on an {speeds.gpu}.",
        )
