"""The term table: several labs' marks folders, with one row for each student."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.course.loading import stands_for
from kernellab.grading.filling import FILLED_FILE, FilledRecord
from kernellab.grading.folder import GRADES_FILE, read_record
from kernellab.grading.submission import name_words
from kernellab.grading.tables import as_text, csv_text, figure, plain_number, read_rows


@dataclass(frozen=True)
class TermMark:
    student: str
    id: str
    share: float | None  # of the lab's points; None while it is open
    is_excused: bool = False
    note: str = ""
    is_numbered_anew: bool = False  # the id is Moodle's, which holds for one assignment


@dataclass(frozen=True)
class TermLab:
    id: str
    points: float
    marks: Sequence[TermMark]
    is_left_out: bool = False  # marks of the first release, which could not judge lab 13 without its card


@dataclass
class TermRow:
    student: str
    id: str
    marks: dict[str, TermMark] = field(default_factory=dict)  # by lab

    @property
    def is_numbered_anew(self) -> bool:
        return any(mark.is_numbered_anew for mark in self.marks.values())


def read_lab(folder: Path) -> TermLab:
    """A mark that somebody entered in the LMS stands, as it does there."""
    path = folder / GRADES_FILE
    rows = read_rows(path, ("student", "lab", "status", "score", "max_score"))[0] if path.is_file() else []
    if not rows:
        raise UsageError(f"{folder} holds no marks. Name folders that `kernellab grade --out` wrote.")
    marks = {}
    for row in rows:
        try:
            points = float(row["max_score"].replace(",", "."))
            share = float(row["score"].replace(",", ".")) / points if row["status"] == "graded" else None
        except (ValueError, ZeroDivisionError):
            raise UsageError(
                f"{path}, row {row.number}: a score is not a number. Grade that lab again."
            ) from None
        student, identity = row["student"].removeprefix("'"), row["id"].removeprefix("'")
        status = row["status"]
        note = "" if status in ("graded", "excused") else status
        mark = TermMark(
            student, identity, 0.0 if status == "past-cutoff" else share, status == "excused", note
        )
        marks[student if identity in marks else identity or student] = mark
    for one in read_record(folder / FILLED_FILE, FilledRecord).standing:
        if one.mark:
            note = f"the gradebook's {one.mark} counts"
            marks[one.id] = TermMark(one.student, one.id, one.share, one.is_excused, note)
        else:
            marks.setdefault(one.id, TermMark(one.student, one.id, 0.0, note="missing"))
    is_moodle = any("_assignsubmission_" in row["file"] for row in rows)
    found = [replace(mark, is_numbered_anew=is_moodle) for mark in marks.values()]
    return TermLab(rows[0]["lab"], points, found, all(row["status"] == "left-out" for row in rows))


def read_worth(labs: Sequence[TermLab], settings: Iterable[str]) -> dict[str, float]:
    """Each setting is LAB=POINTS, or several of those with commas between."""
    worth = {lab.id: lab.points for lab in labs}
    if not labs or len(worth) < len(labs):
        raise UsageError(
            f"Name one marks folder for each lab. These hold: {', '.join(lab.id for lab in labs) or 'none'}."
        )
    for setting in (part for text in settings for part in text.split(",")):
        name, _, value = (part.strip() for part in setting.partition("="))
        meant = [lab for lab in worth if stands_for(name, lab)]
        if len(meant) != 1 or (points := plain_number(value)) is None:
            raise UsageError(f"A weight is LAB=POINTS, for one of {', '.join(worth)}, not {setting!r}.")
        worth[meant[0]] = points
    return worth


def term_rows(labs: Sequence[TermLab]) -> list[TermRow]:
    """Students are matched by id and name, or else by whichever of them is certain."""
    rows: list[TermRow] = []
    for lab in labs:
        waiting = list(lab.marks)
        for test in (_has_both, _has_name, _has_id):
            for mark in list(waiting):
                free = [row for row in rows if lab.id not in row.marks and test(row, mark)]
                if len(free) == 1 and sum(test(free[0], other) for other in waiting) == 1:
                    free[0].marks[lab.id], free[0].id = mark, free[0].id or mark.id
                    waiting.remove(mark)
        rows += [TermRow(mark.student, mark.id, {lab.id: mark}) for mark in waiting]
    return sorted(rows, key=lambda row: (row.student.casefold(), row.id))


def _has_both(row: TermRow, mark: TermMark) -> bool:
    return row.id == mark.id and _has_name(row, mark)


def _has_name(row: TermRow, mark: TermMark) -> bool:
    if row.id and mark.id and row.id != mark.id and not (row.is_numbered_anew and mark.is_numbered_anew):
        return False
    return any(_spellings(mark) & _spellings(other) for other in row.marks.values())


def _has_id(row: TermRow, mark: TermMark) -> bool:
    return not (row.is_numbered_anew or mark.is_numbered_anew) and (row.id or row.student) == (
        mark.id or mark.student
    )


def _are_namesakes(row: TermRow, other: TermRow) -> bool:
    return any(
        _spellings(one) & _spellings(mark) for one in row.marks.values() for mark in other.marks.values()
    )


def _spellings(mark: TermMark) -> set[str]:
    """Canvas's files have "samplea" where its gradebook has "Sample, A"."""
    name = mark.student.removesuffix(f" ({mark.id})")
    return {"".join(name_words(name)), "".join(filter(str.isalnum, name.casefold()))}


def term_csv(
    labs: Sequence[TermLab], rows: Sequence[TermRow], worth: Mapping[str, float]
) -> tuple[str, list[str]]:
    """And those who have no total yet. Missing work counts as 0, and an excused lab not at all."""
    lines = [["student", "id", *(lab.id for lab in labs), "total", "out_of", "percent", "notes"]]
    unfinished = []
    for row in rows:
        absent = TermMark("", "", 0.0, note="missing")
        if any(not row.marks.keys() & other.marks.keys() and _are_namesakes(row, other) for other in rows):
            absent = TermMark("", "", None, note="perhaps in another row with this name")
        marks = {lab.id: row.marks.get(lab.id, absent) for lab in labs}
        counted = [lab.id for lab in labs if not (lab.is_left_out or marks[lab.id].is_excused)]
        points = {lab: None if (share := marks[lab].share) is None else share * worth[lab] for lab in counted}
        most = math.fsum(worth[lab] for lab in counted)
        total = None if None in points.values() else math.fsum(filter(None, points.values()))
        percent = round(100 * total / most, 2) if total is not None and most else None
        cells = ["EX" if mark.is_excused else figure(points.get(lab)) for lab, mark in marks.items()]
        notes = "; ".join(f"{lab}: {mark.note}" for lab, mark in marks.items() if mark.note)
        totals = map(figure, (total, most, percent))
        lines.append([as_text(row.student), as_text(row.id), *cells, *totals, as_text(notes)])
        unfinished += [f"{row.student}: {notes}"] * (total is None)
    return csv_text(lines), unfinished
