"""One lesson source, two notebooks: the learner's and the solution."""

import difflib
import hashlib
import re
from collections import Counter

import nbformat
from nbformat import NotebookNode

from kernellab.authoring import gaps, planted_bugs
from kernellab.authoring.figures_in_prose import fill_figures
from kernellab.authoring.lessons import INCLUDE, LessonCell, read_lesson
from kernellab.course.loading import CourseLab
from kernellab.course.places import Mistake, Place, mistakes_at, place_of_text, read_source, short
from kernellab.course.sources import split_kernel_file


def edition(lab: CourseLab, solution: bool) -> NotebookNode:
    """The notebook, without outputs. It has a cell for each of the lesson's."""
    cells, seen = [], Counter[str]()
    for source_cell in read_lesson(lab):
        seen[source_cell.source] += 1
        # An id follows its cell's text in the lesson, so an edit elsewhere leaves it alone.
        identity = hashlib.sha256(f"{source_cell.source}{seen[source_cell.source]}".encode()).hexdigest()[:12]
        if source_cell.is_code:
            code = code_of(lab, source_cell)
            with mistakes_at(source_cell.place(), doing="this cell's answers cannot be blanked. "):
                code = gaps.solved(code) if solution else gaps.opened(code)
            cell = nbformat.v4.new_code_cell(code, id=identity)
        else:
            prose = fill_figures(lab, source_cell.source, source_cell.place_at)
            # Without a gap, the paragraph after a folded hint reads as the hint's own text.
            prose = re.sub(r"</details>\n\n(?=[^#<\n])", "</details>\n<br>\n\n", prose)
            cell = nbformat.v4.new_markdown_cell(prose.strip(), id=identity)
        if source_cell.tags:
            cell.metadata["tags"] = source_cell.tags
        cells.append(cell)
    metadata = {
        "kernellab": {"lab": lab.id, "version": 1},
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    return nbformat.v4.new_notebook(cells=cells, metadata=metadata)


def code_of(lab: CourseLab, cell: LessonCell) -> str:
    """With what it includes, and with its markers still in it."""
    code = INCLUDE.sub(lambda include: _included(lab, include, cell.place_at(include.start())), cell.source)
    code = gaps.ASKED_FOR.sub("", code)
    beside = (path.with_suffix(".cu") for path in cell.included(lab.course.root))
    cuda_c = "".join(read_source(path) for path in beside if path.is_file())
    for gap in gaps.ASKED_FOR.finditer(cell.source):
        code = gaps.marked(code, gap, "//" if gap["first"] in cuda_c else "#", cell.place_at(gap.start()))
    return code


def _included(lab: CourseLab, include: re.Match, where: Place) -> str:
    """A kernel file's cell, or the lines of another file between `# <region>` and `# </region>`."""
    root, name, region = lab.course.root, include["file"], include["region"]
    path = root / name
    if not path.is_file():
        files = [lab.reference, *(root / "kernels" / lab.slug).glob("*.py")]
        close = difflib.get_close_matches(name, [file.relative_to(root).as_posix() for file in files], n=1)
        remedy = f"Did you mean {close[0]}?" if close else "The path starts at the course's folder."
        raise Mistake(where, f"there is no file {name} in the course. {remedy}")
    if path.suffix == ".cu":
        raise Mistake(where, f"include {path.stem}.py, which reads this file and launches its kernel.")
    for file in filter(lambda file: file.is_file(), (path, path.with_suffix(".cu"))):
        gaps.check_markers(read_source(file), short(file))
    if region is None:
        return split_kernel_file(path)[1].strip()
    if region == "broken" and planted_bugs.has_planted_bug(cell := split_kernel_file(path)[1]):
        return planted_bugs.as_experiment(cell).strip()
    text, mark = read_source(path), re.escape(region)
    if found := re.search(rf"^# <{mark}>[ \t]*\n(.*?)^# </{mark}>[ \t]*$", text, re.M | re.S):
        return found[1].strip()
    if f"# <{region}>" in text:
        raise Mistake(
            place_of_text(path, f"# <{region}>"),
            f"this region must end with `# </{region}>`, and both markers must start their lines.",
        )
    raise Mistake(
        where, f"{name} has no region `# <{region}>`. Put that and `# </{region}>` around the lines."
    )
