"""Read from a file with many cores at once.

The helpers are threads of the system's, and run compiled code. Python's own would spend longer waking up and
queueing for its lock than a piece takes to read.
"""

import ctypes
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from kernellab.core.errors import KernellabError

PIECE_BYTES = 2**18
# The words that a team shares. TAKEN and DONE count bytes of the present read, and are guarded by LOCK.
# BELL is the eventfd on which the helpers sleep, and RUNG takes what they read from it.
_WORDS = 12
_LOCK, _AT_WORK, _DISMISSED, _FILE, _TARGET, _OFFSET, _SIZE, _TAKEN, _DONE, _FAILED = range(_WORDS - 2)
_BELL, _RUNG = _WORDS - 2, _WORDS - 1
_WORD = ctypes.c_int64


class Team:
    def __init__(self, threads: int) -> None:
        """The caller is one of the `threads`. More than there are cores would only get in the way.

        The helpers start now, which takes longer than a read, and sleep until there is work.
        """
        self._shared = shared = np.zeros(_WORDS, np.int64)
        self._helpers: list[int] = []
        help_until_dismissed, self._read = _compiled()
        _libc("pthread_spin_init", 2)(shared.ctypes.data, 0)
        shared[_BELL] = os.eventfd(0, os.EFD_SEMAPHORE | os.EFD_CLOEXEC)
        weakref.finalize(self, _dismiss, shared, self._helpers, os.getpid())
        handle, start = _WORD(), help_until_dismissed.address
        for _ in range(min(threads, len(os.sched_getaffinity(0))) - 1):
            if error := _libc("pthread_create", 4)(ctypes.addressof(handle), 0, start, shared.ctypes.data):
                raise KernellabError(f"Cannot start a thread to read with: {os.strerror(error)}.")
            self._helpers.append(handle.value)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """The helpers look for work all the while, and so keep their cores busy."""
        try:
            self._shared[_AT_WORK] = 1
            os.eventfd_write(int(self._shared[_BELL]), len(self._helpers))
            yield
        finally:
            self._shared[_AT_WORK] = 0

    def read(self, file: int, offset: int, target: int, nbytes: int) -> None:
        """`file` is a descriptor, and `target` an address."""
        if self._read.ctypes(
            self._shared.ctypes.data_as(ctypes.POINTER(_WORD)), file, offset, target, nbytes
        ):
            raise KernellabError(f"Cannot read bytes {offset:,} to {offset + nbytes - 1:,} of the file.")


def _dismiss(shared: np.ndarray, helpers: list[int], process: int) -> None:
    if process != os.getpid():  # a forked process has none of the threads
        return
    shared[_AT_WORK], shared[_DISMISSED] = 0, 1
    os.eventfd_write(int(shared[_BELL]), len(helpers))
    for helper in helpers:
        _libc("pthread_join", 2)(helper, 0)
    os.close(int(shared[_BELL]))


@cache
def _libc(name: str, arguments: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int32, *[_WORD] * arguments)((name, ctypes.CDLL(None)))


@cache
def _compiled() -> tuple[Any, Any]:
    from numba import carray, cfunc, njit

    lock, unlock = _libc("pthread_spin_lock", 1), _libc("pthread_spin_unlock", 1)
    pread, give_way, sleep_on = _libc("pread", 4), _libc("sched_yield", 0), _libc("eventfd_read", 2)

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
    def help_until_dismissed(start: Any) -> int:
        shared = carray(start, _WORDS)
        while not shared[_DISMISSED]:
            sleep_on(shared[_BELL], shared[_RUNG:].ctypes.data)
            while shared[_AT_WORK]:
                read_a_piece(shared)
        return 0

    @cfunc("int64(CPointer(int64), int64, int64, int64, int64)")
    def read(start: Any, file: int, offset: int, target: int, nbytes: int) -> int:
        shared = carray(start, _WORDS)
        lock(shared.ctypes.data)
        shared[_FILE], shared[_OFFSET], shared[_TARGET], shared[_SIZE] = file, offset, target, nbytes
        shared[_TAKEN] = shared[_DONE] = shared[_FAILED] = 0
        unlock(shared.ctypes.data)
        while shared[_DONE] < nbytes:
            read_a_piece(shared)
        lock(shared.ctypes.data)  # so that all the helpers wrote is seen
        unlock(shared.ctypes.data)
        return shared[_FAILED]

    return help_until_dismissed, read
