"""Exceptions in Numba kernels. A thread that raises one ends; Numba can have the first leave a code behind."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from llvmlite import ir
from numba.cuda.core import callconv

from kernellab.core.plan import Dim3

_Known = tuple[type[BaseException] | None, tuple | None, tuple[str, str, int] | None]
_known: dict[int, _Known] = {}
_IS_RECORDING = ContextVar("recording", default=False)


@dataclass(frozen=True)
class Raised:
    code: int
    thread: Dim3
    block: Dim3

    @property
    def is_known(self) -> bool:
        """Not until this process has compiled the kernel itself, rather than found it in the cache."""
        return self.code in _known

    @property
    def place(self) -> tuple[str, str, int] | None:
        """The function, the file and the line."""
        return _known[self.code][2] if self.is_known else None

    def exception(self, located: bool = False) -> BaseException:
        """If `located`, its text begins as Numba's does, with the place and the thread."""
        kind, args, place = _known.get(self.code, (None, ("an unknown error",), None))
        kind, args = kind or SystemError, args or ()
        if not located:
            return kind(*args)
        where = (
            f"In function {place[0]!r}, file {Path(place[1]).absolute()}, line {place[2]}, " if place else ""
        )
        where += f"tid={list(self.thread[::-1])} ctaid={list(self.block[::-1])}"
        return kind(f"{where}: {args[0]}", *args[1:]) if args else kind(where)


@contextmanager
def recording(is_on: bool = True) -> Iterator[None]:
    """Kernels that are compiled meanwhile record their first exception in variables that `first_raised` reads."""
    token = _IS_RECORDING.set(is_on)
    try:
        yield
    finally:
        _IS_RECORDING.reset(token)


def is_recording() -> bool:
    return _IS_RECORDING.get()


def first_raised(entry: str, variables: Mapping[str, np.ndarray]) -> Raised | None:
    def read(name: str) -> int:
        return int.from_bytes(bytes(variables.get(f"{entry}__{name}__", b"")), "little")

    def position(name: str) -> Dim3:
        return read(f"{name}x"), read(f"{name}y"), read(f"{name}z")

    return Raised(code, position("tid"), position("ctaid")) if (code := read("errcode")) else None


def with_lasting_codes() -> AbstractContextManager:
    """Numba numbers each function's exceptions from 1, and so takes a device function's for its caller's."""

    def add(helper: Any, *exception: Any) -> int:
        kind, args, place = exception
        lasting = kind, args, place and (place[0], Path(place[1]).name, place[2])  # as in the cache's key
        code = callconv.FIRST_USEREXC + zlib.crc32(ascii(lasting).encode()) % 2**30
        _known[code] = helper.exceptions[code] = exception
        return code

    return patch.object(callconv._MinimalCallHelper, "_add_exception", add)


def trap_on_exceptions(function: ir.Function) -> None:
    """In a plan, nothing would read a record. So the kernel traps, and the back end reports that."""
    for block in function.blocks:
        last = block.terminator
        if isinstance(last, ir.Ret) and getattr(last.operands[0], "constant", None) not in (0, -2):
            builder = ir.IRBuilder(block)
            builder.position_before(last)
            trap = builder.asm(ir.FunctionType(ir.VoidType(), []), "trap;", "", [], side_effect=True)
            trap.metadata = dict(last.metadata)
