"""What a Python function refers to, found without running it."""

import builtins
import dis
import itertools
import linecache
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from kernellab.frontends.todo import holds_todo


def code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def global_names(function: FunctionType) -> tuple[str, ...]:
    return _operands(function.__code__, "LOAD_GLOBAL")


@lru_cache(maxsize=2048)  # every launch asks, and disassembling can take longer than the kernel
def _operands(outermost: CodeType, opname: str) -> tuple:
    instructions = (each for code in code_objects(outermost) for each in dis.get_instructions(code))
    return tuple(sorted({each.argval for each in instructions if each.opname == opname}))


def outer_values(function: FunctionType) -> dict[str, Any]:
    """The values of the globals and closure variables that a function reads."""
    scope = function.__globals__
    values = {name: scope[name] for name in global_names(function) if name in scope}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    return values


def plain_function(value: object) -> FunctionType | None:
    """The Python function behind a jitted one."""
    if type(value).__module__.startswith("triton.runtime"):  # each of its decorators keeps what it wraps
        inner = getattr(value, "fn", None)
        return inner if isinstance(inner, FunctionType) else plain_function(inner)
    function = vars(value).get("py_func") if hasattr(value, "__dict__") else None
    return function if isinstance(function, FunctionType) else None


def reachable(root: Any) -> list[tuple[Any, FunctionType]]:
    """`root` and the jitted and own functions that it can call, each with its Python function."""
    found = [(root, plain_function(root) or root)]
    for _, function in found:
        for value in outer_values(function).values():
            is_own = isinstance(value, FunctionType) and value.__globals__ is function.__globals__
            callee = value if is_own else plain_function(value)
            if callee is not None and not any(value is seen for seen, _ in found):
                found.append((value, callee))
    return found


def open_gap(root: Any) -> str | None:
    """A sentence that names a Python function, reachable from `root`, that has a TODO or rests on one."""
    for _, function in reachable(root):
        values = (*outer_values(function).values(), function.__defaults__, function.__kwdefaults__)
        if "TODO" in global_names(function) or any(map(holds_todo, values)) or _awaits_a_gap(function):
            return f"`{function.__name__}` still has a TODO."
    return None


def may_raise(root: Any) -> bool:
    """Whether code that is reachable from `root` has a `raise` or an `assert`."""
    return any(_operands(function.__code__, "RAISE_VARARGS") for _, function in reachable(root))


def _awaits_a_gap(function: FunctionType) -> bool:
    """Whether it reads a name that nothing has set, while its cell has a gap outside any function."""
    scope = function.__globals__
    if all(name in scope or hasattr(builtins, name) for name in global_names(function)):
        return False
    return any(re.match(r"TODO\b", line) for line in linecache.getlines(function.__code__.co_filename, scope))


def source_files(root: Any) -> dict[str, str]:
    """The text of each file or notebook cell that holds code reachable from `root`."""
    return files_of(function for _, function in reachable(root))


def files_of(functions: Iterable[FunctionType]) -> dict[str, str]:
    scopes = {function.__code__.co_filename: function.__globals__ for function in functions}
    return {name: "".join(linecache.getlines(name, scope)) for name, scope in scopes.items()}


def line_of_return(function: FunctionType) -> int:
    """The first line on which a function returns something other than None."""
    code = function.__code__
    for before, this in itertools.pairwise(dis.get_instructions(code)):
        returns_none = before.opname == "LOAD_CONST" and before.argval is None
        if (this.opname == "RETURN_VALUE" and not returns_none) or (
            this.opname == "RETURN_CONST" and this.argval is not None
        ):
            return (this.positions and this.positions.lineno) or code.co_firstlineno
    return code.co_firstlineno
