"""The lab report: report.html (self-contained), report.md and the roofline beside it."""

import base64
from dataclasses import fields
from pathlib import Path

from kernellab.core.evidence import Counters
from kernellab.core.storage import write_atomically
from kernellab.course.loading import CourseLab
from kernellab.figures.roofline import draw_roofline
from kernellab.figures.style import styled, to_png
from kernellab.judge.results import Results
from kernellab.judge.roofline import roofline_of
from kernellab.judge.speed import speed_report
from kernellab.views import verdicts as tables
from kernellab.views.templates import render

ROOFLINE_FILE = "roofline.png"


def write_report(lab: CourseLab, results: Results, folder: Path) -> list[Path]:
    """Returns the files written."""
    definition, speeds = lab.definition, speed_report(lab, results)
    files: dict[str, str | bytes] = {}
    roofline = None
    if speeds:
        with styled():
            picture = to_png(draw_roofline(roofline_of(definition, results, speeds)))
        files[ROOFLINE_FILE] = picture
        roofline = {"file": ROOFLINE_FILE, "base64": base64.b64encode(picture).decode()}
    exercises = []
    for exercise in definition.exercises:
        verdict = tables.verdict_of(results, exercise.name)
        exercises.append(
            {
                "title": exercise.title,
                "hypothesis": getattr(exercise, "hypothesis", ""),
                "verdict": tables.verdict_panel(definition, exercise, verdict, results),
                "counters": _nonzero(verdict.counters),
            }
        )
    values = {
        "lab": lab.id,
        "title": definition.title,
        "results": results,
        "spec": definition.problem.spec.rows() if definition.ladder else [],
        "progress": tables.progress_panel(definition, results),
        "exercises": exercises,
        "has_decisions": bool(definition.decisions),
        "speed": speeds and tables.speed_panel(definition.problem, speeds),
        "roofline": roofline,
        "answers": [(question, results.written.get(name)) for name, question in definition.questions.items()],
    }
    pages = {f"report.{kind}": render(lab.course, f"lab_report.{kind}", **values) for kind in ("html", "md")}
    for name, content in (pages | files).items():
        write_atomically(folder / name, content)
    return [folder / name for name in pages | files]


def _nonzero(counters: Counters | None) -> list[tuple[str, int]]:
    values = [(spec.name, getattr(counters, spec.name)) for spec in fields(counters)] if counters else []
    return [(name, value) for name, value in values if isinstance(value, int) and value]
