"""kernellab gradescope"""

from pathlib import Path
from typing import Annotated

import typer

from kernellab.cli.common import CourseOption, say
from kernellab.cli.grade import MemoryOption, PartialOption, TimeoutOption
from kernellab.core.errors import UsageError


def gradescope(
    *,
    lab: Annotated[str, typer.Option("--lab", metavar="LAB", help="The lab, such as 03.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the zip goes.")] = Path("autograder.zip"),
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="Seeds the test inputs.", show_default="secret, and kept in FILE"),
    ] = None,
    weight: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=POINTS", help="The points for one exercise. Repeat it.", show_default="1"),
    ] = None,
    partial: PartialOption = None,
    timeout: TimeoutOption = None,
    memory: MemoryOption = None,
    course: CourseOption = None,
) -> None:
    """Write an autograder for one lab, to upload to a Gradescope programming assignment."""
    from kernellab.core.storage import write_atomically
    from kernellab.course.loading import find_lab
    from kernellab.grading.assignment import compiler_versions, make_assignment, read_weights
    from kernellab.grading.folder import Settings
    from kernellab.grading.gradescope import autograder_zip
    from kernellab.grading.tables import figure

    if out.is_dir() or out.suffix.lower() != ".zip":
        raise UsageError("--out names a zip file, such as autograder.zip.")
    chosen = find_lab(lab, course)
    settings = Settings(chosen.id, versions=compiler_versions()).with_options(
        seed=seed,
        weights=read_weights(chosen.definition, weight or ()),
        partial=partial,
        timeout=timeout,
        memory=memory,
    )
    assignment = make_assignment(chosen, settings.weights, settings.seed, settings.partial, settings.limits)
    if assignment.written:
        raise UsageError(
            "An autograder cannot mark written answers. Give them points with Gradescope's manual grading."
        )
    write_atomically(out, autograder_zip(chosen, assignment, settings))
    say(f"Wrote {out}, for {chosen.id}. It holds the solutions and the seed: keep it from the students.")
    points = figure(assignment.max_score)
    say(f"In Gradescope, set the autograder's points to {points}, and its memory to 3 GB or more.")
