"""An audit's evidence, recorded and live, and the decision record that is made of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kernellab.core.card import Card
from kernellab.core.errors import KernellabError
from kernellab.core.evidence import Timing
from kernellab.course import Definition
from kernellab.course.loading import CourseLab, built_in_course
from kernellab.course.record import COPY
from kernellab.judge.results import Results
from kernellab.judge.verdict import STATUS_TEXT
from kernellab.methods.ownership import LEAST_SHARE, RATE_TOLERANCE, STEPS, THRESHOLD, closest
from kernellab.methods.ownership.exercises import AuditExercise, RatesExercise, Source
from kernellab.views.templates import render
from kernellab.views.text import number
from kernellab.views.verdicts import SYMBOLS, Panel, Table, given_text, verdict_of, verdict_panel

RECORD_NAME = "decision_record"


def time_live(source: Source, card: Card, seed: int) -> dict[str, Timing | None]:
    """The model solution and the peers on this card, checked as in `kernellab bench`."""
    import cupy

    from kernellab.authoring.solutions import model_answer
    from kernellab.judge.answers import trace_answer
    from kernellab.judge.on_gpu import GpuBench

    lab, case = source.lab, source.case
    problem = lab.definition.problem_of(lab.definition.find_pass(source.kernel))
    problem = replace(problem, peers=tuple(peer for peer in problem.peers if peer.name in source.peers))
    # A learner's copy of the course has no model solutions, but the built-in course behind it does.
    solved = lab if lab.kernel_file(source.kernel) else CourseLab(built_in_course(), lab.id)
    bench = GpuBench(card, seed)  # of its own, so that the large workload is freed afterwards
    traced = trace_answer(model_answer(solved, source.kernel), problem, [case], card)
    trial = next(bench.trials(problem, traced))
    if trial.objection:
        raise KernellabError(trial.objection.message)
    try:
        return {source.kernel: trial.timing, **bench.time_peers(problem, case)}
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise KernellabError(str(error)) from None


def evidence_panel(exercise: AuditExercise, results: Results) -> Panel:
    scenario, source = exercise.scenario, exercise.scenario.source
    recorded, live = source.read(), results.live.get(exercise.name, {})
    labels = {source.kernel: f"our kernel, `{source.kernel}`", COPY: "a copy of the compulsory bytes"}
    rows = tuple(
        (
            labels.get(name, name) + (" (in use today)" if name == scenario.today else ""),
            f"{timing.p50:#.4g}",
            f"{timing.p95:#.4g}",
            number(recorded.bytes / timing.p50 / 1e6),
            _live_text(live, name),
        )
        for name, timing in recorded.times.items()
    )
    notes = [f"The whole run takes {scenario.run_ms:g} ms. The compulsory bytes are {recorded.bytes:,}."]
    if live:
        notes.append(
            f"The last column was measured on this {results.device}. Answer from the recorded times."
        )
    return Panel(
        f"Evidence for `{exercise.name}`",
        lead=(f"Recorded on an {recorded.gpu}, in lab {source.lab_id}, in the case {source.case}.",),
        table=Table(("", "p50 ms", "p95 ms", "GB/s", "live p50 ms"), rows).without_empty_columns(),
        notes=tuple(notes),
    )


def _live_text(live: Mapping[str, Timing | None], name: str) -> str:
    if name not in live:
        return ""
    timing = live[name]
    return f"{timing.p50:#.4g}" if timing else "not installed"


def rates_panel(exercise: RatesExercise, recomputed: bool = False) -> Panel:
    rows = tuple(
        (
            rate.name,
            f"{rate.bytes:,.0f}",
            f"{rate.ms:#.4g}",
            number(rate.gb_per_s),
            f"{number(rate.recomputed)} {'✓' if rate.agrees else '✗'}" if recomputed else "",
        )
        for rate in exercise.rates()
    )
    header = ("row", "bytes", "ms", "stored GB/s", f"recomputed, to {RATE_TOLERANCE:.1%}")
    return Panel(exercise.title, table=Table(header, rows).without_empty_columns())


@dataclass(frozen=True)
class Entry:
    title: str
    evidence: Panel
    decision: Panel


@dataclass(frozen=True)
class DecisionRecord:
    """What the audit itself finds appears only beside a decision that has passed."""

    summary: Panel
    entries: tuple[Entry, ...]
    rates: tuple[Panel, ...]


def decision_record(definition: Definition, results: Results) -> DecisionRecord:
    audits = [exercise for exercise in definition.decisions if isinstance(exercise, AuditExercise)]
    rows, entries, rulings = [], [], []
    for exercise in audits:
        verdict, given = verdict_of(results, exercise.name), results.decisions.get(exercise.name, {})
        owner, step, figure, match = (
            given_text(given.get(p, "")) for p in ("owner", "step", "figure", "match")
        )
        if step and figure:
            figure = {"1": "share {}%", "5": "toll {} × predicted"}.get(step, "win {}").format(figure)
        said = (owner, step, figure, match)
        rows.append((f"`{exercise.name}`", *said, f"{SYMBOLS[verdict.status]} {STATUS_TEXT[verdict.status]}"))
        decision = verdict_panel(definition, exercise, verdict, results)
        if verdict.status == "passed":
            rulings.append(ruling := exercise.scenario.ruling(exercise.name))
            steps = tuple((f"{n}. {STEPS[n - 1]}", text) for n, text in enumerate(ruling.findings, 1))
            heading = f"`{exercise.name}`: {ruling.owner}, settled at step {ruling.step}"
            decision = Panel(heading, "passed", table=Table(("", ""), steps), written=decision.written)
        entries.append(Entry(exercise.title, evidence_panel(exercise, results), decision))
    notes = [f"A job under {LEAST_SHARE:.0%} of its run is left alone. A kernel must win by {THRESHOLD:.2f}."]
    if nearest := closest(rulings):
        among = "" if len(rulings) == len(audits) else " that has passed"
        notes.append(f"The closest case{among} is {nearest}")
    header = ("job", "owner", "step", "figure", "exact match", "verdict")
    return DecisionRecord(
        Panel(
            "Decision record", table=Table(header, tuple(rows)).without_empty_columns(), notes=tuple(notes)
        ),
        tuple(entries),
        tuple(
            rates_panel(exercise, verdict_of(results, exercise.name).status == "passed")
            for exercise in definition.decisions
            if isinstance(exercise, RatesExercise)
        ),
    )


def record_pages(lab: CourseLab, record: DecisionRecord) -> dict[str, str]:
    """By file name."""
    names = (f"{RECORD_NAME}.html", f"{RECORD_NAME}.md")
    return {name: render(lab.course, name, title=lab.definition.title, record=record) for name in names}
