"""The structural handoff: pressure pictures and their author's words, as a page that a colleague can act on."""

from collections.abc import Mapping
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.course.definition import known
from kernellab.course.loading import built_in_course
from kernellab.judge.written import plain_text
from kernellab.methods.pressure.counts import FILL
from kernellab.methods.pressure.mismatches import size_text
from kernellab.methods.pressure.picture import Pressure
from kernellab.views.document import Block, Document, Panel, Paragraph, Picture, Section, Table
from kernellab.views.pages import save_document
from kernellab.views.text import number

# The author's parts, by name, with their headings.
PARTS = {
    "diagnosis": "The diagnosis, and why tuning would not cure it",
    "redesign": "The redesign",
    "proof": "How to tell that it worked, and when to give up",
    "numerics": "What could go wrong numerically",
    "architecture": "Which GPU architecture it needs",
    "owner": "Who takes it next",
}


def write_handoff(
    folder: str | Path, title: str, before: Pressure, after: Pressure | None = None, **words: str
) -> Path:
    """Leave handoff.html, handoff.md and their pictures in `folder`. `words` are named as in PARTS."""
    handoff = handoff_of(title, before, after, words, {})
    return save_document(handoff, Path(folder, "handoff"), built_in_course())[0]


def handoff_of(
    title: str,
    before: Pressure,
    after: Pressure | None,
    words: Mapping[str, str],
    more: Mapping[str, tuple[Panel, ...]],
) -> Document:
    """Its blocks are the title, what is still to write, and the sections. `more` is further evidence, by part."""
    if not isinstance(before, Pressure) or not isinstance(after, Pressure | None):
        raise UsageError("`before` and `after` are pressure pictures, as `pressure_of` returns them.")
    for name, text in words.items():
        known(name, PARTS, "part of a handoff called")
        if not isinstance(text, str):
            raise UsageError(f"The part `{name}` of a handoff is text, not {type(text).__name__}.")
    unbuilt = (Panel("The redesign has not been measured yet."),)
    evidence: dict[str, tuple[Block, ...]] = {
        "diagnosis": (before.mismatch_panel(),),
        "redesign": (_picture(after, "after"), *after.panels()) if after else unbuilt,
        "proof": (_comparison(before, after),) if after else (),
        "numerics": (_arithmetic(after or before),),
        "architecture": (_instructions(after or before),),
    }
    sections = [
        Section(
            heading,
            (*evidence.get(name, ()), *more.get(name, ())),
            plain_text(words.get(name, "")),
        )
        for name, heading in PARTS.items()
    ]
    status = Panel("Every part is written", "passed")
    if missing := [section.title for section in sections if not section.words]:
        status = Panel("Not ready to hand on", "not-shown", (f"Still to write: {'; '.join(missing)}.",))
    first = Section("What was measured", (_picture(before, "before"), before.table_panel()))
    return Document(
        "handoff", "Structural handoff", (Paragraph(title, is_quiet=True), status, first, *sections)
    )


def _picture(pressure: Pressure, when: str) -> Picture:
    return Picture(f"The pressure picture of {pressure.name}", pressure.figure, f"handoff_{when}.png")


def _comparison(before: Pressure, after: Pressure) -> Panel:
    def column(picture: Pressure) -> dict[str, str]:
        kernels = [kernel for kernel in picture.kernels if kernel.label != FILL]
        done = sum(kernel.flops for kernel in kernels)
        time = f"{number(picture.card.whole.p50)} ms" if picture.card else ""
        return {
            "launches": f"{sum(kernel.launches for kernel in kernels):,}",
            "intermediate bytes, written and read back": size_text(picture.tally.intermediate),
            "FLOPs done per FLOP needed": number(done / picture.needed_flops) if picture.needed_flops else "",
            "greatest imbalance": f"{max((kernel.imbalance or 1 for kernel in kernels), default=1):.1f}",
            "mismatches": ", ".join(m.kind for m in picture.mismatches if m.kind != "roof") or "none",
            "median time": f"{time}, recorded from {picture.recorded_of}" if picture.recorded_of else time,
        }

    old, new = column(before), column(after)
    rows = tuple((name, old[name], new[name]) for name in old if old[name] or new[name])
    table = Table(("", f"before: `{before.name}`", f"after: `{after.name}`"), rows)
    notes = []
    if before.workload != after.workload:
        notes.append("The two were counted on different workloads, so their counts cannot be compared.")
    if not (before.card and after.card) or before.recorded_of or after.recorded_of:
        notes.append("No speed-up is claimed: this code has not been timed on a card, before and after.")
    elif (before.card.gpu, before.card.workload) != (after.card.gpu, after.card.workload):
        notes.append("No speed-up is claimed: the two were timed on different cards or workloads.")
    else:
        ratio = number(before.card.whole.p50 / after.card.whole.p50)
        notes.append(
            f"On this {after.card.gpu}, `{after.name}` runs at {ratio} times the speed of `{before.name}`."
        )
    return Panel("Before and after", table=table, notes=tuple(notes))


def _arithmetic(picture: Pressure) -> Panel:
    sentences = {
        "flops_fp16": "float16 FLOPs.",
        "flops_fp32": "float32 FLOPs.",
        "flops_fp64": "float64 FLOPs.",
        "flops_tensor": "tensor-core FLOPs.",
        "special_function_ops": "results of approximate instructions, such as `ex2` and `rcp`.",
        "global_atomics": "global atomics, whose order can change from run to run.",
    }
    lines = [
        f"{count:,} {what}"
        for counter, what in sentences.items()
        if (count := sum(kernel.counts[counter] for kernel in picture.kernels))
    ]
    return Panel(
        f"The arithmetic of `{picture.name}`, as counted",
        lead=(" ".join(lines) or "None in floating point.",),
    )


def _instructions(picture: Pressure) -> Panel:
    used = {
        "asynchronous copies, which need sm_80 or later": "async_copy_bytes",
        "tensor cores, which need sm_70, or a later card for some shapes and types": "flops_tensor",
    }
    lines = [
        f"It uses {what}."
        for what, counter in used.items()
        if any(k.counts[counter] for k in picture.kernels)
    ]
    if picture.tally.shared_bytes:
        lines.append(f"Its largest block takes {picture.tally.shared_bytes:,} bytes of shared memory.")
    if picture.card and not picture.recorded_of:
        lines.append(f"It has run on an {picture.card.gpu}.")
    else:
        lines.append("It has run only on the emulator, as sm_80.")
    return Panel(f"What `{picture.name}` asks of a card", lead=(" ".join(lines),))
