"""What a verdict card or a report says, as rows of text that any template can lay out."""

from collections.abc import Mapping
from dataclasses import dataclass

from kernellab.core.evidence import Timing
from kernellab.course import Decision, Definition, Pass, Problem, Prose, QuizQuestion
from kernellab.course.definition import Exercise
from kernellab.course.record import COPY
from kernellab.judge.results import Results
from kernellab.judge.speed import SpeedReport
from kernellab.judge.verdict import STATUS_TEXT, Status, Verdict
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


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        return Table(
            tuple(self.header[i] for i in kept), tuple(tuple(row[i] for i in kept) for row in self.rows)
        )


@dataclass(frozen=True)
class Panel:
    """A heading, paragraphs, a table and more paragraphs: the shape of all that a lab says."""

    heading: str
    tone: Status | None = None
    lead: tuple[str, ...] = ()
    table: Table | None = None
    notes: tuple[str, ...] = ()
    written: tuple[tuple[str, str], ...] = ()  # questions, and a user's answers, which are shown as typed
    passage: str | None = None  # a heading of the lesson, to link to


def verdict_of(results: Results, name: str) -> Verdict:
    return results.verdicts.get(name) or Verdict(name, "not-attempted", "No answer was run.")


def verdict_panel(definition: Definition, exercise: Exercise, verdict: Verdict, results: Results) -> Panel:
    if isinstance(exercise, Decision):
        return _decision_panel(exercise, verdict, results.decisions.get(exercise.name, {}))
    earlier = definition.before(exercise) if isinstance(exercise, Pass) else None
    before = verdict_of(results, earlier.name).metrics if earlier else {}
    checks = {check.label: check for check in verdict.checks}
    rows = []
    for label, value in verdict.metrics.items():
        check = checks.get(label)
        needed = f"{check.relation} {number(check.bound)} {'✓' if check.met else '✗'}" if check else ""
        rows.append((label, number(before[label]) if label in before else "", number(value), needed))
    header = ("counted", f"before ({earlier.name})" if earlier else "", "now", "needed")
    notes = list(dict.fromkeys(check.advice for check in verdict.checks if not check.met))
    predicted = results.predictions.get(exercise.name)
    if isinstance(exercise, Pass) and exercise.predict and predicted is not None and verdict.metrics:
        counted = number(verdict.metrics[exercise.predict.label])
        notes.append(f"You predicted {number(predicted)} {exercise.predict.label}; the count is {counted}.")
    notes += [
        f"Measured on this {results.device}, {case}: {time_text(t)}." for case, t in verdict.timings.items()
    ]
    return Panel(
        _heading(verdict),
        verdict.status,
        (verdict.message, *(f"[{finding.kind}] {finding.message}" for finding in verdict.findings)),
        Table(header, tuple(rows)).without_empty_columns() if rows else None,
        tuple(notes),
    )


def _heading(verdict: Verdict) -> str:
    return f"{SYMBOLS[verdict.status]} {verdict.name}: {STATUS_TEXT[verdict.status]}"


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
    prose = [part for part in decision.parts if isinstance(part, Prose) and part.name in given]
    return Panel(
        _heading(verdict),
        verdict.status,
        (verdict.message,),
        Table(("part", "asks for", "you said", ""), rows).without_empty_columns(),
        tuple(dict.fromkeys(check.advice for check in verdict.checks if not check.met)),
        tuple((part.asks, str(given[part.name])) for part in prose),
    )


def quiz_panel(question: QuizQuestion, chosen: str | None) -> Panel:
    if chosen is None:
        return Panel(f"○ {question.name}: choose from {', '.join(question.replies)}")
    lead = (question.replies[chosen],)
    if chosen == question.right:
        return Panel(f"✓ {question.name}: yes", "passed", lead)
    return Panel(f"△ {question.name}: not quite", "not-shown", lead, passage=question.passage)


def time_text(timing: Timing) -> str:
    return f"{timing.p50:.4f} ms (p95 {timing.p95:.4f}, max {timing.max:.4f}, {timing.samples} samples)"


def speed_panel(problem: Problem, speeds: SpeedReport) -> Panel:
    # The rate is that of whatever limits the problem.
    nbytes, work = problem.compulsory_bytes(speeds.case), problem.work(speeds.case)
    roof = problem.compute_roof(speeds.ceilings)
    by_flops = roof is not None and work / roof > nbytes / speeds.ceilings.dram_gb_per_s
    amount, unit = (work / 1e9, "TFLOP/s") if by_flops else (nbytes / 1e6, "GB/s")
    timed = filter(None, [*speeds.passes.values(), *speeds.peers.values()])
    decimals = 1 if all(timing.p50 >= 20 for timing in timed) else 4

    def row(name: str, timing: Timing | None) -> tuple[str, ...]:
        if timing is None:
            return (name, "not installed", "", "", "", "", "")
        times = (f"{ms:,.{decimals}f}" for ms in (timing.p50, timing.p95, timing.max))
        rate = "" if by_flops and name == COPY else number(amount / timing.p50)
        ratio = speeds.ratio(timing)
        return (name, *times, str(timing.samples), rate, f"{ratio:.3f}" if ratio else "")

    rows = [row(f"`{name}`", timing) for name, timing in speeds.passes.items()]
    rows += [row(name, timing) for name, timing in speeds.peers.items()]
    against = f"× {speeds.target.of}" if speeds.target else ""
    table = Table(("", "p50 ms", "p95 ms", "max ms", "samples", unit, against), tuple(rows))
    return Panel(
        "Against the bare transfers" if problem.is_end_to_end else "Against the library",
        lead=(speeds.provenance,),
        table=table.without_empty_columns() if rows else None,
        notes=tuple(filter(None, [speeds.conclusion])),
    )


def floor_panel(problem: Problem, speeds: SpeedReport, results: Results) -> Panel:
    """The two figures that bound any kernel's time, beside the learner's predictions of them."""
    ceilings, case = speeds.ceilings, speeds.case
    limits = {"bytes": ("compulsory bytes", problem.compulsory_bytes(case), ceilings.dram_gb_per_s, "GB/s")}
    through = "" if problem.arithmetic == "float32" else f" through {problem.arithmetic}"
    if roof := problem.compute_roof(ceilings):
        limits["flops"] = (f"FLOPs{through}", problem.work(case), roof, "GFLOP/s")
    rows, floors = [], {}
    for key, (label, amount, rate, unit) in limits.items():
        floors[key] = amount / rate / 1e6
        predicted = number(results.predictions[key]) if key in results.predictions else ""
        rows.append((label, predicted, f"{amount:,}", f"{rate:,.0f} {unit}", f"{number(floors[key])} ms"))
    binding = max(floors, key=floors.__getitem__)
    least = f"will be much faster than {number(floors[binding])} ms."
    if binding == "flops":
        note = f"No kernel{through and ' that works' + through} {least} The limit is arithmetic."
    elif problem.flops and not roof:
        note = f"No kernel {least} That is for memory alone: no {problem.arithmetic} ceiling is known for this card."
    else:
        note = f"No kernel {least} The limit is memory."
    origin = "measured on this" if speeds.measured else "recorded on an"
    return Panel(
        "The floor",
        lead=(f"For the case {case}, with the ceilings {origin} {speeds.gpu}.",),
        table=Table(
            ("", "you predicted", "needed", "ceiling", "time at that rate"), tuple(rows)
        ).without_empty_columns(),
        notes=(note,),
    )


def progress_panel(definition: Definition, results: Results) -> Panel:
    rows = []
    for exercise in definition.exercises:
        status = verdict_of(results, exercise.name).status
        rows.append((f"`{exercise.name}`", exercise.title, f"{SYMBOLS[status]} {STATUS_TEXT[status]}"))
    answered = sum(name in results.written for name in definition.questions)
    notes = (f"Written answers: {answered} of {len(definition.questions)}.",) if definition.questions else ()
    return Panel("Your verdicts", table=Table(("", "", ""), tuple(rows)), notes=notes)
