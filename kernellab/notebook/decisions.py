"""The `Lab` methods for answers that are data."""

from kernellab.judge.decisions import given_values, is_open, judge_decision, option_named
from kernellab.notebook.display import show_panel
from kernellab.notebook.sitting import Sitting
from kernellab.reporting.tables import quiz_panel, verdict_panel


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
