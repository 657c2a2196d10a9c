"""`Lab`'s methods for a structural redesign: the pressure picture and the handoff."""

from dataclasses import replace
from functools import cached_property

from kernellab.core.errors import UsageError
from kernellab.judge.answers import Traced
from kernellab.methods.pressure.handoff import PARTS, handoff_of, save
from kernellab.methods.pressure.lab import counted_pressure, job_for, with_recording
from kernellab.methods.pressure.measured import measure_on_card
from kernellab.methods.pressure.picture import Pressure
from kernellab.notebook.sitting import Sitting
from kernellab.views import verdicts as tables
from kernellab.views.display import show_figure, show_panel
from kernellab.views.verdicts import Panel


class PressureMethods(Sitting):
    def pressure(self, name: str, mismatches: bool = True) -> None:
        """What each launch of an answer moves, computes and takes; and the mismatches that this supports."""
        self._definition.find_pass(name)
        if (picture := self._pressure_of(name)) is None:
            show_panel(Panel(f"The pressure picture of `{name}` appears once its results are right."))
            return
        show_figure(picture.figure, f"Picture: the pressure of `{name}`, by launch.")
        for panel in picture.panels()[: 2 if mismatches else 1]:
            show_panel(panel)

    def handoff(self) -> None:
        """Show the handoff, from the first pass to your last good one, and save it as HTML and Markdown."""
        if not self._definition.ladder or not set(PARTS) <= set(self._definition.questions):
            raise UsageError(f"{self._lab.id} has no handoff: its questions must include {', '.join(PARTS)}.")
        first, *later = self._definition.ladder
        if (before := self._pressure_of(first.name)) is None:
            show_panel(Panel(f"The handoff appears once you have run `{first.name}`."))
            return
        earned = [
            s for s in later if s.is_marked and tables.verdict_of(self._results, s.name).status == "passed"
        ]
        after = self._pressure_of(earned[-1].name) if earned else None
        checked = tables.verdict_of(self._results, (after or before).name).message
        tolerance = Panel(
            "As checked", lead=(f"{checked} The tolerance: {self._definition.problem.spec.tolerance}.",)
        )
        words = {name: self._results.written.get(name, "") for name in PARTS}
        handoff = handoff_of(self._definition.title, before, after, words, {"numerics": (tolerance,)})
        folder = self._documents()
        save(handoff, folder, self._lab.course)
        for index, section in enumerate(handoff.sections, 1):
            lead = () if section.words is None else (section.words or "Not written yet.",)
            show_panel(Panel(f"{index}. {section.heading}", lead=lead))
            for panel in section.panels:
                show_panel(panel)
        where = "beside the report" if folder.is_absolute() else f"in `{folder}`"
        show_panel(
            replace(handoff.status, notes=(f"Saved with its pictures, {where}: handoff.html, handoff.md",))
        )

    @cached_property
    def _pressures(self) -> dict[str, tuple[Traced, Pressure]]:
        """Each with the answer that it is of: a profile takes seconds."""
        return {}

    def _pressure_of(self, name: str) -> Pressure | None:
        if not tables.verdict_of(self._results, name).is_correct:
            return None
        traced = self._traced[name]
        if name not in self._pressures or self._pressures[name][0] is not traced:
            self._pressures[name] = traced, self._take_pressure(name)
        return self._pressures[name][1]

    def _take_pressure(self, name: str) -> Pressure:
        problem, seed = self._definition.problem_of(self._definition.find_pass(name)), self._results.seed
        picture = counted_pressure(problem, name, self._traced[name].plans, seed)
        # An answer that has no time is one that this card is too old for.
        if self._gpu is None or not self._results.verdicts[name].timings:
            return with_recording(self._lab, picture)
        with self._hosts[name].restored():
            job = job_for(problem, self._hosts[name].host, self._gpu.card, seed)
        return replace(picture, card=measure_on_card([job], self._gpu.card)[0]) if job else picture
