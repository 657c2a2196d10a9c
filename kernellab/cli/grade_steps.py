"""The steps of `kernellab grade`, with all that they say. This loads the grader, so --help must not import it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import typer
from tqdm import tqdm

from kernellab.cli.common import say, say_list, say_lists
from kernellab.core.errors import UsageError
from kernellab.course.loading import CourseLab, find_lab, is_course
from kernellab.grading import sandbox
from kernellab.grading.assessment import Assessment
from kernellab.grading.assignment import Assignment
from kernellab.grading.batch import assess_all
from kernellab.grading.candidates import choose_notebooks
from kernellab.grading.classlist import ClassList
from kernellab.grading.download import open_download
from kernellab.grading.folder import (
    CLASS_FILE,
    COPIES_FILE,
    GRADEBOOK_FILE,
    GRADES_FILE,
    UPLOAD_FILE,
    MarksFolder,
)
from kernellab.grading.layouts import find_submissions, is_gradescope_upload
from kernellab.grading.pools import dask_pool, default_jobs, local_pool
from kernellab.grading.reports import Reports
from kernellab.grading.roster import merge
from kernellab.grading.submission import Submission

_INTERRUPTED = 130


def check_options(
    submissions: Path | None,
    folder: MarksFolder,
    gradebook: Path | None,
    column: str | None,
    jobs: int | None,
    scheduler: str | None,
    needs_submissions: bool,
) -> None:
    out = folder.path
    if not submissions and (needs_submissions or not folder.roster.students):
        raise UsageError(f"Name the submissions to grade: kernellab grade SUBMISSIONS --lab LAB --out {out}")
    if submissions and out.resolve() == submissions.resolve():
        raise UsageError("The marks cannot go among the submissions. Name another folder with --out.")
    if gradebook and gradebook.resolve() in [
        (out / name).resolve() for name in (GRADEBOOK_FILE, GRADES_FILE)
    ]:
        raise UsageError(f"Grading would overwrite {gradebook}. Move it out of {out}, or rename it.")
    if column and not gradebook:
        raise UsageError("--column names a column of the file that --gradebook gives.")
    if jobs and scheduler:
        raise UsageError("--jobs is for this machine. With --scheduler, the workers' threads set the number.")


def lab_of(folder: MarksFolder, lab: str | None, course: Path | None) -> CourseLab:
    earlier = folder.settings
    if not (lab or earlier.lab):
        raise UsageError("Name the lab, such as --lab 03.")
    if earlier.course and not course and not is_course(course := Path(earlier.course)):
        raise UsageError(
            f"{folder.path} was graded with the course {course}, which is gone. Name it with --course."
        )
    chosen = find_lab(lab or earlier.lab, course)
    if earlier.lab not in ("", chosen.id):
        raise UsageError(
            f"{folder.path} holds the marks of {earlier.lab}. Name another folder for {chosen.id}."
        )
    return chosen


def take_in(
    path: Path, lab: CourseLab, folder: MarksFolder, student: str | None, is_whole_class: bool
) -> None:
    """Read a download, and add it to the folder's class."""
    if path.exists() and not (student or is_whole_class) and (around := folder.roster.download_around(path)):
        say(f"{path} is a part of {around}, so all of that is read again.")
        path = around
    if not student and is_gradescope_upload(path):
        student = path.resolve().name
    with open_download(path, folder.path) as files:
        if student:
            students, ignored = [Submission(student, "", tuple(f for f in files if f.parts[-1]))], list[str]()
        else:
            students, ignored = find_submissions(files, lab.course.lab_ids())
        if not students:
            raise UsageError(f"{path} holds no submissions.")
        known = {name for one in students for name in (one.student, one.id, *(f.path for f in one.files))}
        if not is_whole_class and (forgotten := folder.forgotten(known)):
            raise UsageError(
                f"{folder.path} has marks for {len(forgotten)} who are not in {path}, such as {forgotten[0]}, and "
                "does not hold their work. Grade the whole class into it once, or drop them with --whole-class."
            )
        say_list("Not taken for anyone's work", ignored)
        students = list(choose_notebooks(lab, students))
    strays = [
        one for one in students if not one.notebook and any(c.kind == "other-lab" for c in one.candidates)
    ]
    if len(strays) > max(1, len(students) / 2):
        raise UsageError(
            f"{len(strays)} of the {len(students)} in {path} handed in another lab, so nothing was changed. "
            f"Check --lab and --out. {strays[0].notes[0]}"
        )
    merged = merge(folder.roster, path, students, is_whole_class)
    folder.roster = merged.roster
    if merged.kept:
        say(f"{merged.kept} from earlier runs stay in the class. --whole-class would drop them.")
    say_list(f"Passed over in {path}, since you have graded later work of theirs", merged.outdated)
    say_list(f"Dropped, since they are no longer in {path}", merged.dropped)


def assess(
    assignment: Assignment,
    students: Sequence[Submission],
    folder: MarksFolder,
    jobs: int | None,
    scheduler: str | None,
) -> list[Assessment | None]:
    if warned := None if scheduler or assignment.user else sandbox.why_uncontained():
        say(f"Warning: {sandbox.uncontained_warning(warned)}", error=True)
    done, reused = {}, 0
    try:
        with dask_pool(scheduler) if scheduler else local_pool(jobs or default_jobs()) as pool:
            coming = assess_all(assignment, students, pool, folder)
            for one in tqdm(coming, "Grading", len(students), unit=" students", smoothing=0):
                done[one.place] = one.assessment
                reused += one.is_reused
    except KeyboardInterrupt:
        say(f"Stopped after {len(done)} of {len(students)}. The same command goes on from here.", error=True)
        raise typer.Exit(_INTERRUPTED) from None
    for cause in sorted({one.uncontained or "" for one in done.values() if one} - {warned, ""}):
        say(f"Warning: {sandbox.uncontained_warning(cause)}", error=True)
    if reused:
        say(f"{reused} had been graded already.")
    return [done[place] for place in range(len(students))]


def summarize(folder: MarksFolder, listed: ClassList, reports: Reports) -> None:
    grades = [grade for grade in reports.grades if grade.status != "missing"]
    counts = Counter(grade.status for grade in grades)
    say(
        f"{folder.settings.lab}: {', '.join(f'{count} {status}' for status, count in sorted(counts.items()))}."
    )
    unsure = [f"{one.student}: {' '.join([*one.doubts, *one.notes])}" for one in grades if not one.is_settled]
    say_list("For you to look at", unsure)
    say_list("Warning", listed.warnings)
    uploads = [UPLOAD_FILE] if reports.is_zipped else []
    names = [GRADES_FILE, CLASS_FILE, COPIES_FILE, "feedback", *uploads, "gradescope"]
    say_lists({"Wrote": [folder.path / name for name in names]})
    if book := listed.book:
        filled = reports.filled
        say(
            f"  {folder.path / GRADEBOOK_FILE}: {filled.count} marks in “{book.column}”, out of {book.maximum:g}"
        )
        say_list(
            "Entered by somebody else, and kept (--replace-marks replaces them)",
            [*filled.kept.values()],
            None,
        )
        say_list("Replaced", filled.replaced, None)
        say_list("Unmatched: handed in, but not in the gradebook", filled.without_row, None)
        say_list("Unmatched: in the gradebook, but nothing handed in", filled.without_submission, None)
        say_list("Left as they were, for want of a settled score", filled.without_score, None)
    say_list(f"Not in {UPLOAD_FILE}, since the LMS has no file of theirs to attach it to", reports.not_zipped)
