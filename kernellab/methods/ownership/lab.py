"""The audits of a lab: their evidence, recorded and live, and the decision record that is made of it."""

from dataclasses import dataclass, replace

from kernellab.authoring.solutions import model_answer
from kernellab.core.errors import KernellabError, UsageError
from kernellab.core.evidence import Timing
from kernellab.course.definition import known
from kernellab.course.record import COPY
from kernellab.judge.lab_state import LabState
from kernellab.judge.results import Results
from kernellab.judge.session import Session
from kernellab.judge.verdict import status_text
from kernellab.methods.documents import other_answers, save_unless_poorer, work_done
from kernellab.methods.ownership import LEAST_SHARE, RATE_TOLERANCE, STEPS, THRESHOLD, closest
from kernellab.methods.ownership.exercises import AuditExercise, RatesExercise, Source
from kernellab.views.document import Block, Document, Panel, Section, Table
from kernellab.views.text import number
from kernellab.views.verdicts import SYMBOLS, given_text, verdict_of, verdict_panel

RECORD_NAME = "decision_record"


@dataclass(frozen=True)
class LiveTimes:
    times: dict[str, Timing | None]


def evidence(state: LabState, name: str) -> Panel:
    audits = {d.name: d for d in state.definition.decisions if isinstance(d, AuditExercise | RatesExercise)}
    exercise, trouble = audits[known(name, audits, "audit")], []
    if isinstance(exercise, RatesExercise):
        return rates_panel(exercise)
    if state.session.card and name not in state.results.live:
        try:
            state.results.live[name] = time_live(exercise.scenario.source, state.session)
            state.save()
        except KernellabError as error:
            trouble = [f"There are no live times. {error}"]
    panel = evidence_panel(exercise, state.results)
    return replace(panel, notes=(*panel.notes, *trouble))


def time_live(source: Source, like: Session) -> dict[str, Timing | None]:
    """The model solution and the peers on this card, checked as in `kernellab bench`."""
    import cupy

    lab, case = source.lab, source.case
    problem = lab.definition.problem_of(lab.definition.find_pass(source.kernel))
    problem = replace(problem, peers=tuple(peer for peer in problem.peers if peer.name in source.peers))
    # Of its own, so that the large workload is freed afterwards.
    session = Session(problem, like.seed, like.card)
    trial = session.time(model_answer(lab.with_solutions(), source.kernel), case)
    if trial.objection or trial.skip:
        raise KernellabError(
            trial.objection.text if trial.objection else "This card is too old for the kernel."
        )
    try:
        return {source.kernel: trial.timing, **session.time_peers(case)}
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise KernellabError(str(error)) from None


def evidence_panel(exercise: AuditExercise, results: Results) -> Panel:
    scenario, source = exercise.scenario, exercise.scenario.source
    recorded, live = source.read(), results.live.get(exercise.name, {})
    labels = {source.kernel: f"our kernel, `{source.kernel}`", COPY: "a copy of the compulsory bytes"}
    live_texts = {name: f"{timing.p50:#.4g}" if timing else "not installed" for name, timing in live.items()}
    rows = tuple(
        (
            labels.get(name, name) + (" (in use today)" if name == scenario.today else ""),
            f"{timing.p50:#.4g}",
            f"{timing.p95:#.4g}",
            number(recorded.bytes / timing.p50 / 1e6),
            live_texts.get(name, ""),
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


def save_decision_record(state: LabState) -> list[Block]:
    """Returns what a notebook shows of it. What the audit itself finds appears only beside a decision that passed."""
    definition, results = state.definition, state.results
    audits = [exercise for exercise in definition.decisions if isinstance(exercise, AuditExercise)]
    if not audits:
        raise UsageError(f"{state.lab.id} has no audits to make a decision record of.")
    rows, sections, rulings = [], [], []
    for exercise in audits:
        verdict, given = verdict_of(results, exercise.name), results.decisions.get(exercise.name, {})
        owner, step, figure, match = (
            given_text(given.get(p, "")) for p in ("owner", "step", "figure", "match")
        )
        if step and figure:
            figure = {"1": "share {}%", "5": "penalty {} × predicted"}.get(step, "win {}").format(figure)
        said = (owner, step, figure, match)
        rows.append((f"`{exercise.name}`", *said, f"{SYMBOLS[verdict.status]} {status_text(verdict)}"))
        if exercise.name in results.live:
            state.remember(exercise.name, LiveTimes(results.live[exercise.name]))
        elif live := state.recall(exercise.name, LiveTimes):
            results.live[exercise.name] = live.times
        decision = verdict_panel(definition, exercise, verdict, results)
        if verdict.status == "passed":
            rulings.append(ruling := exercise.scenario.ruling(exercise.name))
            steps = tuple((f"{n}. {STEPS[n - 1]}", text) for n, text in enumerate(ruling.findings, 1))
            heading = f"`{exercise.name}`: {ruling.owner}, settled at step {ruling.step}"
            decision = Panel(heading, "passed", table=Table(("", ""), steps), written=decision.written)
        sections.append(Section(exercise.title, (evidence_panel(exercise, results), decision)))
    notes = [f"A job under {LEAST_SHARE:.0%} of its run is left alone. A kernel must win by {THRESHOLD:.2f}."]
    if nearest := closest(rulings):
        among = "" if len(rulings) == len(audits) else " that has passed"
        notes.append(f"The closest case{among} is {nearest}")
    header = ("job", "owner", "step", "figure", "exact match", "verdict")
    summary = Panel(
        "Decision record", table=Table(header, tuple(rows)).without_empty_columns(), notes=tuple(notes)
    )
    rates = tuple(
        rates_panel(exercise, verdict_of(results, exercise.name).status == "passed")
        for exercise in definition.decisions
        if isinstance(exercise, RatesExercise)
    )
    blocks: tuple[Block, ...] = (
        summary,
        *sections,
        *[Section("Stored rates", rates)] * bool(rates),
        *other_answers(state),
    )
    record = Document(RECORD_NAME, definition.title, blocks)
    saved = save_unless_poorer(state, record, work_done(state, definition.decisions))
    files = ", ".join(file.name for file in saved.files)
    where = saved.refusal or Panel(f"Saved with the evidence, {state.where_documents_are}: {files}")
    return [summary, *(section.blocks[-1] for section in sections), where]
