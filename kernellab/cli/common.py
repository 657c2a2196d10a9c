"""What the commands share: options and output."""

from pathlib import Path
from typing import Annotated

import typer

CourseOption = Annotated[
    Path | None,
    typer.Option(
        "--course",
        metavar="DIR",
        help="The course to use. By default, the one around the current folder, or else the built-in one.",
    ),
]


def say(text: str = "", error: bool = False) -> None:
    typer.echo(text, err=error)
