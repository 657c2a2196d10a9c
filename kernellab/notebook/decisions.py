"""The `Lab` methods for answers that are data, and for the audits that are made of them."""

from dataclasses import replace

from kernellab.core.errors import KernellabError, UsageError
from kernellab.core.storage import write_atomically
from kernellab.course.definition import known
from kernellab.judge.decisions import given_values, is_open, judge_decision, option_named
from kernellab.methods.ownership import decision_record as audits
from kernellab.methods.ownership.exercises import AuditExercise, RatesExercise
from kernellab.notebook.sitting import Sitting
from kernellab.views.display import show_panel
from kernellab.views.verdicts import Panel, quiz_panel, verdict_panel


class DecisionsMethods(Sitting):
    def decide(self, name: str, /, **answers: object) -> None:
        """Hand in a decision, with a keyword for each part. It is judged at once, and its verdict is kept."""
        decision = self._definition.find_decision(name)
        given = given_values(decision, answers)
        self._results.verdicts[name] = verdict = judge_decision(decision, given)
        self._results.decisions[name] = given
        self._save()
        show_panel(verdict_panel(self._definition, decision, verdict, self._results))

    def quiz(self, name: str, answer: object) -> None:
        """Answer an unscored question. Nothing is kept."""
        question = self._definition.find_quiz_question(name)
        chosen = None if is_open(answer) else option_named(answer, tuple(question.replies), "An answer")
        show_panel(quiz_panel(question, chosen))

    def show_evidence(self, name: str) -> None:
        """The recorded times that an audit rests on. With a GPU, live ones stand beside them."""
        exercises = {
            d.name: d for d in self._definition.decisions if isinstance(d, AuditExercise | RatesExercise)
        }
        exercise = exercises[known(name, exercises, "audit")]
        if isinstance(exercise, RatesExercise):
            show_panel(audits.rates_panel(exercise))
            return
        trouble: tuple[str, ...] = ()
        if self._gpu and name not in self._results.live:
            try:
                times = audits.time_live(exercise.scenario.source, self._gpu.card, self._results.seed)
            except KernellabError as error:
                trouble = (f"There are no live times. {error}",)
            else:
                self._results.live[name] = times
                self._save()
        panel = audits.evidence_panel(exercise, self._results)
        show_panel(replace(panel, notes=panel.notes + trouble))

    def decision_record(self) -> None:
        """Show your audits as one document, and save it with their evidence as HTML and Markdown."""
        record = audits.decision_record(self._definition, self._results)
        if not record.entries:
            raise UsageError(f"{self._lab.id} has no audits to make a decision record of.")
        for panel in (record.summary, *(entry.decision for entry in record.entries)):
            show_panel(panel)
        pages, folder = audits.record_pages(self._lab, record), self._documents()
        for file, text in pages.items():
            write_atomically(folder / file, text)
        where = "beside the report" if folder.is_absolute() else f"in `{folder}`"
        show_panel(Panel(f"Saved with the evidence, {where}: {', '.join(pages)}"))
