"""A host function, kept for tracing later."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import FunctionType
from unittest.mock import patch

from kernellab.frontends import python_code


class HostSnapshot:
    """Later cells reuse names such as THREADS, so the values that they have now are kept as well."""

    def __init__(self, host: Callable[..., object]) -> None:
        self.host = host
        self._scope = host.__globals__ if isinstance(host, FunctionType) else {}
        functions = [function for _, function in python_code.reachable(host)] if self._scope else []
        self._values = {
            name: self._scope[name]
            for function in functions
            if function.__globals__ is self._scope
            for name in python_code.global_names(function)
            if name in self._scope
        }

    @classmethod
    def of(cls, host: "Host") -> "HostSnapshot":
        return host if isinstance(host, HostSnapshot) else cls(host)

    def restored(self) -> AbstractContextManager:
        changed = {name: then for name, then in self._values.items() if self._scope.get(name) is not then}
        return patch.dict(self._scope, changed) if changed else nullcontext()


Host = Callable[..., object] | HostSnapshot
