"""What a learner has said in a lab: predictions and written answers."""

from collections.abc import Iterable

from kernellab.course import Decision, Definition
from kernellab.judge.results import Results
from kernellab.views.document import Panel, Table
from kernellab.views.text import number
from kernellab.views.verdicts import verdict_of, words_of


def answer_panel(definition: Definition, results: Results, name: str) -> Panel:
    if name not in results.written:
        return Panel(f"○ {name}: not answered", lead=("Put your answer in place of `TODO`.",))
    return Panel(f"✎ {name}: answered", written=((definition.questions[name], results.written[name]),))


def answers_panels(definition: Definition, results: Results, leaving_out: Iterable[str] = ()) -> list[Panel]:
    """One panel, or none if there is no question."""
    names = [name for name in definition.questions if name not in set(leaving_out)]
    written = tuple(
        (definition.questions[name], results.written.get(name, "Not answered.")) for name in names
    )
    return [Panel("Written answers", written=written)] * bool(written)


def decision_words_panels(decision: Decision, results: Results) -> list[Panel]:
    """One panel, or none if no words came with the decision."""
    written = words_of(decision, results.decisions.get(decision.name, {}))
    return [Panel(f"`{decision.name}`: {decision.title}", written=written)] * bool(written)


def predictions_panels(definition: Definition, results: Results) -> list[Panel]:
    """One panel, or none if nothing was predicted."""
    labels = {"bytes": "compulsory bytes", "flops": "FLOPs"}
    labels |= {step.name: step.predict.label for step in definition.passes if step.predict}
    rows = []
    for name, label in labels.items():
        if name in results.predictions:
            counted = verdict_of(results, name).metrics.get(label)
            figures = number(results.predictions[name]), "" if counted is None else number(counted)
            rows.append((f"`{name}`", label, *figures))
    table = Table(("", "", "you predicted", "counted"), tuple(rows)).without_empty_columns()
    return [Panel("Predictions", table=table)] * bool(rows)
