"""A host function, kept for tracing later."""

from collections.abc import Callable
from contextlib import AbstractContextManager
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

    def restored(self) -> AbstractContextManager:
        return patch.dict(self._scope, self._values)
