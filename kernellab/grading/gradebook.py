"""Fill in one column of a Canvas gradebook or a Moodle grading worksheet. Every other byte is kept."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from kernellab.core.errors import UsageError
from kernellab.course.loading import CourseLab
from kernellab.grading.grade import Grade

# Each of these writes back the very bytes that it read, a byte-order mark included. Latin-1 reads any.
_ENCODINGS = ["utf_8", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be", "cp1252", "latin_1"]
_NUMBER = re.compile(r"\d+(?:[.,](?:\d{1,2}|\d{4,}))?")  # not 1,000, which could be one or a thousand
_PARTICIPANT = re.compile(r"[^\d@]*[^\d\s.,@-]\s*(\d+)")  # "Participant 12", in any language
_ASSIGNMENT = re.compile(r".*\(\d+\)", re.DOTALL)


@dataclass(frozen=True)
class _Field:
    value: str
    start: int
    end: int


Line = list[_Field]


@dataclass(frozen=True)
class _Entry:
    name: str
    place: _Field


@dataclass(frozen=True)
class Gradebook:
    text: str
    encoding: str
    separator: str
    column: str
    maximum: float
    decimal: str
    entries: Sequence[tuple[str, _Entry]]  # each with its id


@dataclass(frozen=True)
class Filled:
    content: bytes
    count: int
    replaced: int  # of those, the ones that had another mark
    without_row: list[str]  # students who handed something in
    without_submission: list[str]
    without_score: list[str]


def read_gradebook(path: Path, lab: CourseLab, column: str | None) -> Gradebook:
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(
            f"{path} is a workbook, not CSV. Use the file as the LMS exported it, or save it as CSV."
        )
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    if match is None:
        raise UsageError(f"{path} is cut short, or is not text. Export it again.")
    encoding, text = match.encoding, content.decode(match.encoding)
    if len(text.strip().splitlines()) < 2:
        raise UsageError(f"{path} has no rows of students. Export it again.")
    for separator in ",;\t|":
        lines = _lines(text, separator)
        try:
            found = _as_canvas(lines, lab, column) or _as_moodle(lines, column)
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        if found:
            title, maximum, entries = found
            marks = [maximum, *(entry.place.value for _, entry in entries)]
            decimal = "," if any(re.fullmatch(r"\d+,\d+", value) for value in marks) else "."
            return Gradebook(
                text, encoding, separator, title, float(maximum.replace(",", ".")), decimal, entries
            )
    raise UsageError(
        f"{path} is neither a Canvas gradebook (a column `ID`, and a row `Points Possible`) nor a Moodle "
        "grading worksheet (identifiers such as `Participant 12`, and a maximum grade). Export it again."
    )


def fill(book: Gradebook, grades: Sequence[Grade], max_score: float) -> Filled:
    """Scores are scaled to the gradebook's own maximum. A student with no score keeps what was there."""
    claims = Counter(grade.id or grade.student for grade in grades)
    by_id: Mapping[str, Grade] = {
        key: grade for grade in grades if claims[key := grade.id or grade.student] == 1
    }
    pieces, done, count, replaced = [], 0, 0, 0
    absent, unscored = [], []
    for identity, entry in book.entries:
        grade = by_id.get(identity)
        if grade is None:
            absent += [] if claims[identity] else [f"{entry.name} ({identity})"]
        elif grade.score is None:
            unscored.append(grade.student)
        else:
            mark = f"{grade.score * (book.maximum / max_score if book.maximum else 1):.2f}".replace(
                ".", book.decimal
            )
            is_quoted = book.separator in mark or book.text.startswith('"', entry.place.start)
            pieces += [book.text[done : entry.place.start], f'"{mark}"' if is_quoted else mark]
            done, count = entry.place.end, count + 1
            replaced += entry.place.value not in ("", mark)
    content = "".join([*pieces, book.text[done:]]).encode(book.encoding)
    matched = {identity for identity, _ in book.entries} & by_id.keys()
    strangers = [grade.student for grade in grades if (grade.id or grade.student) not in matched]
    return Filled(content, count, replaced, strangers, absent, unscored)


def _lines(text: str, separator: str) -> list[Line]:
    """The rows that are not empty. Each field knows its place in `text`, so that it alone can be replaced."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # Moodle's online text can be long
    stream = io.StringIO(text, newline="")
    start = stream.seek(len(text) - len(text.lstrip("\ufeff")))
    lines = []
    for values in csv.reader(stream, delimiter=separator, skipinitialspace=True):
        pieces, line = iter(text[start : stream.tell()].rstrip("\r\n").split(separator)), []
        for value in values:
            written = separator.join(islice(pieces, value.count(separator) + 1))
            line.append(_Field(value.strip(), start, start + len(written)))
            start += len(written) + 1
        lines.append(line)
        start = stream.tell()
    return [line for line in lines if any(cell.value for cell in line)]


def _values(line: Line) -> list[str]:
    return [" ".join(cell.value.split()).casefold() for cell in line]


def _entry(line: Line, name: int, place: int) -> _Entry:
    if place >= len(line):
        raise UsageError(f"the row of {line[min(name, len(line) - 1)].value} is too short. Export it again.")
    return _Entry(line[name].value, line[place])


_Found = tuple[str, str, list[tuple[str, _Entry]]]  # the column's title, its maximum, and the students


def _as_canvas(lines: list[Line], lab: CourseLab, column: str | None) -> _Found | None:
    top = next((n for n, line in enumerate(lines) if "id" in _values(line)), len(lines))
    if top == len(lines):
        return None
    titles, key = [cell.value for cell in lines[top]], _values(lines[top]).index("id")
    name = _values(lines[top]).index("student") if "student" in _values(lines[top]) else 0
    # Where its label is translated, the row of points is the one that has figures but no id.
    unnamed = [line for line in lines[top + 1 :] if key < len(line) and not line[key].value]
    labelled = [line for line in unnamed if "points possible" in _values(line)]
    rows = labelled or [line for line in unnamed if any(map(_NUMBER.fullmatch, _values(line)))]
    if not rows:
        return None
    points = rows[0]
    numbered = (
        (re.fullmatch(r"(\d+)(?:[.,]0+)?", line[key].value), line) for line in lines[top:] if key < len(line)
    )
    students = [(match[1], line) for match, line in numbered if match]
    assignments = [n for n, title in enumerate(titles) if _ASSIGNMENT.fullmatch(title)]
    if column:
        place = _named(titles, column, assignments)
    else:
        number, words = int(lab.id.split("_")[0]), lab.slug.replace("_", ".")
        like = re.compile(rf"(?i)\blab\W*0*{number}(?!\d|\.\d)|(?<![a-z]){words}(?![a-z])")
        likely = [n for n in assignments if like.search(titles[n])]
        if not likely and len(assignments) == 1:
            is_empty = not any(_entry(line, name, assignments[0]).place.value for _, line in students)
            likely = assignments if is_empty else []
        if len(likely) != 1:
            choices = (
                "; ".join(titles[n] for n in assignments) or "none yet: make the assignment in Canvas first"
            )
            raise UsageError(f"say with --column which column is for {lab.id}. Its assignments: {choices}.")
        (place,) = likely
    maximum = _entry(points, name, place).place.value
    if not _NUMBER.fullmatch(maximum):
        raise UsageError(
            f"the points possible for {titles[place]} are “{maximum}”. Write a plain number, such as 10.00."
        )
    return titles[place], maximum, [(identity, _entry(line, name, place)) for identity, line in students]


def _as_moodle(lines: list[Line], column: str | None) -> _Found | None:
    """Its headers are translated, so columns are known by their content: the grade precedes the maximum."""
    wide = [line for line in lines if sum(bool(cell.value) for cell in line) >= 3]
    if len(wide) < 2:
        return None
    first = next(n for n, cell in enumerate(wide[-1]) if cell.value)
    key = _values(wide[0]).index("identifier") if "identifier" in _values(wide[0]) else first
    marked = [(_PARTICIPANT.fullmatch(line[key].value) if key < len(line) else None, line) for line in wide]
    students = [(match[1], line) for match, line in marked if match]
    if not students or students[0][1] is wide[0]:
        return None
    header = wide[wide.index(students[0][1]) - 1]
    titles, known = [cell.value for cell in header], _values(header)
    constant = [
        n
        for n in range(1, len(header))
        if len(values := {line[n].value if n < len(line) else "" for _, line in students}) == 1
        and _NUMBER.fullmatch(values.pop())
    ]
    most = known.index("maximum grade") if "maximum grade" in known else max(constant, default=None)
    if most is None:
        return None
    if most not in constant:
        found = dict.fromkeys(f"“{_entry(line, key, most).place.value}”" for _, line in students)
        raise UsageError(
            f"{titles[most]} must be one plain number in every row, but holds {', '.join(found)}."
        )
    place = known.index("grade") if "grade" in known else most - 1
    place = _named(titles, column, range(len(titles))) if column else place
    name = known.index("full name") if "full name" in known else key + 1
    entries = [(identity, _entry(line, min(name, len(line) - 1), place)) for identity, line in students]
    if not all(re.fullmatch(r"[\d.,-]*", entry.place.value) for _, entry in entries):
        raise UsageError(
            f"the column {titles[place]} does not hold grades. Name the right one with --column."
        )
    return titles[place], students[0][1][most].value, entries


def _named(titles: list[str], column: str, among: Sequence[int]) -> int:
    """The column with this title, with or without the number that Canvas adds."""
    wanted = re.compile(rf"{re.escape(column.strip())}(\s*\(\d+\))?", re.IGNORECASE)
    found = [n for n, title in enumerate(titles) if wanted.fullmatch(title)]
    if len(found) != 1:
        choices = "; ".join(titles[n] for n in among)
        raise UsageError(f"{len(found) or 'no'} columns are called “{column}”. Choose from: {choices}.")
    return found[0]
