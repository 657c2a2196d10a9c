"""`Lab`'s methods for tuning a whole path: the size sweep, the timeline, the ledger and the tuning report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from kernellab.core.errors import UsageError
from kernellab.methods.ledger import Entry, Ledger, ledger_panel, warning_of, words
from kernellab.methods.ledger.lab import Logged, PathEvidence
from kernellab.methods.ledger.tuning_report import missing_from, sections_of, write_tuning_report
from kernellab.methods.sweep import Size
from kernellab.methods.timeline import Timeline
from kernellab.methods.timeline.lab import is_stale
from kernellab.notebook.sitting import Sitting
from kernellab.tracing.snapshot import HostSnapshot
from kernellab.views.display import show_figure, show_panel
from kernellab.views.verdicts import Panel

LEDGER_FILE = "ledger.yaml"


class WholePathMethods(Sitting):
    def sweep(
        self,
        name: str,
        sizes: Iterable[Size],
        host: Callable[..., object] | None = None,
        cpu: Callable[..., Any] | None = None,
    ) -> None:
        """Compare an answer with the reference at each size. With `host`, `name` is an idea of your own."""
        path = self._path_evidence
        if host is not None:
            if not name or name != words(name, "name") or path.pass_named(name):
                raise UsageError(f"With host=, give the idea a name that no pass has, not {name!r}.")
            path.ideas[name] = HostSnapshot(host)
        if (found := path.sweep(path.known(name), sizes, cpu)) is None:
            show_panel(Panel(f"The size sweep of `{name}` appears once you have run its answer."))
            return
        show_panel(found.panels()[0])
        if found.passed and (parity := path.parity(name)).outcome == "failed":
            show_panel(
                Panel(
                    f"No speed-up is claimed for `{name}` all the same: it {parity.summary}.", "wrong-result"
                )
            )
        self._enter_in_ledger(path.entries())

    def timeline(self, name: str, zoom_ms: float | None = None) -> None:
        """Every stage of a pass on one clock. `zoom_ms` draws the first milliseconds again, enlarged."""
        path = self._path_evidence
        if (timeline := path.timeline(path.known(name))) is None:
            why = (
                "appears once its results are right"
                if self._gpu
                else "needs a GPU: the course has no recording of it"
            )
            show_panel(Panel(f"The timeline of `{name}` {why}."))
            return
        _show_timeline(timeline, zoom_ms)
        (panel,) = timeline.panels()
        if timeline.recorded:
            whose = "No GPU is in use, so this is not a run of your code: it is the model solution's."
            changed = (
                " The model solution has changed since." if is_stale(self._lab, path.recording, name) else ""
            )
            panel = replace(panel, lead=(f"{whose} {timeline.provenance}{changed}",))
        show_panel(panel)

    def log(
        self,
        name: str,
        hypothesis: Any,
        prediction: Any = "",
        keep: Any = None,
        reason: Any = "",
        before: str | None = None,
    ) -> None:
        """Enter a pass or an idea in the ledger. The words are yours; the parity and the times are the lab's."""
        path = self._path_evidence
        step = path.pass_named(path.known(name))
        if before is not None:
            if path.known(before) == name:
                raise UsageError(f"`{name}` cannot be compared with itself: `before` names another pass.")
        elif step:
            before = earlier.name if (earlier := self._definition.before(step)) else None
        else:
            before = path.logged[name].before if name in path.logged else path.last_good_pass()
        logged = Logged(hypothesis, prediction, keep, reason, before)
        entry = path.entry(name, logged)
        warnings = (
            self._enter_in_ledger([entry])
            if entry.hypothesis
            else ["Write a hypothesis, and this is entered."]
        )
        path.logged[name] = logged
        show_panel(
            ledger_panel(f"Ledger: `{name}`" + (f", against `{before}`" if before else ""), [entry], warnings)
        )

    def tried(self, hypothesis: Any) -> None:
        """Look in the ledger for a rejected experiment that reads like this one."""
        if not words(hypothesis, "hypothesis"):
            show_panel(Panel("Write a hypothesis, and the ledger is searched for it."))
        elif rejected := self._ledger_file().tried(hypothesis):
            show_panel(Panel("The ledger knows this idea", "not-shown", tuple(map(warning_of, rejected))))
        else:
            show_panel(Panel("The ledger has no rejected experiment in words like these."))

    def ledger(self, everything: bool = False) -> None:
        """The experiments of this run of the notebook; or `everything` in the ledger's file."""
        entries = self._path_evidence.entries()
        self._enter_in_ledger(entries)
        show_panel(self._ledger_file().panels()[0] if everything else ledger_panel("The ledger", entries))

    def tuning_report(self) -> None:
        """Show the report, and leave it among the lab's documents as tuning_report.html and .md."""
        evidence = self._path_evidence.for_the_report()
        self._enter_in_ledger(evidence.entries)
        sections = sections_of(self._lab, evidence)
        missing = missing_from(evidence, sections)
        entered = {entry.name for entry in evidence.entries if entry.hypothesis}
        others = [entry for entry in self._ledger_file().entries if entry.name not in entered]
        write_tuning_report(self._lab, sections, missing, others, self._documents())
        for index, section in enumerate(sections, 1):
            lead = (section.words or "Not written yet.",) if section.asks else ()
            show_panel(Panel(f"{index}. {section.title}", lead=lead))
            for panel in section.panels:
                show_panel(panel)
            for _, timeline in section.pictures:
                _show_timeline(timeline)
        where = f"`reports/{self._lab.id}/` beside the notebook, or in the output folder of `kernellab run`"
        show_panel(replace(missing, notes=(f"The report is `tuning_report.html`, in {where}.",)))

    @cached_property
    def _path_evidence(self) -> PathEvidence:
        return PathEvidence(self._lab, self._results, self._hosts, self._gpu)

    def _ledger_file(self) -> Ledger:
        return Ledger(self._documents() / LEDGER_FILE)

    def _enter_in_ledger(self, entries: Iterable[Entry]) -> list[str]:
        """Called whenever the evidence may have changed: a sweep that fails later takes back a claim."""
        ledger = self._ledger_file()
        return [warning for entry in entries if entry.hypothesis for warning in ledger.enter(entry)]


def _show_timeline(timeline: Timeline, zoom_ms: float | None = None) -> None:
    show_figure(partial(timeline.figure, zoom_ms=zoom_ms), f"Picture: the timeline of `{timeline.name}`.")
