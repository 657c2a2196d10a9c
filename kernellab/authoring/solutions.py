"""The model answers of a lab, loaded from its kernel files without judging them."""

import hashlib
import linecache
import re
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from kernellab.core.errors import UsageError
from kernellab.course.loading import CourseLab
from kernellab.course.places import Place, mistakes_at, read_source
from kernellab.course.sources import files_used, split_kernel_file
from kernellab.direct.host_tools import HostTools
from kernellab.tracing import intercept


class _AnswerCollector(HostTools):
    """Stands in for `lab`."""

    def __init__(self) -> None:
        self.answers: dict[str, Callable[..., Any]] = {}

    def answer(self, name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        return lambda function: self.answers.setdefault(name, function)

    tests = answer


_NEXT_CELL = "\n# %% the next cell\n"
# Of the files that have been run, by name.
_scopes: ContextVar[dict[str, dict[str, Any]]] = ContextVar("scopes")


def model_answer(
    lab: CourseLab,
    name: str,
    edit: Callable[[str], str] = str,
    as_cell: bool = False,
    as_script: bool = False,
) -> Callable[..., Any]:
    """The function that a kernel file marks as the answer `name`.

    `edit` may first change the code: it gets the cells that this one builds on, and then this one.
    With `as_cell`, lines are numbered as in the notebook's cell, and not as in the file.
    With `as_script`, the CUDA C is read from its own file, and not written into the cell.
    """
    path = lab.kernel_file(name)
    if path is None:
        raise UsageError(
            f"{lab.course.root} has no model solution kernels/{lab.slug}/N_{name}.py. "
            "`kernellab init --solutions` adds the solutions to a copy of the course."
        )
    answers = _run_all(path, edit, as_cell, as_script)["lab"].answers
    if name not in answers:
        raise UsageError(f'{path} has no function marked @lab.answer("{name}").')
    return answers[name]


def earlier_pass(beside: str, file: str) -> dict[str, Any]:
    """The names that another kernel file defines, for a pass that builds on it. That file is not judged."""
    return _scopes.get({}).get(file) or _run_all(Path(beside).absolute().with_name(file))


def _run_all(
    path: Path, edit: Callable[[str], str] = str, as_cell: bool = False, as_script: bool = False
) -> dict[str, Any]:
    files = files_used(path)
    headers, cells = zip(*map(split_kernel_file, files), strict=True)
    if as_script:
        cells = tuple(
            read_source(file).removeprefix(header) for file, header in zip(files, headers, strict=True)
        )
    scopes: dict[str, dict[str, Any]] = {}
    token = _scopes.set(scopes)
    try:
        edited = edit(_NEXT_CELL.join(cells)).split(_NEXT_CELL)
        for file, header, cell in zip(files, headers, edited, strict=True):
            scopes[file.name] = _run(file, header, cell, edit is not str, as_cell)
    finally:
        _scopes.reset(token)
    return scopes[path.name]


def _run(path: Path, header: str, cell: str, is_edited: bool, as_cell: bool) -> dict[str, Any]:
    header = re.sub(r"^lab = Lab\(.*\)$", "", header, flags=re.MULTILINE)
    header, source = (header, cell) if as_cell else ("", header + cell)
    # Messages quote lines through linecache, which must see the source as it was run.
    digest = hashlib.sha256(source.encode()).hexdigest()[:16]
    filename = f"{path.stem}_edited_{digest}.py" if is_edited or as_cell else str(path)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    intercept.install()
    scope = {"__name__": "__main__", "__file__": str(path), "lab": _AnswerCollector()}
    # An edited source is no longer the file's, so its errors are left as they are.
    with mistakes_at(Place(path), path.parents[2]) if filename == str(path) else nullcontext():
        exec(header, scope)
        exec(compile(source, filename, "exec"), scope)
    return scope
