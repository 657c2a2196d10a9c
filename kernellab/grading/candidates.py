"""Read each file that might be a student's notebook, with the files beside it that it needs.

A student's work is told from the course's own files.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePosixPath

from kernellab.course.loading import CourseLab
from kernellab.course.receipt import digest
from kernellab.grading.download import File, unzipped
from kernellab.grading.limits import MOST_FILES_TRIED, MOST_HELPER_BYTES, MOST_HELPERS, clipped
from kernellab.grading.notebooks import (
    OPEN_GAP,
    Notebook,
    Unreadable,
    cells_answering,
    course_notebook,
    labs_opened,
    parse_notebook,
)
from kernellab.grading.submission import CandidateKind, Submission, SubmittedFile, choose
from kernellab.grading.written import Lesson, answers_in, lesson_of

_COURSE_FOLDERS = {"out", "solutions"}  # where `kernellab run` and `kernellab build` put notebooks
_NO_WORK = re.compile(r"#.*arameters|(?:backend|seed|card) = .*|lab = Lab\(.*\)|lab\.predict\(.*\)")
_SOURCES = (".py", ".cu", ".cuh", ".h", ".hpp", ".ptx")


@dataclass(frozen=True)
class _Given:
    handout: frozenset[str]
    solution: frozenset[str]
    lesson: Lesson


def choose_notebooks(lab: CourseLab, submissions: Iterable[Submission]) -> Iterator[Submission]:
    """Each is read only when it is asked for, and is chosen from as if there were no cut-off or adjustment."""
    handout, solution = (parse_notebook(course_notebook(lab, is_solved)) for is_solved in (False, True))
    given = _Given(_plain_cells(handout), _plain_cells(solution), lesson_of(lab))
    for submission in submissions:
        files = islice(_likeliest_first(lab, submission.files), MOST_FILES_TRIED)
        candidates = tuple(_candidate(lab, given, submission.student, *one) for one in files)
        yield choose(replace(submission, candidates=candidates))


def _plain_cells(notebook: Notebook) -> frozenset[str]:
    """Without empty lines, parameters and predictions."""
    cells = ([line.rstrip() for line in cell.split("\n") if line.strip()] for cell in notebook.cells)
    plain = ("\n".join(line for line in cell if not _NO_WORK.fullmatch(line)) for cell in cells)
    return frozenset(filter(None, plain))


def _likeliest_first(lab: CourseLab, files: Sequence[File]) -> Iterator[tuple[File, Sequence[File]]]:
    """Each with all that came with it."""

    def likelihood(file: File) -> tuple:
        return file.is_named_as_notebook, file.order, lab.slug in file.path.lower()

    for file in sorted(files, key=likelihood, reverse=True):
        if not file.path.lower().endswith(".zip"):
            yield file, files
            continue
        try:
            inner, cause = unzipped(file), "holds no notebook"
        except Unreadable as error:
            inner, cause = [], str(error)
        notebooks = sorted((one for one in inner if one.is_named_as_notebook), key=likelihood, reverse=True)
        yield from ((one, inner) for one in notebooks or [replace(file, refusal=cause)])


def _candidate(
    lab: CourseLab, given: _Given, student: str, file: File, others: Sequence[File]
) -> SubmittedFile:
    try:
        content = file.read()
        notebook = parse_notebook(content)
    except Unreadable as error:
        return _refused(file, "damaged" if file.is_named_as_notebook else "other", str(error))
    opened = _known_labs_opened(lab, notebook)
    if opened and lab.id not in opened:
        return _refused(file, "other-lab", f"is the notebook of another lab, {opened[0]}, not of {lab.id}")
    if not opened and not any(cells_answering(notebook.cells, one.name) for one in lab.definition.exercises):
        return _refused(file, "other", f"is not a notebook of {lab.id}: no cell opens that lab or answers it")
    notebook = replace(notebook, helpers=read_helpers(notebook.cells, _files_beside(file, others)))
    cells, written = _plain_cells(notebook), answers_in(content, given.lesson)
    changed = cells - given.handout
    done = [cell for cell in changed if not OPEN_GAP.search(cell)]
    kind: CandidateKind = "work" if done or written else "blank"
    if kind == "work" and (_COURSE_FOLDERS - {student}) & set(file.parts[:-1]):
        kind = "model" if given.solution and given.solution <= cells else "generated"
    # JupyterLab numbers a copy that it sets aside. A browser and Canvas number a file that came later.
    later = re.search(r"(?:\((\d{1,4})\)|-(\d))\.", file.parts[-1])
    preference = (
        "-copy" not in file.parts[-1].lower(),
        sum(bool(cells_answering(done, exercise.name)) for exercise in lab.definition.exercises),
        bool(changed),
        int(later[1] or later[2]) if later else 0,
        lab.slug in file.parts[-1].lower(),
        file.modified,
    )
    work = sorted(
        digest(text.encode())[:16] for text in (*changed, *written.values(), *notebook.helpers.values())
    )
    return SubmittedFile(
        file.path,
        kind,
        file.order,
        file.is_late,
        notebook=notebook,
        written=written,
        work=tuple(work),
        preference=tuple(map(float, preference)),
    )


def _refused(file: File, kind: CandidateKind, cause: str) -> SubmittedFile:
    return SubmittedFile(file.path, kind, file.order, file.is_late, clipped(f"{file.path} {cause}.", 1000))


def _known_labs_opened(lab: CourseLab, notebook: Notebook) -> list[str]:
    """Those of this course, and any other whose name has the form of a lab's id."""
    opened = (
        lab.course.match(name[:200]) or (name if re.fullmatch(r"\d+_\w+", name) else None)
        for name in labs_opened(notebook.cells)[:20]
    )
    return list(filter(None, opened))


def _files_beside(notebook: File, files: Iterable[File]) -> dict[str, File]:
    """Those in and below its folder, by their path from there, as the student named them.

    A file that came with an earlier attempt stands in for one that was not handed in again.
    """
    # Where an LMS has a folder for each attempt, their names differ.
    depth, beside = len(notebook.parts) - 1, dict[str, File]()
    for file in sorted(files, key=lambda one: one.order):
        is_below = file.parts[:depth] == notebook.parts[:-1] or (
            file.order < notebook.order and file.parts[1:depth] == notebook.parts[1:-1]
        )
        if is_below and len(file.parts) > depth and file.parts[-1] and file.order <= notebook.order:
            is_renamed = file.own_name and len(file.parts) == 1
            name = file.own_name if is_renamed else "/".join(file.parts[depth:])
            beside[name] = file
            if is_renamed:  # Canvas numbers a file whose name the student has used before
                beside[re.sub(r"-\d{1,2}(?=\.\w+$)", "", name)] = file
    return beside


def read_helpers(cells: Iterable[str], beside: Mapping[str, File]) -> dict[str, str]:
    """In Base64, by their path from the notebook: the files that the code names, or that those name.

    Past the limits a file is left out, and an answer that needs it is not judged.
    """
    code, helpers, room = "\n".join(cells), dict[str, str](), MOST_HELPER_BYTES
    paths = {name: PurePosixPath(name) for name, file in beside.items() if not file.is_named_as_notebook}
    while named := [name for name, path in paths.items() if _is_named(path, code)]:
        code = ""
        for name in sorted(named, key=lambda name: beside[name].size):
            is_source = paths.pop(name).suffix in _SOURCES
            if beside[name].size <= room and len(helpers) < MOST_HELPERS:
                with suppress(Unreadable):
                    content = beside[name].read()
                    helpers[name], room = b64encode(content).decode(), room - len(content)
                    code += f"\n{content.decode(errors='replace')}" if is_source else ""
    return dict(sorted(helpers.items()))


def _is_named(path: PurePosixPath, code: str) -> bool:
    """A module is named without its ending. A source file's name may be put together as the notebook runs."""
    if path.name == "__init__.py":
        return bool(path.parent.name) and path.parent.name in code
    if path.suffix == ".py":
        return not path.stem[0].isdigit() and path.stem in code
    return path.suffix in _SOURCES or path.name in code
