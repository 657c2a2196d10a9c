"""A submitted file as code cells, and the cells that make up one answer.

Nothing else of a notebook is read, so no editor's metadata can matter.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from kernellab.course.loading import CourseLab
from kernellab.grading.limits import MB, MOST_CODE_BYTES, MOST_CODE_CELLS, clipped

ANSWERING_METHODS = ("answer", "tests", "decide")  # of `Lab`
OPEN_GAP = re.compile(r"^\s*TODO\b", re.MULTILINE)
_OTHER_FORMATS = (
    (rb"%PDF", "a PDF"),
    (rb"PK\x03\x04", "a zip archive or an office document"),
    (rb"\x89PNG|\xff\xd8\xff", "a picture"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html)", "a web page"),
    (rb"version https://git-lfs", "a Git LFS pointer"),
)
_OPENS = re.compile(r"""^[^#\n]*\bLab\(\s*(?:name\s*=\s*)?["']?([\w-]+)""", re.MULTILINE)
# These only wrap a cell. Without them its statements can be followed one by one.
_WRAPPER = re.compile(r"\A(\s*)%%(?=(?:time|capture)\b)")
MOST_LINES = 300
_DEFINED = re.compile(r"^(?:def\s+(\w+)|(\w+)\s*=(?!=))", re.MULTILINE)
_PARAMETERS = re.compile(r"\bdef \w+(\([^()]*)")


class Unreadable(Exception):
    """A file cannot be graded. The message ends the sentence "The file ..."."""


@dataclass(frozen=True)
class Notebook:
    cells: tuple[str, ...]  # the code cells that are not empty
    numbers: tuple[int, ...]  # the place of each among all the cells, from 1
    helpers: Mapping[str, str] = field(default_factory=dict)  # the files beside it, from `read_helpers`


def labs_opened(cells: Iterable[str]) -> list[str]:
    return [name for cell in cells if "Lab(" in cell for name in _OPENS.findall(cell)]


def parse_notebook(content: bytes) -> Notebook:
    cells = cells_of(content)
    code = {}
    for number, cell in enumerate(cells, 1):
        if _is_code(cell, number):
            source = text_of(cell.get("source"), number)
            if source.strip():
                code[number] = _WRAPPER.sub(r"\1# ", source)
    if len(code) > MOST_CODE_CELLS or sum(map(len, code.values())) > MOST_CODE_BYTES:
        raise Unreadable(
            f"has more than {MOST_CODE_CELLS:,} code cells or {MOST_CODE_BYTES // MB} MB of code"
        )
    return Notebook(tuple(code.values()), tuple(code))


def course_notebook(lab: CourseLab, solution: bool = False) -> bytes:
    """The handout or the model solution. It has no cells if the course lacks it."""
    path = (lab.with_solutions() if solution else lab).notebook(solution)
    return path.read_bytes() if path.is_file() else b'{"cells": []}'


def cells_answering(cells: Sequence[str], name: str) -> list[int]:
    """The cells in whose text the exercise is handed in, whether or not they run."""
    methods = "|".join(ANSWERING_METHODS)
    call = re.compile(rf"""^[^#\n]*\.(?:{methods})\(\s*(?:name\s*=\s*)?["']{re.escape(name)}["']""", re.M)
    return [index for index, cell in enumerate(cells) if call.search(cell)]


def cells_of(content: bytes) -> list:
    """Every cell, as it is stored."""
    try:
        notebook = json.loads(content, strict=False)
    except (ValueError, RecursionError) as error:
        raise Unreadable(_why_not_json(content, error)) from None
    match notebook:
        case {"cells": list(cells)}:
            return cells
        case {"worksheets": _}:
            raise Unreadable("is in the old notebook format 3: open it in JupyterLab and save it again")
    raise Unreadable("is JSON, but not a Jupyter notebook")


def _why_not_json(content: bytes, error: Exception) -> str:
    for signature, what in _OTHER_FORMATS:
        if re.match(signature, content[:200]):
            return f"is {what}, not a notebook"
    if isinstance(error, UnicodeDecodeError):
        if b"{" not in content[:8]:
            return "is not a Jupyter notebook"
        return f"is damaged, or was not saved as UTF-8: byte {error.start + 1:,} is not text"
    if not isinstance(error, json.JSONDecodeError):
        return "is damaged: its JSON cannot be read"
    if not error.doc.strip():
        return "is empty"
    if not error.doc.lstrip().startswith("{"):
        return "is not a Jupyter notebook"
    if re.search(r"^<{7} ", error.doc, re.MULTILINE):
        return "has an unresolved Git merge conflict"
    return f"is truncated or damaged: its JSON breaks off at line {error.lineno:,}"


def _is_code(cell: object, number: int) -> bool:
    match cell:
        case {"cell_type": "markdown" | "raw"}:
            return False
        case {"cell_type": "code"} | {"outputs": _}:
            return True
    raise Unreadable(f"is damaged: cell {number} is neither code nor text")


def text_of(source: object, number: int) -> str:
    parts: list = source if isinstance(source, list) else [source or ""]
    if not all(isinstance(part, str) for part in parts):
        raise Unreadable(f"is damaged: the source of cell {number} is not text")
    return re.sub(r"\r\n?", "\n", "".join(parts)).lstrip("\ufeff").encode(errors="replace").decode()


@dataclass(frozen=True)
class CodeLine:
    number: int
    text: str
    is_marked: bool


def cells_behind(cells: Sequence[str], name: str) -> list[int]:
    """The cell that hands in the answer, after the earlier ones that define what it uses."""
    answering = cells_answering(cells, name)
    found = [n for n in answering if not OPEN_GAP.search(cells[n])][-1:] or answering[-1:]
    if not found:
        return []
    defined, used = _names(cells[found[0]])
    wanted = used - defined - {"lab"}
    for index in reversed(range(found[0])):
        defined, used = _names(cells[index])
        if wanted & defined and "lab" not in defined:
            found.insert(0, index)
            wanted = (wanted | used) - defined - {"lab"}
    return found


@lru_cache(maxsize=1024)
def _names(cell: str) -> tuple[frozenset[str], frozenset[str]]:
    """Those that it defines, and those that it mentions and are not its functions' own."""
    defined = frozenset(function or variable for function, variable in _DEFINED.findall(cell))
    own = re.findall(r"[(,]\s*(\w+)", " ".join(_PARAMETERS.findall(cell)))
    mentioned = re.findall(r"(?<![.\w])[^\W\d]\w*", re.sub(r"(?:#|//) .*", "", cell))
    return defined, frozenset(mentioned).difference(own)


def code_lines(cell: str, marked: Collection[int] = ()) -> list[CodeLine]:
    lines = cell.strip("\n").split("\n")
    first = max(0, min(marked, default=0) - MOST_LINES + 20)
    numbered = list(enumerate(lines, 1))[first : first + MOST_LINES]
    return [CodeLine(number, clipped(text, 300), number in marked) for number, text in numbered]
