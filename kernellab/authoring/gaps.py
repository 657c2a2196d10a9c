"""Gaps: the marked lines of a solution that a learner writes.

# <gap> what to write          // <gap> the same in CUDA C
...                            ...
# </gap>                       // </gap>
"""

import ast
import re

from kernellab.authoring import mends
from kernellab.errors import UsageError

_MARKER = re.compile(r"(?P<indent>\s*)(?P<comment>#|//) <(?P<closing>/?)gap> ?(?P<task>.*)")
_BLANKS = {"predict": "TODO", "write": '"""\nTODO\n"""'}


def check_markers(text: str, where: str) -> None:
    mends.check_mends(text, where)
    opened = None
    for number, line in enumerate(text.splitlines(), 1):
        if marker := _MARKER.fullmatch(line):
            if bool(marker["closing"]) != (opened is not None):
                problem = (
                    "closes a gap that was not opened"
                    if marker["closing"]
                    else f"is inside the gap of line {opened}"
                )
                raise UsageError(f"{where}:{number}: this marker {problem}.")
            opened = None if marker["closing"] else number
    if opened is not None:
        raise UsageError(f"{where}:{opened}: this gap is never closed.")


def solved(code: str) -> str:
    """Each gap filled, under its task as a comment."""
    lines = []
    for line in mends.mended(code).split("\n"):
        marker = _MARKER.fullmatch(line)
        if marker is None:
            lines.append(line)
        elif marker["task"]:
            lines.append(f"{marker['indent']}{marker['comment']} {marker['task']}")
    return "\n".join(lines)


def opened(code: str) -> str:
    """Each gap as a TODO that says how many lines it takes, with no predictions or written answers."""
    lines: list[str] = []
    start, length = None, 0
    for line in _without_given_values(mends.as_exercise(code)).split("\n"):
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


def _without_given_values(code: str) -> str:
    """Blank the second argument of each lab.predict(...) and lab.write(...)."""
    if not re.search(r"\blab\.(predict|write)\(", code):
        return code
    lines = code.split("\n")
    for statement in reversed(ast.parse(code).body):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("lab"), method), [ast.Constant(name), _])) if (
                method in _BLANKS
            ):
                rest = lines[(statement.end_lineno or 0) - 1].encode()[statement.end_col_offset :].decode()
                lines[statement.lineno - 1 : statement.end_lineno] = [
                    f'lab.{method}("{name!s}", {_BLANKS[method]}){rest}'
                ]
    return "\n".join(lines)
