"""The lab report: report.html, report.md and the roofline beside it."""

from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from pathlib import Path

from kernellab.course import Definition
from kernellab.course.definition import Exercise
from kernellab.course.loading import CourseLab
from kernellab.figures.roofline import draw_roofline
from kernellab.judge.results import Results
from kernellab.judge.roofline import lab_roofline
from kernellab.judge.speed import speed_report
from kernellab.views.answers import answers_panels, predictions_panels
from kernellab.views.document import Block, Document, Paragraph, Picture, Section, Table
from kernellab.views.pages import save_document
from kernellab.views.speed import times_panels
from kernellab.views.text import number
from kernellab.views.verdicts import progress_panel, verdict_of, verdict_panel

ROOFLINE_FILE = "roofline.png"


def write_report(lab: CourseLab, results: Results, folder: Path) -> list[Path]:
    """Returns the files written."""
    report = Document("lab_report", f"Report on {lab.definition.title}", tuple(_blocks(lab, results)))
    return save_document(report, folder / "report", lab.course, lab.id)


def _blocks(lab: CourseLab, results: Results) -> Iterator[Block]:
    definition = lab.definition
    yield progress_panel(definition, results)
    if definition.ladder:
        yield Section("Spec", (Table(("", ""), tuple(definition.problem.spec.rows())),))
    run = (
        f"`{lab.id}` was run with seed {results.seed}, on the {results.backend} back end ({results.device})."
    )
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    yield Section("Hardware and versions", (Paragraph(run), Paragraph(versions, is_quiet=True)))
    yield Section(
        "Exercises" if definition.decisions else "Passes",
        tuple(Section(e.title, tuple(_exercise(definition, e, results))) for e in definition.exercises),
    )
    if speeds := speed_report(lab, results):
        estimates = {step.name: results.estimates.get(step.name) for step in definition.ladder}
        draw = partial(draw_roofline, lab_roofline(definition, results.card, estimates, speeds))
        roofline = Picture("The roofline, with every pass", draw, ROOFLINE_FILE)
        yield Section("Times and roofline", (*times_panels(definition, results, speeds), roofline))
    if said := (*predictions_panels(definition, results), *answers_panels(definition, results)):
        yield Section("In your words", said)


def _exercise(definition: Definition, exercise: Exercise, results: Results) -> Iterator[Block]:
    verdict = verdict_of(results, exercise.name)
    if hypothesis := getattr(exercise, "hypothesis", ""):
        yield Paragraph(f"Hypothesis: {hypothesis}")
    yield verdict_panel(definition, exercise, verdict, results, results.estimates.get(exercise.name))
    if counters := verdict.counters:
        values = ((spec.name, getattr(counters, spec.name)) for spec in fields(counters))
        rows = tuple(
            (f"`{name}`", number(value)) for name, value in values if isinstance(value, int) and value
        )
        yield Section("All counters, from the emulator", (Table(("", ""), rows),), is_folded=True)
