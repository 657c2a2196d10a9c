"""The model answers of a lab, loaded from its kernel files without judging them."""

import linecache
import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from kernellab.core.errors import UsageError
from kernellab.course.loading import CourseLab
from kernellab.course.places import Place, mistakes_at, read_source
from kernellab.course.sources import split_kernel_file
from kernellab.direct.host_tools import HostTools
from kernellab.tracing import intercept


class _AnswerCollector(HostTools):
    """Stands in for `lab`."""

    def __init__(self) -> None:
        self.answers: dict[str, Callable[..., Any]] = {}

    def answer(self, name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        return lambda function: self.answers.setdefault(name, function)

    tests = answer


def model_answer(
    lab: CourseLab,
    name: str,
    edit: Callable[[str], str] = str,
    as_cell: bool = False,
    as_script: bool = False,
) -> Callable[..., Any]:
    """The function that a kernel file marks as the answer `name`. `edit` may first change its cell.

    With `as_cell`, lines are numbered as in the notebook's cell, and not as in the file.
    With `as_script`, the CUDA C is read from its own file, and not written into the cell.
    """
    path = lab.kernel_file(name)
    if path is None:
        raise UsageError(
            f"{lab.course.root} has no model solution kernels/{lab.slug}/N_{name}.py. "
            "`kernellab init --solutions` adds the solutions to a copy of the course."
        )
    header, cell = split_kernel_file(path)
    cell = read_source(path).removeprefix(header) if as_script else cell
    header = re.sub(r"^lab = Lab\(.*\)$", "", header, flags=re.MULTILINE)
    header, source = (header, edit(cell)) if as_cell else ("", header + edit(cell))
    # Messages quote lines through linecache, which must see the source as it was run.
    filename = str(path) if edit is str and not as_cell else f"{path.stem}_edited_{abs(hash(source))}.py"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    collector = _AnswerCollector()
    intercept.install()
    scope = {"__name__": "__main__", "__file__": str(path), "lab": collector}
    # An edited source is no longer the file's, so its errors are left as they are.
    with mistakes_at(Place(path), lab.course.root) if filename == str(path) else nullcontext():
        exec(header, scope)
        exec(compile(source, filename, "exec"), scope)
    if name not in collector.answers:
        raise UsageError(f'{path} has no function marked @lab.answer("{name}").')
    return collector.answers[name]
