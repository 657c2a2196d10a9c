"""kernellab grade"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernellab.cli.common import CourseOption, say
from kernellab.core.errors import UsageError
from kernellab.grading.limits import MB, Limits

if TYPE_CHECKING:
    from kernellab.grading.folder import MarksFolder
    from kernellab.grading.gradebook import Gradebook

_INTERRUPTED = 130
_MOST_LISTED = 20


def grade(
    submissions: Annotated[
        Path, typer.Argument(metavar="SUBMISSIONS", help="A notebook, a folder, or a zip from an LMS.")
    ],
    lab: Annotated[str, typer.Option("--lab", metavar="LAB", help="The lab, such as 03.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the marks go.")],
    seed: Annotated[
        int | None, typer.Option(min=0, help="Seeds the test inputs.", show_default="secret, and kept in DIR")
    ] = None,
    weight: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=POINTS", help="The points for one exercise. Repeat it.", show_default="1 each"
        ),
    ] = None,
    partial: Annotated[
        float, typer.Option(help="The share for a correct answer that is not optimized.")
    ] = 0.5,
    gradebook: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A Canvas gradebook or Moodle worksheet to fill in.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="TITLE", help="The gradebook's column to fill.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Notebooks to grade at once.", show_default="one for each core")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask cluster.")
    ] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Add the large cases and the speed ratio.")] = False,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds of processor time for one cell.")] = int(
        Limits.seconds
    ),
    memory: Annotated[int, typer.Option(min=1024, help="Megabytes for one notebook.")] = Limits.memory_bytes
    // MB,
    course: CourseOption = None,
) -> None:
    """Mark a class's notebooks, and write grades.csv, feedback pages and a class page.

    After an interruption, the same command goes on where it stopped.
    """
    from tqdm import tqdm

    from kernellab.course.loading import find_lab
    from kernellab.gpu.probe import require_gpu
    from kernellab.grading.assignment import make_assignment, read_weights
    from kernellab.grading.batch import grade_all
    from kernellab.grading.download import open_download
    from kernellab.grading.folder import MarksFolder, choose_seed
    from kernellab.grading.gradebook import read_gradebook
    from kernellab.grading.layouts import find_submissions
    from kernellab.grading.pools import dask_pool, default_jobs, local_pool
    from kernellab.grading.sandbox import uncontained_warning, why_uncontained
    from kernellab.grading.submission import choose_notebooks

    _check_options(submissions, out, gradebook, column, jobs, scheduler)
    chosen = find_lab(lab, course)
    assignment = make_assignment(
        chosen,
        read_weights(chosen.definition, weight or ()),
        choose_seed(out, chosen.id, seed),
        partial,
        Limits(timeout, memory * MB),
        use_gpu=gpu,
        private=[submissions, out, *filter(None, [gradebook])],
    )
    book = read_gradebook(gradebook, chosen, column) if gradebook else None
    if gpu and not scheduler:
        require_gpu("`kernellab grade --gpu`", "Without --gpu, grading needs none.")
    warned = None if scheduler else why_uncontained()
    with open_download(submissions, out) as files:
        students, ignored = find_submissions(files, chosen.course.lab_ids())
        if not students:
            raise UsageError(f"{submissions} holds no submissions.")
        _list("Not taken for anyone's work", ignored)
        if warned:
            say(f"Warning: {uncontained_warning(warned)}", error=True)
        folder = MarksFolder(out, chosen, assignment, is_single=len(students) == 1)
        try:
            with dask_pool(scheduler) if scheduler else local_pool(jobs or default_jobs()) as pool:
                grades = grade_all(choose_notebooks(chosen, students), pool, folder)
                list(tqdm(grades, "Grading", len(students), unit=" students", smoothing=0))
        except KeyboardInterrupt:
            done = f"{len(folder.grades)} of {len(students)}"
            say(f"Stopped after {done}. The same command goes on from here.", error=True)
            raise typer.Exit(_INTERRUPTED) from None
    folder.finish()
    for cause in sorted(folder.uncontained - {warned}):
        say(f"Warning: {uncontained_warning(cause)}", error=True)
    _summarize(folder)
    if book:
        _fill(book, folder)


def _check_options(
    submissions: Path,
    out: Path,
    gradebook: Path | None,
    column: str | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    from kernellab.grading.folder import GRADEBOOK_FILE, GRADES_FILE

    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Name a folder for the marks, new or existing.")
    if out.resolve() == submissions.resolve():
        raise UsageError("The marks cannot go among the submissions. Name another folder with --out.")
    if gradebook and gradebook.resolve() in [
        (out / name).resolve() for name in (GRADEBOOK_FILE, GRADES_FILE)
    ]:
        raise UsageError(f"Grading would overwrite {gradebook}. Move it out of {out}, or rename it.")
    if column and not gradebook:
        raise UsageError("--column names a column of the file that --gradebook gives.")
    if jobs and scheduler:
        raise UsageError("--jobs is for this machine. With --scheduler, the workers' threads set the number.")


def _summarize(folder: "MarksFolder") -> None:
    from kernellab.grading.folder import CLASS_FILE, GRADES_FILE

    counts = Counter(grade.status for grade in folder.grades)
    reused = f" {folder.reused} had been graded already." if folder.reused else ""
    statuses = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    say(f"{folder.assignment.lab}: {statuses}.{reused}")
    unsure = [grade for grade in folder.grades if grade.status != "graded"]
    _list("For you to look at", [f"{grade.student}: {' '.join(grade.notes)}" for grade in unsure])
    say(
        "Wrote:\n"
        + "\n".join(f"  {folder.path / name}" for name in (GRADES_FILE, CLASS_FILE, "feedback", "gradescope"))
    )


def _fill(book: "Gradebook", folder: "MarksFolder") -> None:
    from kernellab.core.storage import write_atomically
    from kernellab.grading.folder import GRADEBOOK_FILE
    from kernellab.grading.gradebook import fill

    filled, path = fill(book, folder.grades, folder.assignment.max_score), folder.path / GRADEBOOK_FILE
    write_atomically(path, filled.content)
    replaced = f" ({filled.replaced} in place of another mark)" if filled.replaced else ""
    say(f"  {path}: {filled.count} marks in “{book.column}”, out of {book.maximum:g}{replaced}")
    _list("Unmatched: handed in, but not in the gradebook", filled.without_row, most=None)
    _list("Unmatched: in the gradebook, but nothing handed in", filled.without_submission, most=None)
    _list("Left as they were, for want of a score", filled.without_score, most=None)


def _list(heading: str, items: Sequence[str], most: int | None = _MOST_LISTED) -> None:
    if items:
        # A name or an error could hold a terminal's control codes.
        shown = ["".join(c if c.isprintable() else " " for c in item) for item in items[:most]]
        more = [f"and {len(items) - len(shown)} more"] if len(items) > len(shown) else []
        say("\n  ".join([f"{heading}:", *shown, *more]))
