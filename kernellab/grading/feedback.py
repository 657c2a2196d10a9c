"""What one student is told: a page, and the same as Gradescope's results.json. Neither holds the seed."""

import hashlib
import json
import re
from dataclasses import dataclass, replace

from kernellab.course.loading import CourseLab
from kernellab.grading.assessment import Assessment
from kernellab.grading.assignment import Assignment
from kernellab.grading.grade import Grade, figure
from kernellab.grading.limits import clipped
from kernellab.grading.notebooks import Notebook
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


def file_stem(grade: Grade) -> str:
    """A file name of the student's own, on any file system. Where the name is not enough, a hash is added."""
    plain = re.sub(r"[^\w-]+", "_", grade.student).strip("_-").encode()[:100].decode(errors="ignore")
    if plain == grade.student and re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z\d_-]+", plain):
        return plain
    return f"{plain}.{hashlib.sha256(ascii((grade.student, grade.id)).encode()).hexdigest()[:8]}".lstrip(".")


def feedback_page(
    lab: CourseLab,
    assignment: Assignment,
    grade: Grade,
    assessment: Assessment | None,
    notebook: Notebook | None,
) -> str:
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
        row=grade,
        scheme=assignment,
        figure=figure,
        exercises=_exercises(lab, assignment, grade, assessment),
        has_kernels=any(step.name in assignment.weights for step in lab.definition.passes),
        incidents=incidents,
        answers=answers,
    )


def gradescope_results(
    lab: CourseLab, assignment: Assignment, grade: Grade, assessment: Assessment | None
) -> str:
    """What could not be judged has no score."""
    tests = [
        {"name": f"{exercise.name}: {exercise.title}", "max_score": exercise.weight}
        | ({} if exercise.points is None else {"score": exercise.points})
        | ({} if exercise.points is None else {"status": "passed" if passed else "failed"})
        | {"output": panel_text(exercise.evidence), "output_format": "text"}
        for exercise in _exercises(lab, assignment, grade, assessment)
        for passed in [grade.statuses[exercise.name] == "passed"]
    ]
    results = {} if grade.score is None else {"score": grade.score}
    output = "\n".join([f"Status: {grade.status}", *grade.notes])
    return json.dumps({**results, "output": output, "output_format": "text", "tests": tests}, indent=1) + "\n"


def _exercises(
    lab: CourseLab, assignment: Assignment, grade: Grade, assessment: Assessment | None
) -> list[_Exercise]:
    if assessment is None:
        return []
    definition = lab.definition
    results = Results(lab.id, "", assessment.gpu or "", 0, {}, assessment.verdicts, assessment.predictions)
    results.decisions = {name: dict(assessment.decisions.get(name, {})) for name in assessment.verdicts}
    exercises = []
    for exercise in (exercise for exercise in definition.exercises if exercise.name in assignment.weights):
        name, status = exercise.name, grade.statuses[exercise.name]
        panel = verdict_panel(definition, exercise, assessment.verdicts[name], results)
        if ratio := assessment.speed_ratios.get(name):
            target = definition.problem.spec.target
            speed = f"That is {ratio:.2f} times the speed of {target.of if target else 'a copy'}."
            panel = replace(panel, notes=(*panel.notes, speed))
        verdict, weight = f"{SYMBOLS[status]} {STATUS_TEXT[status]}", assignment.weights[name]
        exercises.append(_Exercise(name, exercise.title, verdict, grade.points[name], weight, panel))
    return exercises
