"""kernellab build"""

from typing import Annotated

import typer

from kernellab.cli.common import CourseOption, say


def build(
    labs: Annotated[
        list[str] | None, typer.Argument(metavar="[LAB]...", help="By default, all of them.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if a notebook is out of date.")
    ] = False,
    execute: Annotated[
        bool, typer.Option("--execute", help="Run each solution even if its code is unchanged.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Generate the learner and solution notebooks from the lessons and kernel files."""
    from kernellab.authoring import build as notebooks
    from kernellab.course.loading import candidate_courses
    from kernellab.course.record import course_records, stale_passes

    found = candidate_courses(course)[0]
    chosen = [found.lab(name) for name in labs] if labs else found.labs()
    out_of_date = []
    for number, lab in enumerate(chosen, 1):
        say(f"[{number}/{len(chosen)}] {lab.id}", error=True)
        if check:
            out_of_date += notebooks.drift(lab)
        else:
            notebooks.build(lab, execute)
        for record in course_records(found):
            if lab.id in record.labs and (stale := stale_passes(lab, record.labs[lab.id])):
                say(f"  Changed since timed on the {record.gpu}: {', '.join(stale)}. Run `kernellab bench`.")
    for path in out_of_date:
        say(f"{path} differs from its lesson. `kernellab build` regenerates it, and discards edits to it.")
    if out_of_date:
        raise typer.Exit(1)
    say("The notebooks are up to date.")
