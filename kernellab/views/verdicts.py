"""A verdict, a quiz's reply and a lab's progress, as panels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from kernellab.core.estimates import Estimate
from kernellab.core.evidence import Timing
from kernellab.course import Decision, Definition, Pass, Prose, QuizQuestion
from kernellab.course.definition import Exercise
from kernellab.judge.estimating import NoEstimate
from kernellab.judge.results import Results
from kernellab.judge.verdict import Check, Status, Verdict, status_text
from kernellab.views.document import Panel, Table
from kernellab.views.estimates import estimate_notes
from kernellab.views.text import number

SYMBOLS: dict[Status, str] = {
    "passed": "✓",
    "wrong-result": "✗",
    "unsafe": "✗",
    "not-shown": "△",
    "does-not-compile": "✗",
    "not-attempted": "○",
    "not-judged": "?",
}


def verdict_of(results: Results, name: str) -> Verdict:
    return results.verdicts.get(name) or Verdict(name, "not-attempted", "No answer was run.")


def verdict_panel(
    definition: Definition,
    exercise: Exercise,
    verdict: Verdict,
    results: Results,
    estimate: Estimate | NoEstimate | None = None,
) -> Panel:
    if isinstance(exercise, Decision):
        return _decision_panel(exercise, verdict, results.decisions.get(exercise.name, {}))
    if not isinstance(exercise, Pass):
        return counts_panel(verdict, results.device)
    earlier, predicted = definition.before(exercise), results.predictions.get(exercise.name)
    notes = []
    if exercise.predict and predicted is not None and verdict.metrics:
        counted = number(verdict.metrics[exercise.predict.label])
        notes.append(f"You predicted {number(predicted)} {exercise.predict.label}; the count is {counted}.")
    panel = counts_panel(
        verdict, results.device, verdict_of(results, earlier.name) if earlier else None, notes
    )
    problem, before = definition.problem_of(exercise), None
    if earlier and earlier.name in results.estimates and definition.problem_of(earlier).spec is problem.spec:
        before = earlier.name, results.estimates[earlier.name]
    return replace(panel, notes=(*panel.notes, *estimate_notes(estimate, problem, before)))


def counts_panel(
    verdict: Verdict, device: str, earlier: Verdict | None = None, remarks: Sequence[str] = ()
) -> Panel:
    before = earlier.metrics if earlier else {}
    rows = []
    for label, value in verdict.metrics.items():
        needed = ", ".join(
            f"{_bound(check)} {'✓' if check.met else '✗'}" for check in verdict.checks if check.label == label
        )
        rows.append((label, number(before[label]) if label in before else "", number(value), needed))
    header = ("counted", f"before ({earlier.name})" if earlier else "", "now", "needed")
    notes = [*_advice(verdict), *remarks]
    notes += [f"Measured on this {device}, {case}: {time_text(t)}." for case, t in verdict.timings.items()]
    return Panel(
        _heading(verdict),
        verdict.status,
        (verdict.message, *(f"[{finding.kind}] {finding.message}" for finding in verdict.findings)),
        Table(header, tuple(rows)).without_empty_columns() if rows else None,
        tuple(notes),
    )


def _bound(check: Check) -> str:
    return f"{check.relation} {number(check.bound)}"


def _advice(verdict: Verdict) -> list[str]:
    """For each missed criterion, the line to look at and then what to do. Nothing is said twice."""
    notes, missed = [], [check for check in verdict.checks if not check.met]
    for check in missed:
        notes += [check.evidence and f"For {check.label}, {check.evidence}", check.advice]
    for check in () if missed else verdict.advisories:  # what is needed comes first
        if not check.met:
            notes.append(
                f"Advice, at no cost in marks: {check.label} should be {_bound(check)}. {check.advice}"
            )
            notes.append(check.evidence and f"For {check.label}, {check.evidence}")
    return list(dict.fromkeys(filter(None, notes)))


def _heading(verdict: Verdict) -> str:
    return f"{SYMBOLS[verdict.status]} {verdict.name}: {status_text(verdict)}"


def given_text(value: str | float) -> str:
    return (
        value if isinstance(value, str) else f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    )


def _decision_panel(decision: Decision, verdict: Verdict, given: Mapping[str, str | float]) -> Panel:
    marks = {check.label: "✓" if check.met else "✗" for check in verdict.checks}
    rows = tuple(
        (f"`{part.name}`", part.asks, given_text(given.get(part.name, "")), marks.get(part.name, ""))
        for part in decision.checked
    )
    return Panel(
        _heading(verdict),
        verdict.status,
        (verdict.message,),
        Table(("part", "asks for", "you said", ""), rows).without_empty_columns(),
        tuple(dict.fromkeys(check.advice for check in verdict.checks if not check.met)),
        words_of(decision, given),
    )


def words_of(decision: Decision, given: Mapping[str, str | float]) -> tuple[tuple[str, str], ...]:
    """The question and the answer of each part in prose that was given."""
    prose = [part for part in decision.parts if isinstance(part, Prose) and part.name in given]
    return tuple((part.asks, str(given[part.name])) for part in prose)


def quiz_panel(question: QuizQuestion, chosen: str | None) -> Panel:
    if chosen is None:
        return Panel(f"○ {question.name}: choose from {', '.join(question.replies)}")
    lead = (question.replies[chosen],)
    if chosen == question.right:
        return Panel(f"✓ {question.name}: yes", "passed", lead)
    return Panel(f"△ {question.name}: not quite", "not-shown", lead, passage=question.passage)


def time_text(timing: Timing) -> str:
    return f"{timing.p50:.4f} ms (p95 {timing.p95:.4f}, max {timing.max:.4f}, {timing.samples} samples)"


def progress_panel(definition: Definition, results: Results, to_run: Collection[str] = ()) -> Panel:
    """`to_run` are the exercises that have code and no verdict."""
    rows = []
    for exercise in definition.exercises:
        verdict = verdict_of(results, exercise.name)
        said = "… to run" if exercise.name in to_run else f"{SYMBOLS[verdict.status]} {status_text(verdict)}"
        rows.append((f"`{exercise.name}`", exercise.title, said))
    answered = sum(name in results.written for name in definition.questions)
    notes = (f"Written answers: {answered} of {len(definition.questions)}.",) if definition.questions else ()
    return Panel("Your verdicts", table=Table(("", "", ""), tuple(rows)), notes=notes)
