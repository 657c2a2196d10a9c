"""answers/QUESTION.csv: every student's written answer beside the model's, and the instructor's points.

A sheet is shared: the grader keeps the answers up to date, and keeps every cell that the instructor typed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.course.loading import CourseLab
from kernellab.grading.adjustments import Adjustment, read_points, short_digest, whose
from kernellab.grading.assignment import WRITTEN, Assignment
from kernellab.grading.submission import Submission
from kernellab.grading.tables import TableRow, as_text, csv_text, plain_number, read_rows
from kernellab.grading.written import model_answers

SHEETS_FOLDER = "answers"
_COLUMNS = (
    "student",
    "answer",
    "model_answer",
    "points",
    "comment",
    "out_of",
    "earlier",
    "question",
    "id",
    "version",
)
_THE_GRADERS = set(_COLUMNS) - {"points", "comment", "earlier"}


@dataclass
class Sheets:
    adjustments: list[list[Adjustment]]  # for each student
    changes: list[list[str]]  # notes of answers that have changed since they were marked
    rewritten: dict[Path, str] = field(default_factory=dict)  # the sheets to write
    edited: list[str] = field(default_factory=list)  # those of them that the instructor has typed in


def read_sheets(
    folder: Path, lab: CourseLab, assignment: Assignment, students: Sequence[Submission]
) -> Sheets:
    sheets, models = Sheets([[] for _ in students], [[] for _ in students]), model_answers(lab)
    for name, question in lab.definition.questions.items():
        path = folder / SHEETS_FOLDER / f"{name}.csv"
        rows, separator = read_rows(path, ("student", "points")) if path.is_file() else ([], ",")
        fixed = {
            "question": as_text(question),
            "model_answer": as_text(models.get(name, "")),
            "out_of": f"{assignment.written.get(WRITTEN + name, 0):g}",
        }
        table = _brought_up_to_date(path, rows, name, fixed, assignment, students, sheets)
        if [_filled(row) for row in table] != [_filled(row.cells) for row in rows]:
            titles = list(dict.fromkeys([*_COLUMNS, *(title for row in table for title in row)]))
            lines = [titles, *([row.get(title, "") for title in titles] for row in table)]
            sheets.rewritten[path] = "\ufeff" + csv_text(lines, separator)  # by which Excel knows UTF-8
            sheets.edited += [f"{SHEETS_FOLDER}/{path.name}"] * any(map(_is_typed_in, rows))
    return sheets


def _is_typed_in(row: TableRow) -> bool:
    return any(row[title] for title in row.cells.keys() - _THE_GRADERS)


def _filled(cells: Mapping[str, str]) -> dict[str, str]:
    return {title: text for title, text in cells.items() if text}


def _brought_up_to_date(
    path: Path,
    rows: Sequence[TableRow],
    name: str,
    fixed: Mapping[str, str],
    assignment: Assignment,
    students: Sequence[Submission],
    sheets: Sheets,
) -> list[dict[str, str]]:
    """The rows keep their order. Their points and comments are added to `sheets`."""

    def current(student: Submission, is_group: bool) -> dict[str, str]:
        answer = student.written.get(name, "")
        who, identity = (student.group, "") if is_group else (student.student, student.id)
        own = {"student": who, "id": identity, "answer": answer, "version": _version(answer)}
        return {**fixed, **{title: as_text(text) for title, text in own.items()}}

    table: list[dict[str, str]] = []
    rows_of: dict[int, int] = {}
    for row in rows:
        places, is_group = _whose(row, students)
        is_marked = bool(row["points"] or row["comment"])
        if not places or (places[0] in rows_of and not is_marked):
            table += [row.cells] * _is_typed_in(row)  # of somebody who has left the class, and may come back
            continue
        where = f"{SHEETS_FOLDER}/{path.name}, row {row.number}"
        try:
            if places[0] in rows_of:
                raise UsageError(f"{row['student']} is in row {rows_of[places[0]]} too. Delete one of them.")
            points = read_points(row["points"], WRITTEN + name, assignment)
            if points and plain_number(row["out_of"]) not in (None, 0, float(fixed["out_of"])):
                raise UsageError(
                    f"its points are out of {row['out_of']}, but {name} is now worth {fixed['out_of']}. "
                    "Bring the columns points and out_of up to date."
                )
        except UsageError as error:
            raise UsageError(f"{path}, row {row.number}: {error}") from None
        cells = row.cells | current(students[places[0]], is_group)
        if is_marked and row["version"] and row["version"].casefold() != cells["version"]:
            was = f"{row['points'] or 'No'} points, and “{row['comment']}”, for: {row['answer']} {row['earlier']}"
            cells |= {"points": "", "comment": "", "earlier": as_text(was)}
            points = None
        for place in places:
            rows_of[place] = row.number
            comment = cells.get("comment", "")
            sheets.adjustments[place].append(
                Adjustment(where, WRITTEN + name, points, False, comment, is_for_group=is_group)
            )
            if cells.get("earlier") and points is None and WRITTEN + name in assignment.written:
                sheets.changes[place].append(
                    f"The answer has changed since {where} was marked. Mark it again."
                )
        table.append(cells)
    new = [one for place, one in enumerate(students) if one.notebook and place not in rows_of]
    return table + list(
        {row["student"]: row for one in new for row in [current(one, bool(one.group))]}.values()
    )


def _version(answer: str) -> str:
    """With a letter in front, or a spreadsheet might take it for a number."""
    return "v" + short_digest(answer.split())


def _whose(row: TableRow, students: Sequence[Submission]) -> tuple[list[int], bool]:
    """By name, or by id where the name has changed. A group has no id, and its name may be somebody's."""
    for text in (row["student"], row["id"] or f"group {row['student']}"):
        try:
            return whose(text, students)
        except UsageError:
            continue
    return [], False
