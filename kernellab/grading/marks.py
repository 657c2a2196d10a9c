"""From verdicts to marks."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from kernellab.core.card import describe_need
from kernellab.core.errors import UsageError
from kernellab.course import Definition, TestDesign
from kernellab.course.definition import known
from kernellab.grading.assessment import Assessment
from kernellab.grading.intake import Handed
from kernellab.grading.limits import clipped
from kernellab.judge.verdict import Status, Verdict

RowStatus = Literal["graded", "needs-review", "unreadable", "left-out"]


@dataclass(frozen=True)
class Scheme:
    weights: Mapping[str, float]  # of the exercises that are judged, in the lesson's order
    partial: float  # the share for an answer that is correct, but does not show its pass
    needs: tuple[int, int] | None = None  # the compute capability without which the lab is left out

    @property
    def max_score(self) -> float:
        return math.fsum(self.weights.values())

    def points(self, verdict: Verdict) -> float | None:
        if verdict.status == "not-judged" and self.weights[verdict.name]:
            return None
        return self.weights[verdict.name] * {"passed": 1.0, "not-shown": self.partial}.get(
            verdict.status, 0.0
        )


@dataclass(frozen=True)
class Mark:
    status: Status
    points: float | None
    faults: tuple[str, ...]  # short, and the same for every student who made them


@dataclass(frozen=True)
class Row:
    """All that is kept in memory of one student."""

    student: str
    id: str
    file: str
    is_late: bool
    status: RowStatus
    marks: Mapping[str, Mark]
    notes: tuple[str, ...]
    speed_ratio: float | None = None

    @property
    def judged_score(self) -> float | None:
        points = [mark.points for mark in self.marks.values() if mark.points is not None]
        return math.fsum(points) if points else None

    @property
    def score(self) -> float | None:
        return None if any(mark.points is None for mark in self.marks.values()) else self.judged_score


def make_scheme(definition: Definition, settings: Iterable[str], partial: float) -> Scheme:
    """Each setting is NAME=POINTS, or several of those with commas between."""
    exercises = {exercise.name: exercise for exercise in definition.exercises}
    weights = {name: 1.0 for name, e in exercises.items() if isinstance(e, TestDesign) or e.is_marked}
    for setting in (part for text in settings for part in text.split(",")):
        name, _, value = (part.strip() for part in setting.partition("="))
        try:
            weight = float(value)
        except ValueError:
            weight = math.nan
        if not 0 <= weight < 1e9:
            raise UsageError(
                f"A weight is NAME=POINTS with points of 0 or more, such as pad=2.5, not {setting!r}."
            )
        weights[known(name, exercises, "exercise")] = weight
    if not 0 <= partial <= 1:
        raise UsageError(f"--partial is a share from 0 to 1, not {partial}.")
    if not any(weights.values()):
        raise UsageError(f"No exercise of “{definition.title}” carries marks. Give one some with --weight.")
    return Scheme(
        {name: weights[name] for name in exercises if name in weights},
        partial,
        None if definition.problem.is_emulated else definition.problem.needs,
    )


def mark(handed: Handed, assessment: Assessment | None, scheme: Scheme) -> Row:
    who = (handed.student, handed.id, handed.file, handed.is_late)
    if assessment is None or handed.notebook is None:
        return Row(*who, "unreadable", {}, handed.notes)
    verdicts = [assessment.judged[name].verdict for name in scheme.weights]
    if scheme.needs and assessment.capability != scheme.needs and assessment.is_settled:
        # For everybody: or those who tried would have no score, and the others a zero.
        why = f"This lab is judged only by `kernellab grade --gpu`, on {describe_need(scheme.needs)}."
        marks = {v.name: Mark(v.status, None, _faults(v)) for v in verdicts}
        return Row(*who, "left-out", marks, (why, *handed.notes))
    marks = {v.name: Mark(v.status, scheme.points(v), _faults(v)) for v in verdicts}
    notes, numbers = list(handed.notes), handed.notebook.numbers
    unjudged: dict[str, list[str]] = {}
    for verdict in verdicts:
        if verdict.status == "not-judged":
            unjudged.setdefault(clipped(verdict.message, 300), []).append(verdict.name)
    notes += [f"Could not judge {', '.join(names)}: {cause}" for cause, names in unjudged.items()]
    notes += [
        f"{name} is answered in {len(cells)} cells; the last, cell {numbers[cells[-1]]}, counts."
        for name, cells in assessment.answered_in.items()
        if len(cells) > 1
    ]
    errors = [incident for incident in assessment.incidents if incident.kind != "left-out"]
    notes += [f"Cell {numbers[error.cell]}: {clipped(error.text, 200)}" for error in errors[:3]]
    is_open = handed.needs_review or any(found.points is None for found in marks.values())
    ratios = [found.speed_ratio for found in assessment.judged.values() if found.speed_ratio]
    return Row(*who, "needs-review" if is_open else "graded", marks, tuple(notes), max(ratios, default=None))


def _faults(verdict: Verdict) -> tuple[str, ...]:
    faults: list[str] = [finding.kind for finding in verdict.findings]
    faults += [f"missed: {check.label}" for check in verdict.checks if not check.met]
    if verdict.status in ("wrong-result", "does-not-compile"):
        faults.append(verdict.status.replace("-", " "))
    return tuple(dict.fromkeys(faults))


def figure(value: float | None) -> str:
    """A score, or nothing where there is none."""
    return "" if value is None else f"{value:.4f}".rstrip("0").rstrip(".")
