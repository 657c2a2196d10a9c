"""A student's grade: the assignment's points for their verdicts, then lateness and the instructor's decisions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from kernellab.grading.adjustments import ADJUSTMENTS_FILE, Adjustment
from kernellab.grading.assessment import Assessment
from kernellab.grading.assignment import WRITTEN, Assignment
from kernellab.grading.limits import clipped
from kernellab.grading.partial_credit import PartialCredit
from kernellab.grading.sheets import SHEETS_FOLDER
from kernellab.grading.submission import Submission
from kernellab.grading.tables import figure
from kernellab.grading.times import Deadline, time_text
from kernellab.judge.verdict import ShownStatus, Verdict, shown_status, status_text

_NO_CREDIT: dict[bool | None, str] = {
    False: "{} is correct, but earns no partial credit: the pass's own count is no better than before it.",
    None: "{} is correct, but its partial credit is open: this course has no model solutions to compare it with.",
}


@dataclass(frozen=True)
class Grade:
    """A row of grades.csv."""

    student: str
    id: str
    file: str = ""
    is_late: bool = False
    status: Literal["graded", "needs-review", "unreadable", "excused", "past-cutoff", "missing"] = (
        "unreadable"
    )
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # what the instructor has to settle; the student is not shown them
    group: str = ""
    is_enrolled: bool = True
    # By exercise, and empty if there was no notebook. One from which the student is excused has no points.
    points: Mapping[str, float | None] = field(default_factory=dict)  # None if yet to be judged or marked
    statuses: Mapping[str, ShownStatus] = field(default_factory=dict)
    faults: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # worded alike for every student
    hidden_faults: Mapping[str, str] = field(default_factory=dict)  # for the class page alone
    speed_ratio: float | None = None
    # The instructor's decisions. The whole mark goes by the name "".
    adjusted: tuple[str, ...] = ()
    comments: Mapping[str, str] = field(default_factory=dict)
    whole_mark: float | None = None
    scale: float = 1.0  # makes up for excused exercises
    penalty: float = 0.0

    @property
    def judged_score(self) -> float | None:
        judged = [points for points in self.points.values() if points is not None]
        return math.fsum(judged) if judged else None

    @property
    def score(self) -> float | None:
        if self.whole_mark is not None:
            return self.whole_mark
        if None in self.points.values() or self.judged_score is None:
            return None
        return max(0.0, self.judged_score * self.scale - self.penalty)

    @property
    def is_settled(self) -> bool:
        return self.status in ("graded", "excused")


def make_grade(
    assignment: Assignment, submission: Submission, assessment: Assessment | None, credit: PartialCredit
) -> Grade:
    """What the grader gives, before lateness and the instructor's decisions."""
    grade = Grade(
        submission.student,
        submission.id,
        submission.file,
        submission.is_late,
        "missing" if submission.is_missing else "past-cutoff" if submission.is_past_cutoff else "unreadable",
        submission.notes,
        submission.doubts,
        submission.group,
        submission.is_enrolled,
    )
    if assessment is None or submission.notebook is None:
        return grade
    verdicts = {name: assessment.verdicts[name] for name in assignment.weights}
    weights = assignment.weights
    partly = {
        name: credit.is_earned(verdict)
        for name, verdict in verdicts.items()
        if verdict.status == "not-shown" and weights[name] * assignment.partial
    }
    points: dict[str, float | None] = {}
    for name, verdict in verdicts.items():
        is_open = (verdict.status == "not-judged" and weights[name]) or partly.get(name, False) is None
        share = 1.0 if verdict.status == "passed" else assignment.partial if partly.get(name) else 0.0
        points[name] = None if is_open else weights[name] * share
    points |= {
        name: None if name.removeprefix(WRITTEN) in submission.written else 0.0 for name in assignment.written
    }
    unearned = [_NO_CREDIT[earned].format(name) for name, earned in partly.items() if not earned]
    return replace(
        grade,
        status="needs-review" if submission.needs_review or None in points.values() else "graded",
        notes=(*grade.notes, *unearned, *_notes(verdicts, assessment, submission.notebook.numbers)),
        points=points,
        statuses={name: shown_status(verdict) for name, verdict in verdicts.items()},
        faults={name: _faults(verdict) for name, verdict in verdicts.items()},
        hidden_faults=assessment.hidden_faults,
        speed_ratio=max(assessment.speed_ratios.values(), default=None),
    )


def _notes(verdicts: Mapping[str, Verdict], assessment: Assessment, numbers: tuple[int, ...]) -> list[str]:
    unjudged: dict[str, list[str]] = {}
    for name, verdict in verdicts.items():
        if verdict.status == "not-judged":
            unjudged.setdefault(clipped(verdict.message, 300), []).append(name)
    notes = [f"Could not judge {', '.join(names)}: {cause}" for cause, names in unjudged.items()]
    notes += [
        f"{name} is answered in {len(cells)} cells; the last, cell {numbers[cells[-1]]}, counts."
        for name, cells in assessment.answered_in.items()
        if len(cells) > 1
    ]
    errors = [incident for incident in assessment.incidents if incident.kind != "left-out"]
    return notes + [f"Cell {numbers[error.cell]}: {clipped(error.text, 200)}" for error in errors[:3]]


def _faults(verdict: Verdict) -> tuple[str, ...]:
    faults: list[str] = [finding.kind for finding in verdict.findings]
    faults += [f"missed: {check.label}" for check in verdict.checks if not check.met]
    if verdict.status in ("wrong-result", "does-not-compile"):
        faults.append(status_text(verdict))
    return tuple(dict.fromkeys(faults))


def final_grade(
    grade: Grade,
    assignment: Assignment,
    submission: Submission,
    deadline: Deadline,
    adjustments: Sequence[Adjustment],
    doubts: Sequence[str] = (),
    changes: Sequence[str] = (),
) -> Grade:
    """Of two adjustments the later counts. A whole mark settles everything but the `doubts`, which are about them.

    `changes` say why a written answer is to be marked again.
    """
    comments: dict[str, str] = {}
    for one in (one for one in adjustments if one.comment):
        comments[one.exercise] = f"{comments.get(one.exercise, '')}\n{one.comment}".strip()
    marks = {one.exercise: one for one in adjustments if one.is_excused or one.points is not None}
    whole = marks.pop("", None)
    adjusted = tuple(name for name, one in marks.items() if one.where.startswith(ADJUSTMENTS_FILE))
    if marks:
        points = dict.fromkeys(assignment.points) | dict(grade.points)
        for name, one in marks.items():
            points[name] = one.points
            if one.is_excused:
                del points[name]
        left = math.fsum(assignment.points.get(name, 0.0) for name in points)
        grade = replace(grade, points=points, scale=assignment.max_score / (left or 1))
        whole = whole or (None if left else Adjustment("", is_excused=True))
    grade = replace(
        _with_lateness(grade, assignment, submission, deadline), comments=comments, adjusted=adjusted
    )
    if whole:
        return replace(
            grade,
            status="needs-review" if doubts else "excused" if whole.is_excused else "graded",
            points={} if whole.is_excused else grade.points,
            whole_mark=whole.points,
            penalty=0.0,
            adjusted=("", *adjusted),
            doubts=tuple(doubts),
        )
    if not marks and grade.status not in ("graded", "needs-review"):
        return replace(grade, doubts=(*grade.doubts, *doubts))
    doubts = [*grade.doubts, *doubts, *(changes if None in grade.points.values() else ()), *_open(grade)]
    return replace(grade, status="needs-review" if doubts else "graded", doubts=tuple(doubts))


def _open(grade: Grade) -> list[str]:
    names = [name for name, points in grade.points.items() if points is None]
    sheets = [
        f"{SHEETS_FOLDER}/{name.removeprefix(WRITTEN)}.csv" for name in names if name.startswith(WRITTEN)
    ]
    exercises = [name for name in names if not name.startswith(WRITTEN)]
    doubts = [f"Give points for {', '.join(exercises)} in {ADJUSTMENTS_FILE}."] if exercises else []
    return [*doubts, f"Yet to be marked in {', '.join(sheets)}."] if sheets else doubts


def _with_lateness(grade: Grade, assignment: Assignment, submission: Submission, deadline: Deadline) -> Grade:
    """Where there is a time and a due date they decide, and else the LMS's own word."""
    deadline, time = deadline.extended(submission.due), submission.time
    is_late = deadline.is_late(time) if time and deadline.due else submission.is_late
    grade = replace(grade, is_late=is_late)
    if not is_late or not submission.notebook:
        return grade
    share = deadline.share_lost(time)
    if share is None or (not time and (deadline.cutoff or (submission.due and share))):
        doubt = f"It is late, but its time is not known. Put that in {ADJUSTMENTS_FILE}, as “submitted”."
        return replace(grade, doubts=(*grade.doubts, doubt))
    if not share:
        return grade
    when = (
        f"It came at {time_text(time)}, and was due at {time_text(deadline.due)}. "
        if time and deadline.due
        else ""
    )
    penalty = share * assignment.max_score
    note = f"{when}Late work loses {deadline.penalty_text}: here {figure(penalty)}."
    return replace(grade, penalty=penalty, notes=(*grade.notes, note))
