"""Which of a student's files to grade."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from kernellab.course.loading import CourseLab
from kernellab.grading.download import unzipped
from kernellab.grading.layouts import Attempt, Submission, is_named_as_notebook
from kernellab.grading.limits import MOST_FILES_TRIED, clipped
from kernellab.grading.notebooks import Notebook, Unreadable, cells_answering, labs_opened, parse_notebook

MOST_UNDATED = 3  # notebooks of one student, where the LMS gives no time for each


@dataclass(frozen=True)
class Handed:
    """What a student handed in. Without a notebook, the notes say why."""

    student: str
    id: str
    file: str = ""
    is_late: bool = False
    notebook: Notebook | None = None
    notes: tuple[str, ...] = ()
    needs_review: bool = False


class _OtherWork(Unreadable):
    """A sound notebook, but not of this lab."""


class Intake:
    def __init__(self, lab: CourseLab) -> None:
        self._lab = lab
        self._lab_ids: dict[str, str | None] = {}
        handout = lab.notebook()
        self._handout = parse_notebook(handout.read_bytes()).cells if handout.is_file() else ()

    def take(self, submission: Submission) -> Handed:
        read: list[tuple[Attempt, Notebook]] = []
        refused: list[tuple[Attempt, Unreadable]] = []
        for attempt in islice(self._candidates(submission), MOST_FILES_TRIED):
            try:
                read.append((attempt, self._notebook(attempt)))
            except Unreadable as error:
                refused.append((attempt, type(error)(*error.args)))  # a copy holds no file's content
        handed = Handed(submission.student, submission.id)
        if not read:
            causes = tuple(_cause(*refusal) for refusal in refused[:3]) or ("No file was handed in.",)
            first = refused[0][0] if refused else None
            return replace(handed, file=first.file.path if first else "", notes=causes)
        chosen, notebook = max(read, key=self._rank)
        notes = []
        if len(read) > 1:
            which = "latest" if len({attempt.order for attempt, _ in read}) > 1 else "latest edited one"
            notes.append(f"Of {len(read)} attempts, the {which} was graded: {chosen.file.path}.")
        edited = sum(self._is_own_work(*one) and not one[0].order[0] for one in read)
        if is_crowded := edited > MOST_UNDATED:
            notes.append("That is a lot for one student. Are these the notebooks of several?")
        # A later notebook that arrived damaged may be the one that the student meant.
        later = [
            (attempt, error)
            for attempt, error in refused
            if not isinstance(error, _OtherWork)
            and (
                attempt.order >= chosen.order
                if is_named_as_notebook(attempt.file)
                else attempt.order[0] > chosen.order[0]
            )
        ]
        notes += [f"{_cause(*refusal)} {chosen.file.path} was graded in its place." for refusal in later[:1]]
        return Handed(
            handed.student,
            handed.id,
            chosen.file.path,
            chosen.is_late,
            notebook,
            tuple(notes),
            bool(later) or is_crowded,
        )

    def _candidates(self, submission: Submission) -> Iterator[Attempt]:
        """The likeliest first."""

        def likelihood(attempt: Attempt) -> tuple:
            file = attempt.file
            return is_named_as_notebook(file), attempt.order, self._lab.slug in file.path.lower()

        for attempt in sorted(submission.attempts, key=likelihood, reverse=True):
            if not attempt.file.path.lower().endswith(".zip"):
                yield attempt
                continue
            try:
                inner = [replace(attempt, file=f) for f in unzipped(attempt.file) if is_named_as_notebook(f)]
                cause = "holds no notebook"
            except Unreadable as error:
                inner, cause = [], str(error)
            refusal = replace(attempt, file=replace(attempt.file, refusal=cause))
            yield from sorted(inner, key=likelihood, reverse=True) or [refusal]

    def _notebook(self, attempt: Attempt) -> Notebook:
        notebook = parse_notebook(attempt.file.read())
        opened = [self._lab_id(name) for name in labs_opened(notebook.cells)[:20]]
        if self._lab.id in opened:
            return notebook
        if other := next(filter(None, opened), None):
            raise _OtherWork(f"is the notebook of another lab, {other}, not of {self._lab.id}")
        if not any(cells_answering(notebook.cells, step.name) for step in self._lab.definition.exercises):
            raise _OtherWork(f"is not a notebook of {self._lab.id}: no cell opens that lab or answers it")
        return notebook

    def _lab_id(self, name: str) -> str | None:
        if name not in self._lab_ids:
            numbered = name if re.fullmatch(r"\d+_\w+", name) else None
            self._lab_ids[name] = self._lab.course.match(name[:200]) or numbered
        return self._lab_ids[name]

    def _is_own_work(self, attempt: Attempt, notebook: Notebook) -> bool:
        return notebook.cells != self._handout and "solutions" not in attempt.file.parts[1:-1]

    def _rank(self, read: tuple[Attempt, Notebook]) -> tuple:
        """The LMS's order decides. Within one attempt, a copy of the course's own files comes last."""
        attempt, notebook = read
        file = attempt.file
        copy = re.search(r"(?:\(|-Copy)(\d{1,4})\)?\.", file.parts[-1])
        return (
            attempt.order,
            self._is_own_work(attempt, notebook),
            notebook.cells == self._handout,  # rather than the solution
            int(copy[1]) if copy else 0,
            file.modified,
            file.path,
        )


def _cause(attempt: Attempt, error: Unreadable) -> str:
    return clipped(f"{attempt.file.path} {error}.", 1000)
