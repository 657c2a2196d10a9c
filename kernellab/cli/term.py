"""kernellab term"""

from pathlib import Path
from typing import Annotated

import typer

from kernellab.cli.common import say, say_list
from kernellab.core.errors import UsageError


def term(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Each lab's marks folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the table goes.")] = Path("term.csv"),
    weight: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LAB=POINTS", help="What one lab is worth. Repeat it.", show_default="its own points"
        ),
    ] = None,
) -> None:
    """Combine several labs' marks into one table, with each student's total."""
    from kernellab.core.storage import write_atomically
    from kernellab.course.receipt import digest
    from kernellab.grading.term import read_lab, read_worth, term_csv, term_rows

    if out.is_dir() or any(out.resolve().parent == folder.resolve() for folder in folders):
        raise UsageError("--out names a file outside the marks folders, such as term.csv.")
    labs = sorted((read_lab(folder) for folder in folders if not folder.is_file()), key=lambda lab: lab.id)
    worth, rows = read_worth(labs, weight or ()), term_rows(labs)
    table, unfinished = term_csv(labs, rows, worth)
    if out.exists() and (earlier := out.read_bytes()) != table.encode():
        write_atomically(copy := out.with_stem(f"{out.stem}.{digest(earlier)[:8]}"), earlier)
        say(f"The earlier table is kept as {copy}.")
    write_atomically(out, table)
    say(f"Wrote {out}: {len(rows)} students, {len(labs)} labs, out of {sum(worth.values()):g}.")
    say_list("No total yet", unfinished, None)
