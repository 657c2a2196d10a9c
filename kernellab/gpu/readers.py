"""Read from a file with many cores at once.

The helpers are threads of the system's, and run compiled code. Python's own would spend longer waking up and
queueing for its lock than a piece takes to read.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from kernellab.errors import KernellabError

PIECE_BYTES = 2**18
# The words that a team shares. TAKEN and DONE count bytes of the present read, and are guarded by LOCK.
_LOCK, _STOP, _FILE, _TARGET, _OFFSET, _SIZE, _TAKEN, _DONE, _FAILED = _WORDS = range(9)
_WORD = ctypes.c_int64


class Team:
    def __init__(self, threads: int) -> None:
        """The caller is one of the `threads`. More than there are cores would only get in the way."""
        self._shared = np.zeros(len(_WORDS), np.int64)
        self._helpers = np.zeros(min(threads, len(os.sched_getaffinity(0))) - 1, np.int64)
        self._help, self._read = _compiled()
        _libc("pthread_spin_init", 2)(self._shared.ctypes.data, 0)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """The helpers look for work all the while, and so keep their cores busy."""
        shared, started = self._shared, 0
        shared[_STOP] = 0
        try:
            for _ in self._helpers:
                handle = self._helpers[started:].ctypes.data
                if error := _libc("pthread_create", 4)(handle, 0, self._help.address, shared.ctypes.data):
                    raise KernellabError(f"Cannot start a thread to read with: {os.strerror(error)}.")
                started += 1
            yield
        finally:
            shared[_STOP] = 1
            for helper in self._helpers[:started]:
                _libc("pthread_join", 2)(int(helper), 0)

    def read(self, file: int, offset: int, target: int, nbytes: int) -> None:
        """`file` is a descriptor, and `target` an address."""
        if self._read.ctypes(
            self._shared.ctypes.data_as(ctypes.POINTER(_WORD)), file, offset, target, nbytes
        ):
            raise KernellabError(f"Cannot read bytes {offset:,} to {offset + nbytes - 1:,} of the file.")


@cache
def _libc(name: str, arguments: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int32, *[_WORD] * arguments)((name, ctypes.CDLL(None)))


@cache
def _compiled() -> tuple[Any, Any]:
    from numba import carray, cfunc, njit

    lock, unlock = _libc("pthread_spin_lock", 1), _libc("pthread_spin_unlock", 1)
    pread, give_way, words = _libc("pread", 4), _libc("sched_yield", 0), len(_WORDS)

    @njit
    def read_a_piece(shared: Any) -> None:
        if shared[_TAKEN] == shared[_SIZE]:
            give_way()  # being a call, it also makes the compiler load the shared words again
            return
        lock(shared.ctypes.data)
        at = shared[_TAKEN]
        size = min(PIECE_BYTES, shared[_SIZE] - at)
        shared[_TAKEN] += size
        unlock(shared.ctypes.data)
        if size:
            is_short = pread(shared[_FILE], shared[_TARGET] + at, size, shared[_OFFSET] + at) != size
            lock(shared.ctypes.data)
            shared[_FAILED] |= is_short
            shared[_DONE] += size
            unlock(shared.ctypes.data)

    @cfunc("int64(CPointer(int64))")
    def help_until_stopped(start: Any) -> int:
        shared = carray(start, words)
        while not shared[_STOP]:
            read_a_piece(shared)
        return 0

    @cfunc("int64(CPointer(int64), int64, int64, int64, int64)")
    def read(start: Any, file: int, offset: int, target: int, nbytes: int) -> int:
        shared = carray(start, words)
        lock(shared.ctypes.data)
        shared[_FILE], shared[_OFFSET], shared[_TARGET], shared[_SIZE] = file, offset, target, nbytes
        shared[_TAKEN] = shared[_DONE] = shared[_FAILED] = 0
        unlock(shared.ctypes.data)
        while shared[_DONE] < nbytes:
            read_a_piece(shared)
        lock(shared.ctypes.data)  # so that all the helpers wrote is seen
        unlock(shared.ctypes.data)
        return shared[_FAILED]

    return help_until_stopped, read
