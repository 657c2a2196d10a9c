"""What one student or group handed in: which of their notebooks is graded, and whether that is in doubt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, get_args

from kernellab.grading.download import UNORDERED, File
from kernellab.grading.notebooks import Notebook
from kernellab.grading.times import Deadline, time_text

# From the least to the most likely to be what the student meant. The first three have no notebook.
CandidateKind = Literal["other", "other-lab", "damaged", "model", "blank", "generated", "work"]
MOST_UNDATED = 3  # notebooks of one student, where the LMS gives no time for each


@dataclass(frozen=True)
class SubmittedFile:
    """A file that might be the one to grade."""

    file: str
    kind: CandidateKind
    order: tuple[str, int] = UNORDERED  # as a File's
    is_late: bool = False
    cause: str = ""  # why it has no notebook
    notebook: Notebook | None = None
    written: Mapping[str, str] = field(default_factory=dict)  # the answers that show without running it
    work: tuple[str, ...] = ()  # a digest of each cell and answer that is the student's own
    preference: tuple[float, ...] = ()  # among notebooks of one attempt

    @property
    def time(self) -> datetime | None:
        return datetime.fromisoformat(self.order[0]) if self.order[0] else None


@dataclass(frozen=True)
class Submission:
    student: str
    id: str  # the LMS's own
    files: tuple[File, ...] = ()
    lms: str = ""
    upload: str = ""  # the name under which the LMS's bulk upload takes their feedback
    candidates: tuple[SubmittedFile, ...] = ()
    # From the gradebook, the groups and the adjustments.
    group: str = ""
    logins: tuple[str, ...] = ()  # other names for the student
    is_enrolled: bool = True  # False if `id` is not theirs in the gradebook
    is_missing: bool = False  # in the gradebook, but in no download
    due: datetime | None = None  # an extension
    time: datetime | None = None
    is_late: bool = False  # by the LMS's own due date
    # From the candidate that is chosen. Without a notebook, the notes say why.
    file: str = ""
    notebook: Notebook | None = None
    written: Mapping[str, str] = field(default_factory=dict)
    is_past_cutoff: bool = False
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # for the instructor to settle

    @property
    def bare_name(self) -> str:
        """Without the id that tells namesakes apart."""
        return self.student.removesuffix(f" ({self.id})")

    @property
    def needs_review(self) -> bool:
        return bool(self.doubts)


def named_apart(submissions: Sequence[Submission]) -> list[Submission]:
    """Namesakes get their ids, or they would share a feedback page."""
    names = Counter(one.student for one in submissions)
    return [
        replace(one, student=f"{one.student} ({one.id})") if one.id and names[one.student] > 1 else one
        for one in submissions
    ]


def by_name(one: Submission) -> tuple[str, str, str]:
    return one.student.casefold(), one.student, one.id


def name_words(name: str) -> list[str]:
    """In any order and letter case, and without accents."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return sorted(re.findall(r"[^\W_]+", plain.casefold().replace("'", "")))


def choose(submission: Submission, deadline: Deadline = Deadline(), picked: str = "") -> Submission:  # noqa: B008
    """The latest attempt that holds work. A file that the instructor has `picked` counts whenever it came."""
    every = submission.candidates
    taken = [one for one in every if not deadline.is_past_cutoff(submission.time or one.time)]
    readable = [one for one in (every if picked else taken) if one.notebook and picked in ("", one.file)]
    notes = []
    if len(taken) < len(every) and deadline.cutoff and not picked:
        files = ", ".join([one.file for one in every if one not in taken][:3])
        notes.append(f"Not taken, since it came after the cut-off of {time_text(deadline.cutoff)}: {files}.")
    if not readable:
        notes += [one.cause for one in taken[:3]]
        return replace(
            submission,
            file=taken[0].file if taken else "",
            notebook=None,
            written={},
            is_past_cutoff=bool(every) and not taken,
            notes=tuple(notes) or ("No file was handed in.",),
            doubts=(),
        )
    chosen = max(readable, key=lambda one: _rank(one, readable))
    if len(readable) > 1:
        attempts = sorted({one.order for one in readable})
        is_latest = len(attempts) > 1 and chosen.order == attempts[-1]
        among = (
            f"{len(attempts)} attempts, the latest" if is_latest else f"{len(readable)} notebooks, this one"
        )
        notes.append(f"Of {among} was graded: {chosen.file}.")
    doubts = [] if picked else _doubts(chosen, taken)
    return replace(
        submission,
        file=chosen.file,
        notebook=chosen.notebook,
        written=chosen.written,
        time=submission.time or chosen.time,
        is_late=submission.is_late or chosen.is_late,
        notes=tuple(notes),
        doubts=(*doubts, "To settle it, put the file's name in adjustments.csv.") if doubts else (),
    )


def _rank(one: SubmittedFile, others: Sequence[SubmittedFile]) -> tuple:
    """A notebook all of whose work is in another is an earlier state of that one."""
    rivals = (other for other in others if (other.kind, other.order) == (one.kind, one.order))
    is_overtaken = any(set(one.work) < set(other.work) for other in rivals)
    return get_args(CandidateKind).index(one.kind), one.order, not is_overtaken, one.preference, one.file


def _doubts(chosen: SubmittedFile, taken: Sequence[SubmittedFile]) -> list[str]:
    doubts = []
    # A file that the LMS has not put in order may be as late as any.
    alike = [one for one in taken if one.kind == chosen.kind and one.order in (chosen.order, UNORDERED)]
    if rivals := [one.file for one in alike if not set(one.work) <= set(chosen.work)]:
        doubts.append(f"Other work than that of {chosen.file} is in {', '.join(rivals[:5])}.")
    if chosen.kind == "work" and not chosen.time and len(alike) > MOST_UNDATED:
        doubts.append("That is a lot for one student. Are these the notebooks of several?")
    if chosen.kind in ("model", "generated"):
        what = "is the model solution" if chosen.kind == "model" else "lies where kernellab writes notebooks"
        doubts.append(f"{chosen.file} {what}, and no other notebook holds work.")
    # What came later and cannot be graded may be what the student meant.
    for one in taken:
        if one.order > chosen.order or (one.kind == "damaged" and one.order == chosen.order):
            cause = one.cause or f"{one.file} came later, but holds no work of the student's own."
            return [*doubts, f"{cause} {chosen.file} was graded in its place."]
    return doubts
