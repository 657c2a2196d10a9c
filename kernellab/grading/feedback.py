"""What one student is told: a page, and the same as Gradescope's results.json. Neither holds the seed."""

import hashlib
import json
import re
from dataclasses import dataclass, replace

from kernellab.course.loading import CourseLab
from kernellab.grading.assessment import Assessment
from kernellab.grading.batch import Outcome
from kernellab.grading.limits import clipped
from kernellab.grading.marks import Row, Scheme, figure
from kernellab.judge.results import Results
from kernellab.judge.verdict import STATUS_TEXT
from kernellab.views.document import Panel
from kernellab.views.pages import render
from kernellab.views.render import panel_text
from kernellab.views.verdicts import SYMBOLS, verdict_panel

_CONTEXT_LINES = 3
_INCIDENT_TEXT = {"raised": "raised an error", "stopped": "was stopped", "left-out": "was passed over"}


@dataclass(frozen=True)
class _Exercise:
    name: str
    title: str
    verdict: str
    points: float | None
    weight: float
    evidence: Panel


def file_stem(row: Row) -> str:
    """A file name of the student's own, on any file system. Where the name is not enough, a hash is added."""
    plain = re.sub(r"[^\w-]+", "_", row.student).strip("_-").encode()[:100].decode(errors="ignore")
    if plain == row.student and re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z\d_-]+", plain):
        return plain
    return f"{plain}.{hashlib.sha256(ascii((row.student, row.id)).encode()).hexdigest()[:8]}".lstrip(".")


def feedback_page(lab: CourseLab, outcome: Outcome, row: Row, scheme: Scheme) -> str:
    assessment, notebook = outcome.assessment, outcome.handed.notebook
    incidents, answers = [], []
    if assessment and notebook:
        for incident in assessment.incidents:
            lines = list(enumerate(notebook.cells[incident.cell].lstrip("\n").split("\n"), 1))
            first = max(0, incident.line - 1 - _CONTEXT_LINES)
            where = f"Cell {notebook.numbers[incident.cell]}" + (
                f", line {incident.line}," if incident.line else ""
            )
            code = "\n".join(
                f"{'>' if number == incident.line else ' '}{number:3} {clipped(line, 200)}"
                for number, line in lines[first : first + 2 * _CONTEXT_LINES + 1]
            )
            incidents.append((f"{where} {_INCIDENT_TEXT[incident.kind]}", incident.text, code))
        answers = [(text, assessment.written.get(name)) for name, text in lab.definition.questions.items()]
    return render(
        lab.course,
        "feedback.html",
        title=lab.definition.title,
        row=row,
        scheme=scheme,
        figure=figure,
        exercises=_exercises(lab, assessment, row, scheme),
        has_kernels=any(step.name in scheme.weights for step in lab.definition.passes),
        incidents=incidents,
        answers=answers,
    )


def gradescope_results(lab: CourseLab, outcome: Outcome, row: Row, scheme: Scheme) -> str:
    """What could not be judged has no score."""
    tests = [
        {"name": f"{exercise.name}: {exercise.title}", "max_score": exercise.weight}
        | ({} if exercise.points is None else {"score": exercise.points})
        | ({} if exercise.points is None else {"status": "passed" if passed else "failed"})
        | {"output": panel_text(exercise.evidence), "output_format": "text"}
        for exercise in _exercises(lab, outcome.assessment, row, scheme)
        for passed in [row.marks[exercise.name].status == "passed"]
    ]
    results = {} if row.score is None else {"score": row.score}
    output = "\n".join([f"Status: {row.status}", *row.notes])
    return json.dumps({**results, "output": output, "output_format": "text", "tests": tests}, indent=1) + "\n"


def _exercises(lab: CourseLab, assessment: Assessment | None, row: Row, scheme: Scheme) -> list[_Exercise]:
    if assessment is None:
        return []
    definition = lab.definition
    verdicts = {name: found.verdict for name, found in assessment.judged.items()}
    results = Results(lab.id, "", assessment.gpu or "", 0, {}, verdicts, dict(assessment.predictions))
    results.decisions = {name: dict(found.given) for name, found in assessment.judged.items()}
    exercises = []
    for exercise in definition.exercises:
        if judged := assessment.judged.get(exercise.name):
            name, status = exercise.name, judged.verdict.status
            panel = verdict_panel(definition, exercise, judged.verdict, results)
            if judged.speed_ratio:
                target = definition.problem.spec.target
                speed = f"That is {judged.speed_ratio:.2f} times the speed of {target.of if target else 'a copy'}."
                panel = replace(panel, notes=(*panel.notes, speed))
            verdict = f"{SYMBOLS[status]} {STATUS_TEXT[status]}"
            exercises.append(
                _Exercise(name, exercise.title, verdict, row.marks[name].points, scheme.weights[name], panel)
            )
    return exercises
