"""adjustments.csv: the instructor's own decisions, and whether the work has changed since they were made.

The file is read, and never written over.
"""

import difflib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.course import Definition
from kernellab.course.receipt import digest
from kernellab.grading.assignment import WRITTEN, Assignment, markable
from kernellab.grading.notebooks import cells_behind
from kernellab.grading.submission import Submission, name_words
from kernellab.grading.tables import TableRow, as_text, figure, plain_number, read_rows
from kernellab.grading.times import Deadline, read_time

ADJUSTMENTS_FILE = "adjustments.csv"
ADJUSTMENT_COLUMNS = ("student", "exercise", "points", "comment", "due", "submitted", "file")
_WHOLE = ("", "total", "all", "*", "score")
_MOST_MISTAKES = 20
ADJUSTED_FILE = ".kernellab/adjusted.json"
_TO_CONFIRM = "Delete that row, or edit it to confirm it."


@dataclass(frozen=True)
class Adjustment:
    where: str  # the file and its row
    exercise: str = ""  # "" for the whole mark
    points: float | None = None
    is_excused: bool = False
    comment: str = ""
    due: datetime | None = None
    submitted: datetime | None = None
    file: str = ""
    is_for_group: bool = False


def read_adjustments(
    path: Path,
    definition: Definition,
    assignment: Assignment,
    students: Sequence[Submission],
    deadline: Deadline,
) -> tuple[list[list[Adjustment]], list[str]]:
    """For each student, their group's and then their own; and warnings."""
    rows = read_rows(path, ADJUSTMENT_COLUMNS[:3])[0] if path.is_file() else []
    found: list[list[Adjustment]] = [[] for _ in students]
    mistakes = []
    for row in rows:
        try:
            places, is_group = whose(row["student"], students)
            one = _adjustment(row, definition, assignment, students[places[0]], deadline, is_group)
            for place in places:
                _check_alone(one, found[place])
                found[place].append(one)
        except UsageError as error:
            mistakes.append(f"{path}, row {row.number}: {error}")
    if mistakes:
        raise UsageError("\n".join([*mistakes[:_MOST_MISTAKES], "No mark or page was changed."]))
    unread = {title for row in rows for title, text in row.cells.items() if text} - set(ADJUSTMENT_COLUMNS)
    warnings = [f"The column “{title}” of {path.name} is not read." for title in sorted(unread)]
    workbooks = (path.with_suffix(suffix) for suffix in (".xlsx", ".xls", ".ods", ".numbers"))
    warnings += [
        f"{other.name} is not read. Save it as {path.name}." for other in workbooks if other.exists()
    ]
    return [sorted(theirs, key=lambda one: not one.is_for_group) for theirs in found], warnings


def whose(text: str, students: Sequence[Submission]) -> tuple[list[int], bool]:
    """The places of the student or the group that `text` names, and whether it is a group."""
    if not text:
        raise UsageError("it names no student.")
    exact = [place for place, one in enumerate(students) if text in (one.student, as_text(one.student))]
    if len(exact) == 1:
        return exact, False
    wanted = _key(text)
    places = [
        place
        for place, one in enumerate(students)
        if wanted in (_key(name) for name in (one.bare_name, one.id, *one.logins) if name)
    ]
    members = [
        place
        for place, one in enumerate(students)
        if one.group and wanted in (_key(one.group), _key(f"group {one.group}"))
    ]
    if len(places) == 1 and not members:
        return places, False
    if members and not places:
        return members, True
    if places:
        names = " or ".join(students[place].student for place in places + members)
        advice = f", or “group {text}”" * bool(members)
        raise UsageError(f"“{text}” could be {names}. Write the name as grades.csv has it{advice}.")
    close = difflib.get_close_matches(text, [one.student for one in students], n=1)
    advice = (
        f"Did you mean “{close[0]}”?" if close else "Write a name or an id from grades.csv or the gradebook."
    )
    raise UsageError(f"no student is called “{text}”. {advice}")


def stored_name(text: str, students: Sequence[Submission]) -> str:
    """The name that the class has for a student, where `text` is any of theirs. An id may be on a group's work."""
    with suppress(UsageError):
        places, is_group = whose(text, students)
        one = students[places[0]]
        return text if is_group or one.student != one.bare_name else one.student
    return text


def _key(name: str) -> list[str]:
    """A spreadsheet makes 007 into 7, or into 7.0."""
    number = re.fullmatch(r"['#]?(\d+)(?:[.,]0+)?", name)
    return [number[1].lstrip("0")] if number else name_words(name)


def read_points(text: str, exercise: str, assignment: Assignment) -> float | None:
    if not text:
        return None
    name = exercise or "the lab"
    most = assignment.points.get(exercise, 0.0) if exercise else assignment.max_score
    if not most:
        raise UsageError(f"{name} carries no points. Give it some, as with --weight {name}=1.")
    points = plain_number(text, most)
    if points is None or points > most:
        raise UsageError(
            f"the points for {name.removeprefix(WRITTEN)} are a number from 0 to {most:g}, not “{text}”."
        )
    return points


def _adjustment(
    row: TableRow,
    definition: Definition,
    assignment: Assignment,
    student: Submission,
    deadline: Deadline,
    is_group: bool,
) -> Adjustment:
    name = row["exercise"]
    is_whole = name.casefold() in _WHOLE and name not in assignment.weights
    exercise = "" if is_whole else markable(definition, name)
    if exercise and exercise not in assignment.points and not exercise.startswith(WRITTEN):
        raise UsageError(f"{exercise} is not marked. Mark it with --weight {exercise}=1.")
    is_excused = row["points"].casefold() in ("ex", "excused")
    return Adjustment(
        f"{ADJUSTMENTS_FILE}, row {row.number}",
        exercise,
        None if is_excused else read_points(row["points"], exercise, assignment),
        is_excused,
        row["comment"],
        _extension(row["due"], deadline) if row["due"] else None,
        read_time(row["submitted"]) if row["submitted"] else None,
        _file(row["file"], student) if row["file"] else "",
        is_group,
    )


def _extension(text: str, deadline: Deadline) -> datetime:
    days = re.fullmatch(r"(?i)\+?(\d{1,3})(?:[.,]0+)? *(?:d|days?)?", text)
    if not days:
        return read_time(text)
    if deadline.due is None:
        raise UsageError("an extension in days needs the due date. Give it with --due.")
    return deadline.due + timedelta(days=int(days[1]))


def _file(text: str, student: Submission) -> str:
    """Any part of its path will do that no other has."""
    files = [one.file for one in student.candidates if one.notebook]
    wanted = text.replace("\\", "/").casefold()
    for test in (str.__eq__, lambda file, end: file.endswith(f"/{end}"), str.endswith, str.__contains__):
        if len(found := [file for file in files if test(file.casefold(), wanted)]) == 1:
            return found[0]
    raise UsageError(
        f"“{text}” does not name one of the notebooks of {student.student}: {'; '.join(files) or 'none'}."
    )


def _check_alone(new: Adjustment, earlier: Sequence[Adjustment]) -> None:
    """A student's own row may differ from their group's."""
    for old in (old for old in earlier if old.is_for_group == new.is_for_group):
        marks = [
            ("EX" if one.is_excused else one.points) for one in (old, new) if old.exercise == new.exercise
        ]
        for values in (marks, [old.due, new.due], [old.submitted, new.submitted], [old.file, new.file]):
            if len(set(values) - {None, ""}) > 1:
                raise UsageError(f"it contradicts {old.where}. Delete one of them.")


@dataclass(frozen=True)
class AdjustedRecord:
    """The format of ADJUSTED_FILE. Work is known by its digest."""

    # Of the last run, by student and exercise.
    work: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    made_for: Mapping[str, str] = field(default_factory=dict)  # by adjustment
    version: int = 1


def outdated(
    assignment: Assignment,
    students: Sequence[Submission],
    adjustments: Sequence[Sequence[Adjustment]],
    earlier: AdjustedRecord,
) -> tuple[list[list[str]], AdjustedRecord]:
    """The doubts for each student. A new row was made for the work of the last run: that is what its author saw."""
    doubts: list[list[str]] = []
    work, made_for = {}, dict(earlier.made_for)
    for student, theirs in zip(students, adjustments, strict=True):
        who = student.group or student.id or student.student
        work[who] = now = _work_of(assignment, student)
        doubts.append([])
        for one in theirs:
            if one.points is None and not (
                one.is_excused or one.file or one.submitted or (one.comment and not one.due)
            ):
                continue  # an extension holds for whatever comes
            key = short_digest((who, astuple(replace(one, where=""))))
            seen = (now | dict(earlier.work.get(who, {})))[one.exercise]
            if made_for.setdefault(key, seen) != now[one.exercise]:
                doubts[-1].append(f"The work has changed since {one.where} was written. {_TO_CONFIRM}")
            most = figure(assignment.points.get(one.exercise, assignment.max_score))
            if one.points and made_for.setdefault(f"{key}:out-of", most) != most:
                doubts[-1].append(
                    f"The points in {one.where} were out of {made_for[f'{key}:out-of']}, and are now out of {most}. "
                    + _TO_CONFIRM
                )
    return doubts, AdjustedRecord(work, made_for)


def short_digest(value: object) -> str:
    return digest(ascii(value).encode())[:10]


def _work_of(assignment: Assignment, student: Submission) -> dict[str, str]:
    cells = student.notebook.cells if student.notebook else ()
    helpers = student.notebook.helpers.values() if student.notebook else ()
    work: dict[str, object] = {
        name: [*(cells[n] for n in cells_behind(cells, name)), *helpers] for name in assignment.weights
    }
    work |= {WRITTEN + name: student.written.get(name) for name in assignment.questions}
    work[""] = sorted({(one.order[0], one.work) for one in student.candidates if one.work})
    return {name: short_digest(value) for name, value in work.items()}
