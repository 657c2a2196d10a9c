"""Calls of C functions, as data, and two ways to make them: from Python, or without its global lock."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver

from kernellab.errors import KernellabError
from kernellab.gpu.faults import checked

_MOST_ARGUMENTS = 11
_DRIVER_VERSION = 12000  # whose signatures are meant
# The callee ignores arguments that it does not have, so one prototype serves all.
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * _MOST_ARGUMENTS)


class CCall(NamedTuple):
    """A function of the CUDA driver or of the C library, whose arguments are integers and addresses."""

    name: str
    arguments: tuple[int, ...]
    doing: str
    returns: int = 0  # if all is well


def make(calls: Sequence[CCall]) -> None:
    for call in calls:
        if call.name.startswith("cu"):
            checked(getattr(driver, call.name)(*call.arguments), call.doing)
        elif (returned := _function(call.name)(*_padded(call.arguments))) != call.returns:
            _fail(call, returned)


def without_the_lock(calls: Sequence[CCall]) -> Callable[[], None]:
    """Python's threads would spend more time queueing for its lock than these calls take."""
    names = sorted({call.name for call in calls})
    functions = tuple(map(_function, names))
    rows = np.array([(names.index(c.name), c.returns, *_padded(c.arguments)) for c in calls], np.int64)

    def run() -> None:
        failed, returned = _compiled_loop()(functions, rows)
        if failed >= 0:
            _fail(calls[failed], returned)

    return run


@cache
def _compiled_loop() -> Any:
    from numba import njit

    @njit(nogil=True)
    def loop(functions: Any, rows: Any) -> tuple[int, int]:
        for at in range(len(rows)):
            r = rows[at]
            returned = functions[r[0]](r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9], r[10], r[11], r[12])
            if returned != r[1]:
                return at, returned
        return -1, 0

    return loop


@cache
def _function(name: str) -> Any:
    if name.startswith("cu"):
        address = checked(driver.cuGetProcAddress(name.encode(), _DRIVER_VERSION, 0), f"while finding {name}")
        return _PROTOTYPE(int(address))
    return _PROTOTYPE((name, ctypes.CDLL(None)))


def _padded(arguments: tuple[int, ...]) -> tuple[int, ...]:
    return arguments + (0,) * (_MOST_ARGUMENTS - len(arguments))


def _fail(call: CCall, returned: int) -> None:
    if call.name.startswith("cu"):
        checked((driver.CUresult(returned),), call.doing)
    raise KernellabError(f"`{call.name}` returned {returned:,} and not {call.returns:,} {call.doing}.")
