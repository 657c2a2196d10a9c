"""Gaps: the marked lines of a solution that a learner writes.

# <gap> what to write          // <gap> the same in CUDA C
...                            ...
# </gap>                       // </gap>
"""

import ast
import re

from kernellab.authoring import planted_bugs
from kernellab.course.places import Mistake, Place

_MARKER = re.compile(r"(?P<indent>\s*)(?P<comment>#|//) <(?P<closing>/?)gap> *(?P<task>.*?)\s*")
# In a lesson: a gap in the code that the cell includes, whose file is to stay as it is.
ASKED_FOR = re.compile(r"^# gap: `(?P<first>.+?)`(?: to `(?P<last>.+?)`)? (?P<task>.+)\n?", re.MULTILINE)
_LIKE_A_MARKER = re.compile(r"(?<!`)(#|//|/\*)\s*<\s*[/\\]?\s*gap\b", re.IGNORECASE)


def check_markers(text: str, where: str) -> None:
    planted_bugs.check_markers(text, where)
    is_cuda = where.endswith(".cu")
    sign = "//" if is_cuda else "#"
    opened = None
    for number, line in enumerate(text.split("\n"), 1):
        marker, here = _MARKER.fullmatch(line), f"{where}:{number}"
        if (marker is None and _LIKE_A_MARKER.search(line)) or (
            marker and is_cuda and marker["comment"] == "#"
        ):
            raise Mistake(
                here, f"a marker is `{sign} <gap> the task` or `{sign} </gap>`, on a line of its own."
            )
        if opened and line.startswith("# %%"):
            break
        if marker is None:
            continue
        sign = marker["comment"]
        if marker["closing"] and opened is None:
            raise Mistake(
                here, f"this marker closes a gap that was not opened. Put `{sign} <gap> the task` above it."
            )
        if opened and not marker["closing"]:
            raise Mistake(
                here, f"this marker is inside the gap of line {opened}. Close that with `{sign} </gap>`."
            )
        if opened == number - 1:
            raise Mistake(
                f"{where}:{opened}", "this gap is empty. Put the solution's lines between its markers."
            )
        opened = None if marker["closing"] else number
    if opened is not None:
        raise Mistake(
            f"{where}:{opened}", f"this gap is never closed. Put `{sign} </gap>` after its last line."
        )


def marked(code: str, gap: re.Match[str], sign: str, where: Place) -> str:
    """With markers around the lines that a match of `ASKED_FOR` names."""
    lines = code.split("\n")
    starts = [number for number, line in enumerate(lines) if gap["first"] in line]
    if len(starts) != 1:
        raise Mistake(where, f"`{gap['first']}` must be in one line of the cell, and is in {len(starts)}.")
    first, ending = starts[0], gap["last"] or gap["first"]
    last = next((number for number in range(first, len(lines)) if ending in lines[number]), None)
    if last is None:
        raise Mistake(where, f"no line from `{gap['first']}` on has `{ending}`.")
    start = " " * (len(lines[first]) - len(lines[first].lstrip())) + sign
    lines[first : last + 1] = [f"{start} <gap> {gap['task']}", *lines[first : last + 1], f"{start} </gap>"]
    return "\n".join(lines)


def solved(code: str) -> str:
    """Each gap filled, under its task as a comment."""
    lines = []
    for line in planted_bugs.fixed(code).split("\n"):
        marker = _MARKER.fullmatch(line)
        if marker is None:
            lines.append(line)
        elif marker["task"]:
            lines.append(f"{marker['indent']}{marker['comment']} {marker['task']}")
    return "\n".join(lines)


def opened(code: str) -> str:
    """Each gap as a TODO that says how many lines it takes, and a TODO for each answer that is handed in."""
    lines: list[str] = []
    start, length = None, 0
    for line in _without_answers(planted_bugs.as_exercise(code)).split("\n"):
        marker = _MARKER.fullmatch(line)
        if marker and start:
            size = f"{length} line{'s' * (length != 1)}"
            lines.append(f"{start['indent']}{start['comment']} {start['task']}".rstrip())
            lines.append(f"{start['indent']}TODO  {start['comment']} {size}")
            start = None
        elif marker:
            start, length = marker, 0
        elif start:
            length += bool(line.strip()) and not line.lstrip().startswith(("# ", "//"))
        else:
            lines.append(line)
    return "\n".join(lines)


def has_gap(code: str) -> bool:
    """A marked one, or the TODO that a planted bug puts in its host function."""
    is_marked = any(map(_MARKER.fullmatch, code.split("\n")))
    return is_marked or planted_bugs.as_exercise(code) != planted_bugs.broken(code)


def _without_answers(code: str) -> str:
    """TODO for each answer of a lab.predict, lab.write, lab.decide or lab.quiz. The comments beside them stay."""
    if not re.search(r"\blab\.(predict|write|decide|quiz)\(", code):
        return code
    tree, lines = ast.parse(code), code.encode().split(b"\n")  # columns are counted in bytes
    blanks: dict[ast.expr, str] = {}
    for statement in tree.body:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("lab"), "predict"), [ast.Constant(name), _])):
                blanks[statement.value] = f'lab.predict("{name!s}", TODO)'
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("lab"), "write"), [ast.Constant(name), _])):
                blanks[statement.value] = f'lab.write("{name!s}", """\nTODO\n""")'
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name("lab"), "decide" | "quiz"), arguments, keywords):
                for answer in (*arguments[1:], *(keyword.value for keyword in keywords)):
                    is_long_text = lines[answer.lineno - 1].startswith(b'"""', answer.col_offset)
                    blanks[answer] = '"""TODO"""' if is_long_text else "TODO"
    for old in sorted(blanks, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        first, last = old.lineno - 1, (old.end_lineno or 0) - 1
        before, after = lines[first][: old.col_offset], lines[last][old.end_col_offset :]
        lines[first : last + 1] = [before + blanks[old].encode() + after]
    return b"\n".join(lines).decode()
