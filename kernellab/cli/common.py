"""What the commands share: options and output."""

from collections.abc import Mapping, Sequence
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


def say_lists(lists: Mapping[str, Sequence[str]]) -> None:
    """Each under its heading, unless it is empty."""
    for heading, names in lists.items():
        if names:
            say("\n  ".join([f"{heading}:", *names]))
