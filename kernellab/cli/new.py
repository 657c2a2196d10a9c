"""kernellab new"""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

import kernellab
from kernellab.cli.common import progress, say, say_lists
from kernellab.core.errors import UsageError


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as prefix_sum, or 07_prefix_sum.")],
    course: Annotated[
        Path | None,
        typer.Option(
            "--course",
            metavar="DIR",
            help="A course, or the folder for a new one. By default, the course around the current folder, "
            "or else the current folder.",
        ),
    ] = None,
) -> None:
    """Start a lab of your own: write a small one that works, and build it. No file is overwritten."""
    from kernellab.authoring.scaffold import name_lab, write_sources
    from kernellab.course.loading import Course, course_around
    from kernellab.course.places import short

    lab = name_lab(Course(_root(course)), name)
    say_lists({"Wrote, for you to edit": [short(path) for path in write_sources(lab)]})

    from kernellab.authoring.build import build  # slow to load, and of no use to a name that is refused

    progress(f"Building {lab.id}")
    build(lab)
    say_lists({"Built from them": [short(lab.notebook(solution)) for solution in (False, True)]})
    option = (
        "" if course_around(Path.cwd()) == lab.course else f" --course {shlex.quote(short(lab.course.root))}"
    )
    say(f"To try it: kernellab run {lab.slug} --solution{option}")
    say(f"After an edit: kernellab build {lab.slug}{option}")


def _root(chosen: Path | None) -> Path:
    from kernellab.course.loading import COURSE_VARIABLE, built_in_course, course_around

    named, around = chosen or os.environ.get(COURSE_VARIABLE), course_around(Path.cwd())
    root = Path(named).expanduser().resolve() if named else around.root if around else Path.cwd().resolve()
    remedy = "Name a folder of your own with --course DIR."
    if root.is_relative_to(Path(kernellab.__file__).resolve().parent):
        raise UsageError(f"{root} is inside the installed package, which an upgrade replaces. {remedy}")
    if root == built_in_course().root and not named:
        raise UsageError(
            f"{root} is kernellab's own course. {remedy} To add to this one, name it in that way."
        )
    if root.exists() and not root.is_dir():
        raise UsageError(f"{named} is a file. {remedy}")
    return root
