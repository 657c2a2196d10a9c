"""kernellab init"""

from pathlib import Path
from typing import Annotated

import typer

from kernellab.cli.common import CourseOption, say
from kernellab.errors import UsageError

_FOR_LEARNERS = ("labs/*.ipynb", "labs/pictures/**/*", "reference/**/*", "report_templates/**/*")
_SOLUTIONS = ("labs/solutions/*.ipynb", "labs/lessons/*.py", "kernels/**/*")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the course.")],
    solutions: Annotated[
        bool, typer.Option("--solutions", help="Add the solutions and lesson sources.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Copy the course into a folder to work in. A file that is already there is never overwritten."""
    from kernellab.course.loading import built_in_course, open_course
    from kernellab.storage import write_atomically

    root = (open_course(course) if course else built_in_course()).root
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder, new or existing.")
    patterns = _FOR_LEARNERS + (_SOLUTIONS if solutions else ())
    files = [
        path.relative_to(root)
        for pattern in patterns
        for path in sorted(root.glob(pattern))
        if path.is_file()
    ]
    files = [file for file in files if not any(part.startswith((".", "__pycache__")) for part in file.parts)]
    new = [file for file in files if not (folder / file).exists() and not (folder / file).is_symlink()]
    for file in new:
        write_atomically(folder / file, (root / file).read_bytes())
    kept = f", and left {len(files) - len(new)} that were there as they are" if len(new) < len(files) else ""
    say(f"Copied {len(new)} files to {folder}{kept}.\nTo begin: jupyter lab {folder / 'labs'}")
