"""What one student is told: a page, and the same as Gradescope's results.json. Neither holds the seed."""

import hashlib
import json
import re
from dataclasses import dataclass, replace

from kernellab.course import Decision
from kernellab.course.loading import CourseLab
from kernellab.grading.assessment import Assessment, Incident
from kernellab.grading.assignment import WRITTEN, Assignment
from kernellab.grading.grade import Grade
from kernellab.grading.limits import clipped
from kernellab.grading.notebooks import CodeLine, Notebook, cells_behind, code_lines
from kernellab.grading.submission import Submission
from kernellab.grading.tables import figure
from kernellab.judge.results import Results
from kernellab.judge.verdict import Status, status_text
from kernellab.views.document import Panel
from kernellab.views.pages import render
from kernellab.views.render import panel_text
from kernellab.views.verdicts import SYMBOLS, verdict_panel

_CONTEXT_LINES = 3
_NEXT_STEP: dict[Status, str] = {
    "wrong-result": "Run this cell in your notebook, and compare your result with the reference's at the size "
    "that is named above. Work out by hand which thread writes the first wrong element.",
    "unsafe": "Mend the first finding, and run the cell again: the others often follow from it. A kernel with a "
    "finding can give the right result in one run, and a wrong one in the next.",
    "not-shown": "The result is right. Read the lesson's part on this pass again, and change the kernel until "
    "each count with a ✗ meets its bound.",
    "does-not-compile": "Mend the error above. Then restart the kernel and run all cells, to see that the answer "
    "does not depend on something that you ran earlier.",
    "not-attempted": "Fill in each TODO, and run the cell until its verdict is ✓. The hints below it in the "
    "lesson give one step at a time.",
    "not-judged": "Nothing, for now: this is not counted as wrong, and your instructor decides.",
}
_NEXT_DECISION = "Work out again each part that has a ✗, from the figures in the lesson."
_ABOUT_THE_SCORE = {
    "needs-review": "This score is provisional, and lacks the points of what could not be judged. Tell your "
    "instructor if you cannot mend the cause.",
    "unreadable": "Nothing could be graded. Hand in the lab's notebook, as an .ipynb file.",
    "excused": "You are excused from this lab, so this score does not count.",
}
_INCIDENT_TEXT = {"raised": "raised an error", "stopped": "was stopped", "left-out": "was passed over"}


@dataclass(frozen=True)
class _Exercise:
    name: str
    title: str
    verdict: str
    points: float | None
    weight: float
    evidence: Panel
    is_lost: bool  # in part, at least
    next_step: str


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
    submission: Submission,
) -> str:
    notebook, incidents, answers, code_of = submission.notebook, [], [], {}
    if assessment and notebook:
        incidents = [_in_context(notebook, incident) for incident in assessment.incidents]
        answers = [(text, submission.written.get(name)) for name, text in lab.definition.questions.items()]
        code_of = {name: _code(notebook, assessment, name) for name in assignment.weights}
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
        questions=[WRITTEN + name for name in lab.definition.questions],
        code_of=code_of,
    )


def _in_context(notebook: Notebook, incident: Incident) -> tuple[str, str, str]:
    """A heading, the error, and the lines around it."""
    lines = list(enumerate(notebook.cells[incident.cell].lstrip("\n").split("\n"), 1))
    first = max(0, incident.line - 1 - _CONTEXT_LINES)
    code = "\n".join(
        f"{'>' if number == incident.line else ' '}{number:3} {clipped(line, 200)}"
        for number, line in lines[first : first + 2 * _CONTEXT_LINES + 1]
    )
    where = f", line {incident.line}," if incident.line else ""
    return (
        f"Cell {notebook.numbers[incident.cell]}{where} {_INCIDENT_TEXT[incident.kind]}",
        incident.text,
        code,
    )


def _code(notebook: Notebook, assessment: Assessment, name: str) -> list[tuple[int, list[CodeLine]]]:
    """The answer's cells by number, with the lines marked that its verdict names.

    Those count from the top of the cell that holds the kernel: where there are several, the one that has their text.
    """
    verdict, indices = assessment.verdicts[name], cells_behind(notebook.cells, name)
    blamed = [(finding.line, finding.source) for finding in verdict.findings] + [(verdict.line, "")]
    blamed += [(check.line, "") for check in verdict.checks if not check.met]
    cells = []
    for index in indices:
        lines = dict(enumerate(notebook.cells[index].lstrip("\n").split("\n"), 1))
        marked = {
            n
            for n, text in blamed
            if n in lines and (text.strip() in lines[n] if text else len(indices) == 1)
        }
        marked |= {one.line for one in assessment.incidents if one.cell == index and one.kind != "left-out"}
        marked |= {n for n, text in lines.items() if text.lstrip().startswith("TODO")}
        cells.append((notebook.numbers[index], code_lines(notebook.cells[index], marked)))
    return cells


def gradescope_results(
    lab: CourseLab, assignment: Assignment, grade: Grade, assessment: Assessment | None
) -> str:
    """Gradescope needs a score. Where there is none yet, it gets the points so far, and the text says so."""
    tests = []
    for exercise in _exercises(lab, assignment, grade, assessment):
        test = {"name": f"{exercise.name}: {exercise.title}", "max_score": exercise.weight}
        if exercise.points is not None:
            has_passed = grade.statuses[exercise.name] == "passed"
            test |= {"score": exercise.points, "status": "passed" if has_passed else "failed"}
        output = panel_text(exercise.evidence)
        if exercise.is_lost and exercise.next_step:
            output += f"\n\nWhat to do next: {exercise.next_step}"
        tests.append(test | {"output": output, "output_format": "text"})
    so_far = max(0.0, (grade.judged_score or 0) * grade.scale - grade.penalty)
    status = f"Status: {grade.status}. {_ABOUT_THE_SCORE.get(grade.status, '')}".strip()
    results = {
        "score": so_far if grade.score is None else grade.score,
        "output": "\n".join([status, *grade.comments.values(), *grade.notes]),
        "output_format": "text",
        "extra_data": {"status": grade.status},
        "tests": tests,
    }
    return json.dumps(results, indent=1) + "\n"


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
        name, status = exercise.name, assessment.verdicts[exercise.name].status
        panel = verdict_panel(definition, exercise, assessment.verdicts[name], results)
        if ratio := assessment.speed_ratios.get(name):
            target = definition.problem.spec.target
            speed = f"That is {ratio:.2f} times the speed of {target.of if target else 'a copy'}."
            panel = replace(panel, notes=(*panel.notes, speed))
        verdict = f"{SYMBOLS[status]} {status_text(assessment.verdicts[name])}"
        weight = assignment.weights[name]
        points, is_decision = grade.points.get(name), isinstance(exercise, Decision)
        is_lost = name in grade.points and (points or 0) < weight
        step = _NEXT_DECISION if is_decision and status == "wrong-result" else _NEXT_STEP.get(status, "")
        exercises.append(_Exercise(name, exercise.title, verdict, points, weight, panel, is_lost, step))
    return exercises
