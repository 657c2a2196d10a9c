"""The class that a marks folder remembers, and how another download changes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernellab.course.receipt import digest
from kernellab.grading.submission import Submission, by_name, named_apart


@dataclass(frozen=True)
class Enrolled:
    submission: Submission  # with its notebook's code, and without its files
    download: str  # the path that it was last read from
    replaced: tuple[str, ...] = ()  # the fingerprints of their earlier work


@dataclass(frozen=True)
class Roster:
    """The format of submissions.json."""

    students: tuple[Enrolled, ...] = ()
    version: int = 1

    @property
    def submissions(self) -> list[Submission]:
        return [one.submission for one in self.students]

    @property
    def downloads(self) -> list[Path]:
        return sorted({Path(one.download) for one in self.students})

    def download_around(self, path: Path) -> Path | None:
        """The folder, graded before, of which `path` is a part. Only there can it be told whose work that is."""
        return next((folder for folder in self.downloads if folder in path.resolve().parents), None)


@dataclass(frozen=True)
class Merged:
    roster: Roster
    kept: int  # students of other downloads
    outdated: list[str]  # those whose work in this download was replaced by an earlier run
    dropped: list[str]


def merge(roster: Roster, download: Path, handed_in: Iterable[Submission], is_whole_class: bool) -> Merged:
    """A student's work replaces their earlier work. Whoever is gone from this very download is dropped,
    unless it is one student's: the next student's work is often saved in the same place.

    Grading the class again does not bring back work that has been replaced, as by a notebook sent by mail.
    """
    source, before = str(download.resolve()), roster.submissions
    earlier = dict(enumerate(roster.students))
    handed_in = [replace(submission, files=()) for submission in handed_in]
    ids = {submission.id for submission in handed_in if submission.id}
    arrived, outdated = [], []
    for work in handed_in:
        place = _place_of(work, before)
        if place is None or place not in earlier or (not work.id and before[place].id in ids):
            arrived.append(Enrolled(work, source))
            continue
        old = earlier.pop(place)
        is_outdated = old.download != source and _fingerprint(work) in old.replaced
        if is_outdated and old.submission.notebook and len(handed_in) > 1 and not is_whole_class:
            arrived.append(old)
            outdated.append(old.submission.student)
            continue
        if not work.id and old.submission.id:
            was = old.submission
            work = replace(work, student=was.student, id=was.id, lms=was.lms, upload=was.upload)
        # A download of late work alone must not hide the attempts before the cut-off.
        if old.download != source:
            files = {one.file for one in work.candidates}
            attempts = [one for one in old.submission.candidates if one.time and one.file not in files]
            work = replace(
                work, candidates=(*work.candidates, *attempts * any(one.time for one in work.candidates))
            )
        replaced = {*old.replaced, _fingerprint(old.submission)} - {_fingerprint(work)}
        arrived.append(Enrolled(work, source, tuple(sorted(replaced))))
    kept = [
        one
        for one in earlier.values()
        if (len(handed_in) == 1 or one.download != source) and not is_whole_class
    ]
    dropped = [one.submission.student for one in earlier.values() if one not in kept]
    students = [*kept, *arrived]
    apart = named_apart([one.submission for one in students])
    students = [replace(one, submission=work) for one, work in zip(students, apart, strict=True)]
    students.sort(key=lambda one: by_name(one.submission))
    return Merged(Roster(tuple(students)), len(kept), outdated, dropped)


def _fingerprint(work: Submission) -> str:
    return digest(ascii((work.file, work.notebook)).encode())[:16]


def _place_of(new: Submission, before: Sequence[Submission]) -> int | None:
    """By the LMS's id. Work that comes without one, as by mail, may be named with the student's name or id."""
    if new.id:
        same = [n for n, old in enumerate(before) if old.id == new.id]
        same = same or [
            n for n, old in enumerate(before) if not old.id and old.student in (new.student, new.id)
        ]
    else:
        same = [n for n, old in enumerate(before) if new.student in (old.student, old.id)]
    return same[0] if len(same) == 1 else None
