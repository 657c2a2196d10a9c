"""Kernel files: a header that makes each a script of its own, then the cell that the lesson shows."""

import hashlib
import io
import re
import tokenize
from pathlib import Path

from kernellab.errors import UsageError

CELL_MARK = "# %%\n"
_BESIDE = re.compile(r'Path\(__file__\)\.with_suffix\("\.cu"\)\.read_text\(\)')


def split_kernel_file(path: Path) -> tuple[str, str]:
    """The header, and the cell with the CUDA C from the .cu file beside it written in."""
    header, mark, cell = path.read_text(encoding="utf-8").partition(CELL_MARK)
    if not mark:
        raise UsageError(f"{path} has no `{CELL_MARK.strip()}` line to part its imports from its cell.")
    cell = _BESIDE.sub(lambda _: f'r"""\n{path.with_suffix(".cu").read_text(encoding="utf-8")}"""', cell)
    return header + mark, cell


def source_hash(path: Path) -> str:
    """Changes with the code of a kernel file, or of the `_name.py` files that its folder's passes share."""
    shared = sorted(path.parent.glob("_[a-z]*.py"))
    return hashlib.sha256("\n".join(map(_code, (*shared, path))).encode()).hexdigest()


def _code(path: Path) -> str:
    """The cell, without its comments and blank lines."""
    cell = split_kernel_file(path)[1]
    lines = cell.splitlines()
    for token in tokenize.generate_tokens(io.StringIO(cell).readline):
        (first, column), (last, _) = token.start, token.end
        if token.type == tokenize.COMMENT:
            lines[first - 1] = lines[first - 1][:column]
        elif token.type == tokenize.STRING and re.search("__(global|device)__", token.string):
            lines[first : last - 1] = [line.partition("//")[0] for line in lines[first : last - 1]]
    return "\n".join(line.rstrip() for line in lines if line.strip())
