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
    from kernellab.grading.gradebook import Gradebook
    from kernellab.grading.outputs import Outputs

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
    from kernellab.grading import batch, pools
    from kernellab.grading.download import open_download
    from kernellab.grading.gradebook import read_gradebook
    from kernellab.grading.intake import Intake
    from kernellab.grading.layouts import find_submissions
    from kernellab.grading.marks import make_scheme
    from kernellab.grading.outputs import Outputs, uncontained_warning
    from kernellab.grading.sandbox import find_bubblewrap
    from kernellab.grading.task import make_job

    _check_options(submissions, out, gradebook, column, jobs, scheduler)
    chosen = find_lab(lab, course)
    scheme = make_scheme(chosen.definition, weight or (), partial)
    book = read_gradebook(gradebook, chosen, column) if gradebook else None
    if gpu and not scheduler:
        require_gpu("`kernellab grade --gpu`", "Without --gpu, grading needs none.")
    warned = {found} if not scheduler and isinstance(found := find_bubblewrap(), str) else set()
    with open_download(submissions, out) as files:
        students, ignored = find_submissions(files, chosen.course.lab_ids())
        if not students:
            raise UsageError(f"{submissions} holds no submissions.")
        _list("Not taken for anyone's work", ignored)
        for cause in warned:
            say(f"Warning: {uncontained_warning(cause)}", error=True)
        record = batch.begin_batch(out, chosen.id, seed, scheme.weights, partial)
        private = [submissions, out, *filter(None, [gradebook])]
        job = make_job(chosen, tuple(scheme.weights), record.seed, Limits(timeout, memory * MB), gpu, private)
        outputs = Outputs(out, chosen, scheme, is_single=len(students) == 1)
        try:
            with (
                pools.dask_pool(scheduler)
                if scheduler
                else pools.local_pool(jobs or pools.default_jobs()) as pool
            ):
                outcomes = batch.assess_all(job, map(Intake(chosen).take, students), pool, out)
                for outcome in tqdm(outcomes, "Grading", len(students), unit=" students", smoothing=0):
                    outputs.add(outcome)
        except KeyboardInterrupt:
            say(
                f"Stopped after {len(outputs.rows)} of {len(students)}. The same command goes on from here.",
                error=True,
            )
            raise typer.Exit(_INTERRUPTED) from None
    outputs.finish(record, gpu)
    for cause in sorted(outputs.uncontained - warned):
        say(f"Warning: {uncontained_warning(cause)}", error=True)
    _summarize(outputs)
    if book:
        _fill(book, outputs)


def _check_options(
    submissions: Path,
    out: Path,
    gradebook: Path | None,
    column: str | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    from kernellab.grading.outputs import GRADEBOOK_FILE, GRADES_FILE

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


def _summarize(outputs: "Outputs") -> None:
    from kernellab.grading.outputs import CLASS_FILE, GRADES_FILE

    counts = Counter(row.status for row in outputs.rows)
    reused = f" {outputs.reused} had been graded already." if outputs.reused else ""
    say(
        f"{outputs.lab.id}: {', '.join(f'{count} {status}' for status, count in sorted(counts.items()))}.{reused}"
    )
    open_rows = [row for row in outputs.rows if row.status != "graded"]
    _list("For you to look at", [f"{row.student}: {' '.join(row.notes)}" for row in open_rows])
    say(
        "Wrote:\n"
        + "\n".join(
            f"  {outputs.folder / name}" for name in (GRADES_FILE, CLASS_FILE, "feedback", "gradescope")
        )
    )


def _fill(book: "Gradebook", outputs: "Outputs") -> None:
    from kernellab.core.storage import write_atomically
    from kernellab.grading.gradebook import fill
    from kernellab.grading.outputs import GRADEBOOK_FILE

    filled, path = fill(book, outputs.rows, outputs.scheme.max_score), outputs.folder / GRADEBOOK_FILE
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
