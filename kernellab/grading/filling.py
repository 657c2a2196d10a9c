"""Put the marks into a gradebook. What somebody else entered there stays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kernellab.grading.grade import Grade
from kernellab.grading.gradebook import Gradebook, GradebookRow
from kernellab.grading.tables import plain_number

FILLED_FILE = ".kernellab/filled.json"
_EXCUSED = ("EX", "N/A")  # Canvas's marks for a student who is excused, and for one who was not set the work


@dataclass(frozen=True)
class Standing:
    """What the gradebook says of a student for whom the grader's mark was not put in."""

    student: str
    id: str
    mark: str = ""
    share: float | None = None  # of the column's maximum

    @property
    def is_excused(self) -> bool:
        return self.mark.upper() in _EXCUSED


@dataclass(frozen=True)
class FilledRecord:
    """The format of FILLED_FILE."""

    # By id, the marks that the grader put in, from the last one that an export showed. It may replace those.
    ours: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    standing: tuple[Standing, ...] = ()
    column: str = ""  # that they were put in
    version: int = 1


@dataclass
class Filled:
    content: bytes = b""
    record: FilledRecord = field(default_factory=FilledRecord)
    count: int = 0
    # Students, by name.
    kept: dict[str, str] = field(default_factory=dict)  # with what stays
    replaced: list[str] = field(default_factory=list)
    without_row: list[str] = field(default_factory=list)
    without_submission: list[str] = field(default_factory=list)
    without_score: list[str] = field(default_factory=list)


def fill(
    book: Gradebook,
    grades: Sequence[Grade],
    max_score: float,
    earlier: FilledRecord = FilledRecord(),
    may_replace: bool = False,
) -> Filled:
    """Scores are scaled to the gradebook's own maximum. One that needs review is not put in."""
    grades = [grade for grade in grades if grade.status != "missing"]
    claims = Counter(grade.id for grade in grades if grade.is_enrolled)
    by_id = {grade.id: grade for grade in grades if grade.is_enrolled and claims[grade.id] == 1}
    filled, edits = Filled(), [(start, end, "") for start, end in book.unwanted]
    ours, standing = dict(earlier.ours if earlier.column in ("", book.column) else {}), []
    for row in book.rows:
        grade, there = by_id.get(row.id), row.mark.value.removeprefix("-") and row.mark.value
        mark = _mark(book, grade, max_score) if grade else None
        before = ours.get(row.id, ())
        seen = [n for n, old in enumerate(before) if _is_same(old, there)]
        is_theirs = bool(there and not seen) or row.is_locked
        if grade is None or mark is None:
            if grade:
                filled.without_score.append(grade.student)
            elif not claims[row.id]:
                filled.without_submission.append(_named(row) + (f": {there} stays" if there else ""))
        elif is_theirs and _is_same(mark, there):
            filled.count += 1
            continue
        elif is_theirs and not may_replace:
            locked = ", locked" * row.is_locked
            filled.kept[grade.student] = (
                f"{there or 'no mark'}{locked} for {_named(row)}, where the grader gives {mark}"
            )
        else:
            filled.count += 1
            filled.replaced += [f"{_named(row)}: {there or 'no mark'} is now {mark}"] * is_theirs
            ours[row.id] = tuple(dict.fromkeys([*before[seen[0] if seen else 0 :], mark]))
            is_quoted = book.separator in mark or book.text.startswith('"', row.mark.start)
            edits.append((row.mark.start, row.mark.end, f'"{mark}"' if is_quoted else mark))
            continue
        if there and is_theirs:
            points = plain_number(there, book.maximum)
            share = points / (book.maximum or max_score) if points is not None else None
            standing.append(Standing(grade.student if grade else row.name, row.id, there, share))
        elif not grade:
            standing.append(Standing(row.name, row.id))
    ids = {row.id for row in book.rows}
    filled.without_row = [
        grade.student for grade in grades if by_id.get(grade.id) is not grade or grade.id not in ids
    ]
    filled.content = _edited(book.text, edits).encode(book.encoding)
    filled.record = FilledRecord(ours, tuple(standing), book.column)
    return filled


def _mark(book: Gradebook, grade: Grade, max_score: float) -> str | None:
    if grade.status == "excused" and book.lms == "canvas":
        return "EX"  # the others cannot import one
    if grade.status != "graded" or grade.score is None:
        return None
    return f"{grade.score * (book.maximum / max_score if book.maximum else 1):.2f}".replace(".", book.decimal)


def _is_same(mark: str, other: str) -> bool:
    return mark == other.upper() or (
        plain_number(mark) is not None and plain_number(mark) == plain_number(other)
    )


def _named(row: GradebookRow) -> str:
    return f"{row.name} ({row.id})".strip()


def _edited(text: str, edits: Sequence[tuple[int, int, str]]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])
