"""A lesson's cells, each with the lines of the file that it came from."""

import re
from dataclasses import dataclass
from pathlib import Path

import jupytext

from kernellab.authoring import gaps
from kernellab.core.errors import UsageError
from kernellab.course.loading import CourseLab
from kernellab.course.places import Mistake, Place, mistakes_at, place_of_text, read_source, short

INCLUDE = re.compile(r"^# include: (?P<file>\S+?)(?:#(?P<region>\S+))?[ \t]*$", re.MULTILINE)
_LIKE_AN_INCLUDE = re.compile(r"\s*#\s*include\s*(:|\s(kernels|reference)\b).*", re.IGNORECASE)
_NOTE = re.compile(r"\s*#\s*author:")


@dataclass(frozen=True)
class LessonCell:
    is_code: bool
    source: str
    tags: list[str]
    places: tuple[Place, ...]  # of its lines; there is at least one

    def place(self, line: int = 1) -> Place:
        return self.places[max(0, min(line, len(self.places)) - 1)]

    def place_at(self, offset: int) -> Place:
        return self.place(self.source.count("\n", 0, offset) + 1)

    def included(self, root: Path) -> list[Path]:
        return [root / include["file"] for include in INCLUDE.finditer(self.source)]


def read_lesson(lab: CourseLab) -> list[LessonCell]:
    """Without its author's notes."""
    if not lab.lesson.is_file():
        raise UsageError(
            f"{short(lab.lesson)} is missing, and the notebooks are built from it. "
            "`kernellab init --solutions` adds the lessons to a copy of a course."
        )
    text = read_source(lab.lesson)
    gaps.check_markers(text, short(lab.lesson))
    kept = [(n, line) for n, line in enumerate(text.split("\n"), 1) if not _NOTE.match(line)]
    with mistakes_at(Place(lab.lesson)):
        notebook = jupytext.reads("\n".join(line for _, line in kept).lstrip("\n"), fmt="py:percent")
    cells, start = [], 0
    for cell in notebook.cells:
        lines = cell.source.split("\n")
        # jupytext keeps no line numbers, and takes the comment signs off prose.
        skipped, first = next(((i, line.strip()) for i, line in enumerate(lines) if line.strip()), (0, ""))
        found = next((i for i in range(start, len(kept)) if kept[i][1].rstrip().endswith(first)), start)
        start = min(max(found - skipped, 0), len(kept) - 1)
        places = tuple(Place(lab.lesson, number) for number, _ in kept[start : start + len(lines)])
        cells.append(LessonCell(cell.cell_type == "code", cell.source, cell.metadata.get("tags", []), places))
        start += len(cell.source.rstrip().splitlines())
        _check_cell(cells[-1])
    if not cells:
        raise Mistake(place_of_text(lab.lesson, "# %%"), "the lesson has no cells. Each begins with `# %%`.")
    return cells


def _check_cell(cell: LessonCell) -> None:
    """What would otherwise pass for a comment or for prose."""
    for number, line in enumerate(cell.source.split("\n"), 1):
        if cell.is_code and _LIKE_AN_INCLUDE.fullmatch(line) and not INCLUDE.fullmatch(line):
            raise Mistake(
                cell.place(number),
                "an include is `# include: FILE` or `# include: FILE#REGION`, alone at the start of its line.",
            )
        if not cell.is_code and re.match(r"(# )?include: \S+\.py", line):
            raise Mistake(cell.place(number), "this include is in a cell of prose. Put `# %%` above it.")
        if not cell.is_code and number == 1 and line.startswith('"""'):
            raise Mistake(
                cell.place(),
                'this prose must end with """, and the next line must start a cell. Is a `# %%` missing?',
            )
