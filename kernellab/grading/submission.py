"""What one student handed in, and which of their files is graded."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from kernellab.course.loading import CourseLab
from kernellab.grading.download import File, unzipped
from kernellab.grading.limits import MOST_FILES_TRIED, clipped
from kernellab.grading.notebooks import Notebook, Unreadable, cells_answering, labs_opened, parse_notebook

MOST_UNDATED = 3  # notebooks of one student, where the LMS gives no time for each


@dataclass(frozen=True)
class Submission:
    student: str
    id: str  # the LMS's own
    files: tuple[File, ...]
    # The rest is set by `choose_notebooks`. Without a notebook, the notes say why.
    file: str = ""
    is_late: bool = False
    notebook: Notebook | None = None
    notes: tuple[str, ...] = ()
    needs_review: bool = False


class _OtherWork(Unreadable):
    """A sound notebook, but not of this lab."""


def choose_notebooks(lab: CourseLab, submissions: Iterable[Submission]) -> Iterator[Submission]:
    """Each is read only when it is asked for."""
    path = lab.notebook()
    handout = parse_notebook(path.read_bytes()).cells if path.is_file() else ()
    return (_choose(lab, handout, submission) for submission in submissions)


def _choose(lab: CourseLab, handout: tuple[str, ...], submission: Submission) -> Submission:
    read: list[tuple[File, Notebook]] = []
    refused: list[tuple[File, Unreadable]] = []
    for file in islice(_candidates(lab, submission.files), MOST_FILES_TRIED):
        try:
            read.append((file, _notebook(lab, file)))
        except Unreadable as error:
            refused.append((file, type(error)(*error.args)))  # a copy holds no file's content
    if not read:
        causes = tuple(_cause(*refusal) for refusal in refused[:3]) or ("No file was handed in.",)
        return replace(submission, file=refused[0][0].path if refused else "", notes=causes)
    chosen, notebook = max(read, key=lambda one: _rank(one[0], one[1], handout))
    notes = []
    if len(read) > 1:
        which = "latest" if len({file.order for file, _ in read}) > 1 else "latest edited one"
        notes.append(f"Of {len(read)} attempts, the {which} was graded: {chosen.path}.")
    edited = sum(_is_own_work(*one, handout) and not one[0].order[0] for one in read)
    if is_crowded := edited > MOST_UNDATED:
        notes.append("That is a lot for one student. Are these the notebooks of several?")
    # A later notebook that arrived damaged may be the one that the student meant.
    later = [
        (file, error)
        for file, error in refused
        if not isinstance(error, _OtherWork)
        and (file.order >= chosen.order if file.is_named_as_notebook else file.order[0] > chosen.order[0])
    ]
    notes += [f"{_cause(*refusal)} {chosen.path} was graded in its place." for refusal in later[:1]]
    return replace(
        submission,
        file=chosen.path,
        is_late=chosen.is_late,
        notebook=notebook,
        notes=tuple(notes),
        needs_review=bool(later) or is_crowded,
    )


def _candidates(lab: CourseLab, files: Iterable[File]) -> Iterator[File]:
    """The likeliest first."""

    def likelihood(file: File) -> tuple:
        return file.is_named_as_notebook, file.order, lab.slug in file.path.lower()

    for file in sorted(files, key=likelihood, reverse=True):
        if not file.path.lower().endswith(".zip"):
            yield file
            continue
        try:
            inner, cause = [one for one in unzipped(file) if one.is_named_as_notebook], "holds no notebook"
        except Unreadable as error:
            inner, cause = [], str(error)
        yield from sorted(inner, key=likelihood, reverse=True) or [replace(file, refusal=cause)]


def _notebook(lab: CourseLab, file: File) -> Notebook:
    notebook = parse_notebook(file.read())
    opened = [
        lab.course.match(name[:200]) or (name if re.fullmatch(r"\d+_\w+", name) else None)
        for name in labs_opened(notebook.cells)[:20]
    ]
    if lab.id in opened:
        return notebook
    if other := next(filter(None, opened), None):
        raise _OtherWork(f"is the notebook of another lab, {other}, not of {lab.id}")
    if not any(cells_answering(notebook.cells, step.name) for step in lab.definition.exercises):
        raise _OtherWork(f"is not a notebook of {lab.id}: no cell opens that lab or answers it")
    return notebook


def _is_own_work(file: File, notebook: Notebook, handout: tuple[str, ...]) -> bool:
    return notebook.cells != handout and "solutions" not in file.parts[1:-1]


def _rank(file: File, notebook: Notebook, handout: tuple[str, ...]) -> tuple:
    """The LMS's order decides. Within one attempt, a copy of the course's own files comes last."""
    copy = re.search(r"(?:\(|-Copy)(\d{1,4})\)?\.", file.parts[-1])
    return (
        file.order,
        _is_own_work(file, notebook, handout),
        notebook.cells == handout,  # rather than the solution
        int(copy[1]) if copy else 0,
        file.modified,
        file.path,
    )


def _cause(file: File, error: Unreadable) -> str:
    return clipped(f"{file.path} {error}.", 1000)
