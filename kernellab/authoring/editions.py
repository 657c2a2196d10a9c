"""One lesson source, two notebooks: the learner's and the solution."""

import ast
import hashlib
import re
from collections import Counter

import jupytext
import nbformat
from nbformat import NotebookNode

from kernellab.authoring import gaps, mends
from kernellab.authoring.figures_in_prose import fill_figures
from kernellab.course.loading import CourseLab
from kernellab.course.sources import split_kernel_file
from kernellab.errors import UsageError

_INCLUDE = re.compile(r"^# include: (?P<file>\S+?)(?:#(?P<region>\S+))?$", re.MULTILINE)


def edition(lab: CourseLab, solution: bool) -> NotebookNode:
    """The notebook, without outputs."""
    if not lab.lesson.is_file():
        raise UsageError(
            f"{lab.lesson} is missing. Notebooks are built from a full course, with its lessons."
        )
    text = lab.lesson.read_text(encoding="utf-8")
    gaps.check_markers(text, str(lab.lesson))
    cells, seen = [], Counter[str]()
    for source_cell in jupytext.reads(text, fmt="py:percent").cells:
        seen[source_cell.source] += 1
        # An id follows its cell's text in the lesson, so an edit elsewhere leaves it alone.
        identity = hashlib.sha256(f"{source_cell.source}{seen[source_cell.source]}".encode()).hexdigest()[:12]
        if source_cell.cell_type == "code":
            code = _INCLUDE.sub(lambda match: _included(lab, match, text), source_cell.source)
            cell = nbformat.v4.new_code_cell(
                gaps.solved(code) if solution else gaps.opened(_undecided(code)), id=identity
            )
        else:
            cell = nbformat.v4.new_markdown_cell(fill_figures(lab, source_cell.source.strip()), id=identity)
        if tags := source_cell.metadata.get("tags"):
            cell.metadata["tags"] = tags
        cells.append(cell)
    metadata = {
        "kernellab": {"lab": lab.id, "version": 1},
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    return nbformat.v4.new_notebook(cells=cells, metadata=metadata)


def _undecided(code: str) -> str:
    """TODO for each answer of a lab.decide(...) or lab.quiz(...). The comments beside them stay."""
    if not re.search(r"\blab\.(decide|quiz)\(", code):
        return code
    answers: list[ast.expr] = []
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Call(ast.Attribute(ast.Name("lab"), "decide" | "quiz"), arguments, keywords):
                answers += [*arguments[1:], *(keyword.value for keyword in keywords)]
    lines = code.encode().split(b"\n")  # columns are counted in bytes
    for answer in sorted(answers, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        first, last = answer.lineno - 1, (answer.end_lineno or 0) - 1
        blank = b'"""TODO"""' if lines[first].startswith(b'"""', answer.col_offset) else b"TODO"
        lines[first : last + 1] = [
            lines[first][: answer.col_offset] + blank + lines[last][answer.end_col_offset :]
        ]
    return b"\n".join(lines).decode()


def _included(lab: CourseLab, include: re.Match, lesson: str) -> str:
    """A kernel file's cell, or the lines of another file between `# <region>` and `# </region>`."""
    where = f"{lab.lesson}:{lesson[: lesson.index(include[0])].count(chr(10)) + 1}"
    path = lab.course.root / include["file"]
    if not path.is_file():
        raise UsageError(f"{where}: there is no file {include['file']} in the course.")
    for file in filter(lambda file: file.is_file(), (path, path.with_suffix(".cu"))):
        gaps.check_markers(file.read_text(encoding="utf-8"), str(file))
    if include["region"] is None:
        return split_kernel_file(path)[1].strip()
    if include["region"] == "broken" and mends.has_mends(cell := split_kernel_file(path)[1]):
        return mends.as_experiment(cell).strip()
    region = re.escape(include["region"])
    found = re.search(rf"^# <{region}>\n(.*?)^# </{region}>$", path.read_text(encoding="utf-8"), re.M | re.S)
    if found is None:
        raise UsageError(f"{where}: {include['file']} has no region `# <{include['region']}>`.")
    return found[1].strip()
