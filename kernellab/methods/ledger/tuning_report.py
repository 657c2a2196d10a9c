"""The tuning report: the aim, the changes, the proof, the gain and its causes, the doubts, and what comes next."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernellab.core.storage import write_atomically
from kernellab.course.loading import CourseLab
from kernellab.judge.verdict import Status
from kernellab.methods.gain import gain_between
from kernellab.methods.ledger import Entry, ledger_panel
from kernellab.methods.sweep import SizeSweep
from kernellab.methods.timeline import Timeline
from kernellab.views.templates import render
from kernellab.views.text import number
from kernellab.views.verdicts import Panel, Table

REPORT_NAME = "tuning_report"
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
    verdicts: Panel
    sweep: SizeSweep | None  # of the last pass
    timelines: tuple[Timeline, Timeline] | None  # of the baseline and the last pass
    entries: Sequence[Entry]
    written: Mapping[str, str]
    target: str = ""  # where the passes stand against the spec's speed target
    doubts: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    title: str
    panels: tuple[Panel, ...] = ()
    asks: bool = False  # whether the learner's words belong here
    words: str = ""
    pictures: tuple[tuple[str, Timeline], ...] = ()  # each with the name of its file


def sections_of(lab: CourseLab, evidence: Evidence) -> list[Section]:
    def in_words(title: str, question: str, *panels: Panel) -> Section:
        return Section(
            title, panels, question in lab.definition.questions, evidence.written.get(question, "")
        )

    contract = Panel("The contract", table=Table(("", ""), tuple(lab.definition.problem.spec.rows())))
    doubts = _doubts(evidence)
    claimed = evidence.timelines if evidence.result and evidence.result.speed_up else None
    return [
        in_words("What was aimed at", "aim", contract),
        Section("What changed", (ledger_panel("The experiments", evidence.entries),)),
        Section("Is it still right?", (evidence.verdicts, *_parity(evidence))),
        Section(
            "How much faster, and where the gain came from",
            _speed(evidence),
            pictures=tuple(zip(("timeline_before.png", "timeline_after.png"), claimed or (), strict=False)),
        ),
        in_words(
            "What remains uncertain",
            "uncertain",
            *([Panel("The evidence leaves open", lead=doubts)] if doubts else []),
        ),
        in_words("What to try next", "next"),
    ]


def missing_from(evidence: Evidence, sections: Sequence[Section]) -> Panel:
    missing = [f"Your words on “{s.title}”: `lab.write`." for s in sections if s.asks and not s.words]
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
    return (
        (Panel(f"? `{evidence.result.name}` has had no size sweep", "not-judged"),) if evidence.result else ()
    )


def _speed(evidence: Evidence) -> tuple[Panel, ...]:
    result = evidence.result
    if result is None:
        return (Panel(f"No speed-up is claimed: there is no correct pass after `{evidence.baseline}`."),)
    if not (result.speed_up and result.before and result.after):
        tone: Status | None = "wrong-result" if result.parity.outcome == "failed" else None
        return (Panel(f"No speed-up is claimed for `{result.name}`: {result.withheld}.", tone),)
    whose = "The model solution of " if result.after.source == "recorded" else "Your "
    headline = Panel(
        f"{whose}`{result.name}` runs at {result.speed_up:.2f} × the speed of `{evidence.baseline}`",
        lead=(
            f"From {number(result.before.ms)} ms to {number(result.after.ms)} ms (p50): {result.after.origin}.",
            *filter(None, [evidence.target]),
        ),
    )
    if evidence.timelines is None:
        return headline, Panel("Where the gain came from is not known: that takes a timeline of both passes.")
    return headline, gain_panel(*evidence.timelines), *evidence.timelines[1].panels()


def gain_panel(before: Timeline, after: Timeline) -> Panel:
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
    if result and result.speed_up and result.after:
        if result.after.source == "recorded":
            doubts.append(
                "The times are a recording of the model solutions. Your own code has not been timed."
            )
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


def write_tuning_report(
    lab: CourseLab, sections: Sequence[Section], missing: Panel, earlier: Sequence[Entry], folder: Path
) -> None:
    """Leaves the page, the Markdown and its pictures in `folder`."""
    pictures = {name: timeline.picture().data for section in sections for name, timeline in section.pictures}
    values = {
        "lab": lab.id,
        "title": lab.definition.title,
        "sections": sections,
        "missing": missing,
        "earlier": ledger_panel("In the ledger, but not in this run of the notebook", earlier)
        if earlier
        else None,
        "pictures": {name: base64.b64encode(picture).decode() for name, picture in pictures.items()},
    }
    pages = {
        name: render(lab.course, name, **values) for name in (f"{REPORT_NAME}.html", f"{REPORT_NAME}.md")
    }
    for name, content in (pages | pictures).items():
        write_atomically(folder / name, content)
    for name in {"timeline_before.png", "timeline_after.png"} - set(
        pictures
    ):  # of a claim that no longer stands
        (folder / name).unlink(missing_ok=True)
