"""The tuning report: the aim, the changes, the proof, the gain and its causes, the doubts, and what comes next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kernellab.judge.lab_state import LabState
from kernellab.judge.speed import SpeedReport
from kernellab.judge.verdict import Status
from kernellab.methods.documents import other_answers, save_unless_poorer, work_done
from kernellab.methods.gain import gain_between
from kernellab.methods.ledger import Entry, ledger_panel
from kernellab.methods.ledger.lab import Experiments, Logged
from kernellab.methods.sweep import SizeSweep
from kernellab.methods.timeline import Timeline
from kernellab.methods.timeline.lab import timeline_picture
from kernellab.views.document import Block, Document, Panel, Section, Table
from kernellab.views.text import number
from kernellab.views.verdicts import progress_panel

REPORT_NAME = "tuning_report"
_PLACED = ("aim", "uncertain", "next")  # the questions that have sections of their own
_PICTURES = ("timeline_before.png", "timeline_after.png")
_MEANINGS = {
    "kernel": "time in kernels",
    "transfers": "copies to and from the card",
    "host work": "reading, and other stages on the host",
    "launches": "queueing, and gaps when no stage is at work",
    "overlap": "work hidden behind other work",
}


@dataclass(frozen=True)
class Evidence:
    """All that a notebook knows when its report is asked for."""

    baseline: str
    result: Entry | None  # the last pass against the baseline; None if no pass has improved on it
    sweep: SizeSweep | None  # of the last pass
    timelines: tuple[Timeline, Timeline] | None  # of the baseline and the last pass; with no GPU, the models'
    entries: Sequence[Entry]
    target: str  # where the passes stand against the spec's speed target
    doubts: Sequence[str]


def save_tuning_report(state: LabState, experiments: Experiments) -> list[Block]:
    """Returns what a notebook shows of it."""
    evidence, lab = _evidence(state, experiments), state.lab
    sections = _sections(state, evidence)
    missing = _missing(evidence, sections)
    entered = {entry.name for entry in evidence.entries if entry.hypothesis}
    others = [entry for entry in experiments.ledger.entries if entry.name not in entered]
    earlier = Section(
        "Other experiments", (ledger_panel("In the ledger, but not in this run of the notebook", others),)
    )
    blocks: tuple[Block, ...] = (
        missing,
        *sections,
        *other_answers(state, _PLACED),
        *[earlier] * bool(others),
    )
    report = Document(REPORT_NAME, f"Tuning report on {state.definition.title}", blocks)
    is_refuted = evidence.result is not None and evidence.result.parity.outcome == "failed"
    parts = work_done(state, [step for step in state.definition.ladder if step.is_marked])
    parts["sweep", ""] = evidence.sweep is not None
    parts["timelines", ""] = evidence.timelines is not None or is_refuted
    saved = save_unless_poorer(state, report, parts)
    if saved.refusal:
        return [*sections, saved.refusal]
    for picture in {state.documents / name for name in _PICTURES} - set(saved.files):
        picture.unlink(missing_ok=True)  # of a claim that no longer stands
    where = f"`reports/{lab.id}/` beside the notebook, or in the output folder of `kernellab run`"
    return [*sections, replace(missing, notes=(f"The report is `tuning_report.html`, in {where}.",))]


def _evidence(state: LabState, experiments: Experiments) -> Evidence:
    baseline, last = state.ladder[0], experiments.last_good_pass()
    result = experiments.entry(last, Logged(before=baseline)) if last != baseline else None
    is_claimed = result is not None and result.speed_up is not None
    measured, speeds = experiments.measurements(last), state.speeds() if is_claimed else None
    is_sound = result is not None and result.parity.outcome == "passed"
    doubts = []
    if (parity := experiments.parity(baseline)).outcome == "failed":
        doubts.append(f"`{baseline}` is no baseline: it {parity.summary}.")
    if state.session.card is None:
        doubts.append("No GPU has timed your code.")
    return Evidence(
        baseline,
        result,
        measured.sweep if measured else None,
        experiments.timelines(baseline, last) if is_sound and parity.outcome != "failed" else None,
        experiments.entries(),
        _against_the_target(speeds, last) if speeds else "",
        doubts,
    )


def _against_the_target(speeds: SpeedReport, name: str) -> str:
    if (target := speeds.target) is None:
        return ""
    if (ratio := speeds.ratio(speeds.passes.get(name))) is None:
        return f"The target is not checked: {target.of} has not been timed. `lab.roofline()` times it."
    outcome = "is met" if ratio >= target.ratio else "is not met"
    return f"That is {ratio:.3f} × the speed of {target.of}: the target of {target.ratio:.2f} {outcome}."


def _sections(state: LabState, evidence: Evidence) -> list[Section]:
    definition, results = state.definition, state.results

    def in_words(title: str, question: str, *panels: Panel) -> Section:
        return Section(
            title, panels, results.written.get(question, "") if question in definition.questions else None
        )

    contract = Panel("The contract", table=Table(("", ""), tuple(definition.problem.spec.rows())))
    doubts = _doubts(evidence)
    pictures = [
        timeline_picture(t, file=file) for t, file in zip(evidence.timelines or (), _PICTURES, strict=False)
    ]
    return [
        in_words("What was aimed at", "aim", contract),
        Section("What changed", (ledger_panel("The experiments", evidence.entries),)),
        Section("Is it still right?", (progress_panel(definition, results), *_parity(evidence))),
        Section("How much faster, and where the gain came from", (*_speed(evidence), *pictures)),
        in_words(
            "What remains uncertain",
            "uncertain",
            *[Panel("The evidence leaves open", lead=doubts)] * bool(doubts),
        ),
        in_words("What to try next", "next"),
    ]


def _missing(evidence: Evidence, sections: Sequence[Section]) -> Panel:
    missing = [f"Your words on “{s.title}”: `lab.write`." for s in sections if s.words == ""]
    if evidence.result is None:
        missing.append(f"A correct pass after `{evidence.baseline}`, to compare with it.")
    elif evidence.result.parity.outcome != "passed":
        missing.append(f"A size sweep of `{evidence.result.name}` that passes: `lab.sweep`.")
    elif evidence.timelines is None:
        missing.append(f"Timelines of `{evidence.baseline}` and `{evidence.result.name}`: `lab.timeline`.")
    if not evidence.entries:
        missing.append("An entry in the ledger: `lab.log`.")
    for entry in evidence.entries:
        lacks = {
            "hypothesis": entry.hypothesis,
            "prediction": entry.prediction,
            "decision": entry.decision != "open",
        }
        if parts := [part for part, is_there in lacks.items() if not is_there]:
            missing.append(f"In the ledger, for `{entry.name}`: {', '.join(parts)}.")
    if missing:
        return Panel("△ Still missing from this report", "not-shown", tuple(missing))
    return Panel("✓ Every part of this report is filled in", "passed")


def _parity(evidence: Evidence) -> tuple[Panel, ...]:
    if evidence.sweep:
        return evidence.sweep.panels()
    if evidence.result:
        return (Panel(f"? `{evidence.result.name}` has had no size sweep", "not-judged"),)
    return ()


def _speed(evidence: Evidence) -> tuple[Panel, ...]:
    result = evidence.result
    if result is None:
        return (Panel(f"No speed-up is claimed: there is no correct pass after `{evidence.baseline}`."),)
    if not (result.speed_up and result.before and result.after):
        tone: Status | None = "wrong-result" if result.parity.outcome == "failed" else None
        withheld = Panel(f"No speed-up is claimed for `{result.name}`: {result.withheld}.", tone)
        if evidence.timelines is None:
            return (withheld,)
        gain = _gain_panel(*evidence.timelines)
        heading = f"For comparison, the model solutions, which are not your code. {gain.heading}"
        return withheld, replace(gain, heading=heading)
    headline = Panel(
        f"Your `{result.name}` runs at {result.speed_up:.2f} × the speed of `{evidence.baseline}`",
        lead=(
            f"From {number(result.before.ms)} ms to {number(result.after.ms)} ms (p50): {result.after.origin}.",
            *filter(None, [evidence.target]),
        ),
    )
    if evidence.timelines is None:
        return headline, Panel("Where the gain came from is not known: that takes a timeline of both passes.")
    return headline, _gain_panel(*evidence.timelines), *evidence.timelines[1].panels()


def _gain_panel(before: Timeline, after: Timeline) -> Panel:
    gain = gain_between(before, after)
    old, new = before.clock().p50, after.clock().p50
    rows = [(part, _MEANINGS[part], _signed(ms)) for part, ms in gain.items()]
    heading = (
        f"The largest part of the gain: {max(gain, key=gain.__getitem__)}"
        if new < old
        else "There is no gain"
    )
    return Panel(
        heading,
        lead=(
            f"From the two timelines, whose clocks show {number(old)} ms and {number(new)} ms. {after.provenance}",
        ),
        table=Table(("", "", "ms saved"), (*rows, ("in all", "", _signed(old - new)))),
        notes=(
            "A figure below zero is a cost. Stages that share the machine often each take longer than alone.",
        )
        if min(gain.values()) < -0.01 * old
        else (),
    )


def _signed(ms: float) -> str:
    return number(round(ms, 4) + 0.0)


def _doubts(evidence: Evidence) -> tuple[str, ...]:
    doubts, result = list(evidence.doubts), evidence.result
    if result and result.speed_up:
        doubts.append(
            "The times are of one workload, one machine and one cache state. They say nothing of others."
        )
        if evidence.timelines:
            old, new = (timeline.clock() for timeline in evidence.timelines)
            if new.p50 < old.p50 <= new.p95:
                doubts.append("The gain may be noise: the new p95 is no better than the old p50.")
    if evidence.sweep:
        if not any(row.gpu.state in ("agrees", "fails") for row in evidence.sweep.rows):
            doubts.append("No GPU took part in the size sweep.")
        if unchecked := [row.size for row in evidence.sweep.rows if not (row.is_checked or row.fails)]:
            doubts.append(f"Nothing checked these sizes: {'; '.join(unchecked)}.")
    return tuple(doubts)
