"""Kernel files: a header that makes each a script of its own, then the cell that the lesson shows."""

import hashlib
import io
import re
import tokenize
from pathlib import Path

from kernellab.course.places import Mistake, Place, place_of_text, read_source

BESIDE = 'Path(__file__).with_suffix(".cu").read_text()'
_CUDA_FILE = re.compile(r'"([\w./-]+\w\.cu)"')
_EARLIER_PASS = re.compile(r'earlier_pass\(__file__, "([\w.]+)"\)')
_CELL_MARK = re.compile(r"^# %%[ \t]*\n", re.MULTILINE)


def split_kernel_file(path: Path) -> tuple[str, str]:
    """The header, and the cell with the CUDA C from the .cu file beside it written in."""
    text, beside = read_source(path), path.with_suffix(".cu")
    mark = _CELL_MARK.search(text)
    if mark is None:
        raise Mistake(Place(path), "this file needs a line `# %%` between its imports and its cell.")
    header, cell = text[: mark.end()], text[mark.end() :]
    if BESIDE not in cell:
        return header, cell
    if not beside.is_file():
        raise Mistake(place_of_text(path, BESIDE), f"there is no file {beside.name} beside this one.")
    if '"""' in (cuda_c := read_source(beside)):
        raise Mistake(
            place_of_text(beside, '"""'), "three quotes would end the notebook's string. Reword this."
        )
    return header, cell.replace(BESIDE, f'r"""\n{cuda_c}"""')


def files_used(path: Path) -> list[Path]:
    """Those that a kernel file takes names from with `earlier_pass`, each after its own, and last the file itself."""
    named = _EARLIER_PASS.findall(split_kernel_file(path)[0])
    return list(dict.fromkeys([*(used for name in named for used in files_used(path.with_name(name))), path]))


def given_cuda(path: Path, header: str) -> list[str]:
    """The text of each .cu file that a kernel file's header names."""
    named = (path.parent / name for name in _CUDA_FILE.findall(header))
    return [read_source(file) for file in named if file.is_file()]


def source_hash(path: Path) -> str:
    """Changes with the code of a kernel file, or of the `_name.py` files that its folder's passes share."""
    shared = sorted(path.parent.glob("_[a-z]*.py"))
    return hashlib.sha256("\n".join(map(_code, (*shared, path))).encode()).hexdigest()


def _code(path: Path) -> str:
    """The cell, and any .cu file or earlier pass that the header names, without their comments and blank lines."""
    header, cell = split_kernel_file(path)
    lines = cell.splitlines()
    for token in tokenize.generate_tokens(io.StringIO(cell).readline):
        (first, column), (last, _) = token.start, token.end
        if token.type == tokenize.COMMENT:
            lines[first - 1] = lines[first - 1][:column]
        elif token.type == tokenize.STRING and re.search("__(global|device)__", token.string):
            lines[first : last - 1] = [line.partition("//")[0] for line in lines[first : last - 1]]
    lines += [line.partition("//")[0] for text in given_cuda(path, header) for line in text.splitlines()]
    lines += [_code(path.with_name(name)) for name in _EARLIER_PASS.findall(header)]
    return "\n".join(line.rstrip() for line in lines if line.strip())
