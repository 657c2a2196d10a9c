"""Numba's compile errors, cut down to what a learner can act on."""

import re
from collections.abc import Collection
from pathlib import Path

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PLACE = re.compile(r'^\s*File "(.*?)", line (\d+):', re.MULTILINE)
_NOISE = re.compile(r"Failed in .* pipeline|Internal error at|During:|Enable logging|raised from")
_END = re.compile(r'File "|There are \d+ candidate|Known signatures')
_MOST_LINES = 6

_HINTS = {
    r"function (shared|local)\.array|<function (shared|local)": (
        "The shape of a shared or local array must be known when the kernel is compiled: use numbers or "
        "global constants, not arguments or values computed in the kernel."
    ),
    r"(getitem|setitem)\(array\(.*\), (\S*Tuple\S*\(.*)?float": (
        "An index must be an integer. `/` gives a float; `//` divides integers."
    ),
    r"Untyped global name": "A kernel can call only functions that are marked @cuda.jit(device=True).",
    r"Cannot unify": "A variable must keep one type. Give the second value a name of its own.",
}


def explain(error: Exception, own_files: Collection[str]) -> tuple[str, str, int | None]:
    """The reason, and the innermost place in the author's files that the error names."""
    text = _COLOURS.sub("", str(error))
    kept: list[str] = []
    for line in (line.strip() for line in text.splitlines()):
        if kept and _END.match(line):
            break
        if line and not _NOISE.match(line):
            kept.append(line)
    reason = "\n".join(kept[:_MOST_LINES]) or type(error).__name__
    reason = re.sub(r" at 0x[0-9a-f]+| from '[^']*'", "", reason)
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, reason)]
    places = [(file, int(line)) for file, line in _PLACE.findall(text)]
    if (location := getattr(error, "loc", None)) is not None and location.line:
        places.append((location.filename, location.line))
    own = {Path(file).name: file for file in own_files}
    file, number = next(((own[Path(f).name], n) for f, n in places if Path(f).name in own), ("", None))
    return "\n".join([reason, *hints[:1]]), file, number
