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
LabsArgument = Annotated[
    list[str] | None, typer.Argument(metavar="[LAB]...", help="By default, all of them.")
]
OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where the output goes.", show_default="out/LAB")
]
SeedOption = Annotated[int, typer.Option(min=0, help="Seeds the test inputs.")]


def say(text: str = "", error: bool = False) -> None:
    typer.echo(text, err=error)


def progress(text: str) -> None:
    say(text, error=True)


def say_lists(lists: Mapping[str, Sequence[object]]) -> None:
    """Each under its heading, unless it is empty."""
    for heading, names in lists.items():
        if names:
            say("\n  ".join([f"{heading}:", *map(str, names)]))


def say_list(heading: str, items: Sequence[str], most: int | None = 20) -> None:
    """For what students have written: a name or an error could hold a terminal's control codes."""
    shown = ["".join(c if c.isprintable() else " " for c in item) for item in items[:most]]
    more = [f"and {len(items) - len(shown)} more"] if len(items) > len(shown) else []
    say_lists({heading: shown + more})
