"""Numba's compile errors, cut down to what a learner can act on."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kernellab.core.errors import CompileError, Unsupported, quote_line
from kernellab.frontends import python_code

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PLACE = re.compile(
    r'^(?:\s*File "|During: .* at |.*Raised from )(.*?)(?:", line | \()(\d+)[:)]', re.MULTILINE
)
_NOISE = re.compile(r"Failed in .* pipeline|Internal error at|During:|Enable logging|raised from")
_END = re.compile(r'File "|There are \d+ candidate|Known signatures')
_MOST_LINES = 6

_HINTS = {
    r"function (shared|local)\.array|<function (shared|local)": (
        "The shape of a shared or local array must be known when the kernel is compiled: use numbers or "
        "global constants. Even `TILE + 1` needs a global constant of its own."
    ),
    r"[gs]etitem\(array\([^()]*\), (\w*Tuple\([^()]*)?float": (
        "An index must be an integer. `/` gives a float; `//` divides integers."
    ),
    r"[gs]etitem\(array\([^()]*\), Dim3": "An index is one number: add `.x`, `.y` or `.z`.",
    r"[gs]etitem\(array\(\w+, 1d, \w\), \w*Tuple|[gs]etitem\(array\(\w+, 2d, \w\), UniTuple\(\w+ x 3": (
        "There are more indices than the array has dimensions."
    ),
    r"[gs]etitem\((u?int|float)\d+,": "This indexes a single number. Is there an index too many?",
    r"setitem\(array\(.*, array\(|>>> (?![gs]etitem|zeros|ones|empty)\w+\([^\n]*array\(|<ufunc|NRT required": (
        "An array, or a row of one, stands where one number is needed. Is an index missing? A matrix takes two, "
        "as in `a[row, col]`."
    ),
    r"Untyped global name": "A kernel can call only functions that are marked @cuda.jit(device=True).",
    r"function (zeros|ones|empty|array|arange)>": (
        "A kernel cannot allocate. Use cuda.local.array or cuda.shared.array."
    ),
    r"Cannot unify": "A variable must keep one type. Give the second value a name of its own.",
}


def _explain(error: Exception) -> tuple[str, list[tuple[str, int]]]:
    """The reason, and the files and lines that the error's text names, innermost first."""
    text = _COLOURS.sub("", str(error))
    kept: list[str] = []
    for line in (line.strip() for line in text.splitlines()):
        if kept and _END.match(line):
            break
        if line and not _NOISE.match(line):
            kept.append(line)
    reason = "\n".join(kept[:_MOST_LINES]) or type(error).__name__
    reason = re.sub(r" at 0x[0-9a-f]+| from '[^']*'| Raised from .*", "", reason)
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, reason)]
    return "\n".join([reason, *hints[:1]]), [(file, int(line)) for file, line in _PLACE.findall(text)]


@contextmanager
def compiler_errors(kernel: Any) -> Iterator[None]:
    try:
        yield
    except Unsupported:
        raise
    except Exception as error:  # on code that it cannot handle, Numba raises anything at all
        code = kernel.py_func.__code__
        reason, named_places = _explain(error)
        places = [*named_places, *_places_in_compiler(error), (code.co_filename, code.co_firstlineno)]
        own = {Path(file).name: text for file, text in python_code.source_files(kernel).items()}
        file, line = next((Path(file).name, line) for file, line in places if Path(file).name in own)
        text = "".join(own[file].splitlines()[line - 1 : line])
        message = f"Numba cannot compile `{code.co_name}`, at {quote_line(line, text)}:\n{reason}"
        raise CompileError(message, line) from None


def _places_in_compiler(error: Exception) -> list[tuple[str, int]]:
    """The statements that Numba was working on, innermost first. Many of its errors name none."""
    frames = [frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]
    holders = [error, *(names.get(name) for names in frames for name in ("constraint", "inst"))]
    locations = [getattr(holder, "loc", None) for holder in holders]
    return [(location.filename, location.line) for location in locations if location and location.line]
