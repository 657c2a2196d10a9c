"""kernellab build"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import kernellab
from kernellab.cli.common import CourseOption, LabsArgument, progress, say, say_lists
from kernellab.core.errors import UsageError

if TYPE_CHECKING:
    from kernellab.course.loading import Course, CourseLab


def build(
    labs: LabsArgument = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if a notebook is out of date.")
    ] = False,
    execute: Annotated[
        bool, typer.Option("--execute", help="Run each solution even if nothing has changed.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Check each lab for mistakes, and generate its learner and solution notebooks."""
    from kernellab.authoring import build as notebooks
    from kernellab.authoring.hidden_checks import check_hidden_cases
    from kernellab.course.loading import candidate_courses
    from kernellab.course.migration import migrate
    from kernellab.course.recordings import course_records, stale_times
    from kernellab.methods.recorder import KINDS

    found = candidate_courses(course)[0]
    if not check and found.root.is_relative_to(Path(kernellab.__file__).resolve().parent):
        raise UsageError(
            "There is no course around the current folder, and the installed one is not for editing. "
            "Name yours with --course DIR, or start one with `kernellab new NAME`."
        )
    if not check:
        say_lists(migrate(found.root).by_heading())
    _require_references(found, labs or [])
    chosen = [found.lab(name) for name in labs] if labs else _labs_with_lessons(found)
    out_of_date = []
    for number, lab in enumerate(chosen, 1):
        progress(f"[{number}/{len(chosen)}] {lab.id}")
        if check:
            out_of_date += notebooks.drift(lab)
        else:
            notebooks.build(lab, execute)
            check_hidden_cases(lab)
        for record in course_records(found):
            if lab.id in record.labs and (stale := stale_times(lab, record)):
                say(f"  Changed since timed on the {record.gpu}: {', '.join(stale)}. Run `kernellab bench`.")
        for kind in KINDS.values():
            if (recording := kind.read(lab)) and (stale := kind.stale(lab, recording)):
                say(
                    f"  Changed since its {kind.folder} recording: {', '.join(stale)}. Run `kernellab bench`."
                )
    for path in out_of_date:
        say(f"{path} differs from its lesson. `kernellab build` regenerates it, and discards edits to it.")
    if out_of_date:
        raise typer.Exit(1)
    say("The notebooks are up to date.")


def _require_references(course: "Course", names: list[str]) -> None:
    """A lesson without one is no lab, and would be passed over in silence."""
    from kernellab.course.places import Mistake, Place

    for lesson in sorted((course.root / "labs" / "lessons").glob("[0-9]*_*.py")):
        number, _, slug = lesson.stem.partition("_")
        is_wanted = not names or {lesson.stem, slug, number, number.lstrip("0")} & set(names)
        if is_wanted and lesson.stem not in course.lab_ids():
            raise Mistake(
                Place(lesson),
                f"this lesson has no definition. A lab is labs/lessons/NUMBER_NAME.py with reference/NAME.py, "
                f"where NAME is letters, digits and underscores; here it is {slug!r}.",
            )


def _labs_with_lessons(course: "Course") -> list["CourseLab"]:
    """A learner's copy of a course has no lessons but those that were written in it."""
    labs = course.labs()
    chosen = [lab for lab in labs if lab.lesson.is_file()]
    if not chosen:
        raise UsageError(
            f"{course.root} has no lessons to build. `kernellab new NAME` starts a lab, and "
            "`kernellab init --solutions` adds the lessons to a copy of a course."
        )
    if left := [lab.id for lab in labs if lab not in chosen]:
        say(f"Left as they are, having no lesson here: {', '.join(left)}", error=True)
    return chosen
