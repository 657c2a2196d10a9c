"""The pressure pictures of a lab's passes, their handoff, and the card's half of them as a course keeps it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernellab.authoring.solutions import model_answer
from kernellab.core.errors import KernellabError, UsageError
from kernellab.core.estimates import Estimate
from kernellab.core.plan import Plan
from kernellab.course.loading import CourseLab
from kernellab.course.recordings import RecordingKind
from kernellab.judge.lab_state import LabState
from kernellab.judge.session import Session
from kernellab.methods.documents import other_answers, save_unless_poorer, work_done
from kernellab.methods.pressure.counts import tally_of
from kernellab.methods.pressure.handoff import PARTS, handoff_of
from kernellab.methods.pressure.measured import OnCard, TimedPlan, measure_on_card
from kernellab.methods.pressure.picture import Pressure
from kernellab.profiling.tools import ToolUnavailable
from kernellab.tracing.snapshot import Host
from kernellab.views.document import Block, Panel, Picture, Section
from kernellab.views.verdicts import verdict_of, verdict_panel


@dataclass(frozen=True)
class RecordedPressures:
    passes: Mapping[str, OnCard]
    source_hashes: Mapping[str, str] = field(default_factory=dict)
    version: int = 1


PRESSURES = RecordingKind("pressure", RecordedPressures)


def pressure_blocks(state: LabState, name: str, mismatches: bool) -> list[Block]:
    if (pressure := _pressure_of(state, name)) is None:
        return [
            Panel(
                f"The pressure picture of `{name}` appears once you have run it, and its results are right."
            )
        ]
    figure = Picture(f"Picture: the pressure of `{name}`, by launch.", pressure.figure)
    return [figure, *pressure.panels()[: 2 if mismatches else 1]]


def save_handoff(state: LabState) -> list[Block]:
    """From the first pass to the last that was earned. Returns what a notebook shows of it."""
    definition, results = state.definition, state.results
    if not definition.ladder or not set(PARTS) <= set(definition.questions):
        raise UsageError(f"{state.lab.id} has no handoff: its questions must include {', '.join(PARTS)}.")
    first, *later = definition.ladder
    if (before := _pressure_of(state, first.name)) is None:
        return [Panel(f"The handoff appears once you have run `{first.name}`.")]
    earned = [step for step in later if step.is_marked and verdict_of(results, step.name).status == "passed"]
    after = _pressure_of(state, earned[-1].name) if earned else None
    checked = verdict_of(results, (after or before).name).message
    tolerance = Panel("As checked", lead=(f"{checked} The tolerance: {definition.problem.spec.tolerance}.",))
    words = {name: results.written.get(name, "") for name in PARTS}
    decided = tuple(
        verdict_panel(definition, decision, verdict_of(results, decision.name), results)
        for decision in definition.decisions
    )
    handoff = handoff_of(
        definition.title, before, after, words, {"diagnosis": decided, "numerics": (tolerance,)}
    )
    handoff = replace(handoff, blocks=(*handoff.blocks, *other_answers(state, PARTS)))
    marked = [exercise for exercise in definition.exercises if exercise.is_marked]
    parts = work_done(state, marked)
    parts["pressure", ""] = after is not None
    refusal = save_unless_poorer(state, handoff, parts).refusal
    # The notebook has shown the pictures already.
    sections = [
        replace(section, blocks=tuple(block for block in section.blocks if not isinstance(block, Picture)))
        for section in handoff.blocks
        if isinstance(section, Section)
    ]
    notes = [f"Saved with its pictures, {state.where_documents_are}: handoff.html, handoff.md"]
    if earned and not after:
        notes.append(f"Run `{earned[-1].name}` again, to have its pressure picture here.")
    (status,) = (block for block in handoff.blocks if isinstance(block, Panel))
    return [*sections, refusal or replace(status, notes=tuple(notes))]


def record_pressures(lab: CourseLab, session: Session, root: Path) -> Path:
    """The time and the profile of each launch of the model solutions."""
    assert session.card
    plans = {}
    for step in lab.definition.passes:
        own, host = session.on(lab.definition.problem_of(step)), model_answer(lab, step.name)
        if not (verdict := own.on(own.problem, use_card=False).assess(step, host)[0]).is_correct:
            raise KernellabError(f"`{step.name}` is not sound. {verdict.message}")
        if plan := _timed_plan(own, host):
            plans[step.name] = plan
    measured = dict(zip(plans, measure_on_card(list(plans.values()), session.card), strict=True))
    if gap := next((found.gap for found in measured.values() if found.gap), None):
        raise ToolUnavailable(gap)
    return PRESSURES.write(lab, RecordedPressures(measured), plans, root)


def _pressure_of(state: LabState, name: str) -> Pressure | None:
    if (attempt := state.correct_answer(name)) is None:
        return state.recall(name, Pressure)
    if "pressure" not in attempt.cache:
        session = state.session_for(name)
        pressure = counted_pressure(session, name, attempt.traced.plans)
        # An answer that has no time is one that no card here could run.
        if session.card and attempt.verdict.timings and (plan := _timed_plan(session, attempt.host)):
            attempt.cache["pressure"] = replace(pressure, card=measure_on_card([plan], session.card)[0])
        else:
            if isinstance(estimate := state.estimate(attempt, state.results.card), Estimate):
                case = session.problem.cases_for("time")[0]
                pressure = replace(pressure, estimate=estimate, estimated_for=f"the case {case}")
            attempt.cache["pressure"] = with_recording(state.lab, pressure)
        state.remember(name, attempt.cache["pressure"])
    return attempt.cache["pressure"]


def counted_pressure(session: Session, name: str, plans: Mapping[str, Plan]) -> Pressure:
    """Of a sound answer, in the case that its verdict counts."""
    problem = session.problem
    case = next(iter(problem.cases_for("count") or problem.cases_for("check")[-1:]), None)
    if case is None:
        raise UsageError(f"`{name}` has no pressure picture, because it has no small case.")
    plan, needed = plans[case.name], problem.work(case) if problem.flops else None
    return Pressure(name, f"the case {case}", tally_of(plan, session.evidence(case, plan)), needed)


def with_recording(lab: CourseLab, pressure: Pressure) -> Pressure:
    recording, name = PRESSURES.read(lab), pressure.name
    if recording is None or name not in recording.passes:
        return pressure
    whose = "an older model solution" if PRESSURES.stale(lab, recording, name) else "the model solution"
    return replace(pressure, card=recording.passes[name], recorded_of=whose)


def _timed_plan(session: Session, host: Host) -> TimedPlan | None:
    """In the first timed case, if there is one."""
    for case in session.problem.cases_for("time")[:1]:
        return TimedPlan(f"the case {case}", session.gpu_plan(host, case), session.workload(case).inputs)
    return None
