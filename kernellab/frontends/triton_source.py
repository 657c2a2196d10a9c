"""All that a Triton kernel's code depends on, as it is now.

Triton's own hash is worked out once for a function, and leaves out some globals. In a notebook it goes stale as soon
as a helper or a constant is defined again.
"""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import triton.language as tl
from triton.runtime.jit import JITCallable

from kernellab.frontends.python_code import files_of

_LIBRARIES = ("triton", "math", "builtins")


@dataclass
class TritonSource:
    functions: list[Any] = field(default_factory=list)  # the author's jitted ones
    fingerprint: list[object] = field(default_factory=list)
    is_pinned: bool = True  # if not, it refers to something of which a change would not show

    @property
    def files(self) -> dict[str, str]:
        """The text of each file or notebook cell."""
        return files_of(jitted.fn for jitted in self.functions)

    def describe(self, value: Any) -> object:
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if isinstance(value, tl.constexpr):
            return ("constexpr", self.describe(value.value))
        if isinstance(value, tuple | list):
            return [type(value).__name__, *getattr(value, "_fields", ()), *map(self.describe, value)]
        if value is None or isinstance(value, int | float | str | tl.dtype):
            return repr(value)
        if str(home).split(".")[0] in _LIBRARIES and hasattr(value, "__name__"):
            return (home, value.__name__)
        if isinstance(value, JITCallable):
            if not any(value is seen for seen in self.functions):
                self.functions.append(value)
            return ("function", [value is seen for seen in self.functions].index(True))
        self.is_pinned = False
        return None


def source_of(kernel: Any, constants: Iterable[Any]) -> TritonSource:
    """`constants` are its constexpr arguments, which may be functions too."""
    source = TritonSource([kernel])
    source.fingerprint += map(source.describe, constants)
    for jitted in source.functions:
        code, scope = jitted.fn.__code__, jitted.get_capture_scope()
        place = (Path(code.co_filename).name, jitted.starting_line_number, jitted.raw_src)
        source.fingerprint += [place, jitted.src, getattr(jitted, "noinline", None)]
        for first, *attributes in _dotted_names(jitted.src):
            if first in scope and first not in (*code.co_varnames, *code.co_cellvars):
                source.fingerprint.append(source.describe(reduce(_member, attributes, scope[first])))
    return source


def _member(value: Any, name: str) -> Any:
    return getattr(value, name, None) if isinstance(value, ModuleType) else value


@lru_cache(maxsize=256)
def _dotted_names(text: str) -> list[list[str]]:
    """Such as `helpers.relu`, and not `helpers` too."""
    nodes = list(ast.walk(ast.parse(text)))
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute) and _is_dotted(node)}
    return [ast.unparse(node).split(".") for node in nodes if _is_dotted(node) and node not in inner]


def _is_dotted(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _is_dotted(node.value))
