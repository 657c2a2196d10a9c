"""A plan's buffers on a machine with a card, each in its place."""

import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

import cupy
import cupyx
import numpy as np
from cupy.cuda import runtime

from kernellab.core.errors import UsageError
from kernellab.core.plan import Buffer


class DataFile:
    """An array's bytes in a nameless temporary file. Having just been written, it is in the page cache."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as this object)
            self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise UsageError(
                f"Cannot write {array.nbytes >> 20:,} MB to {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from None

    def fileno(self) -> int:
        return self._file.fileno()

    def get(self) -> np.ndarray:
        """No step of a plan can write to a file."""
        return self._array


def make_array(buffer: Buffer, values: np.ndarray | None = None) -> Any:
    """A CuPy array, a NumPy array in the host's memory, or a DataFile."""
    if buffer.place == "file":
        assert values is not None
        return DataFile(values)
    if buffer.place in ("pinned", "pageable"):
        array = (cupyx.empty_pinned if buffer.place == "pinned" else np.empty)(buffer.shape, buffer.dtype)
        array[...] = 0 if values is None else values
        return array
    memory = cupy.cuda.malloc_managed(buffer.nbytes) if buffer.place == "managed" and buffer.nbytes else None
    array = cupy.ndarray(buffer.shape, buffer.dtype, memory)
    if values is not None:
        array.set(np.asarray(values, buffer.dtype, order="C"))
    return array


def make_arrays(
    buffers: Iterable[Buffer], values: Mapping[str, np.ndarray], files: Mapping[str, DataFile] | None = None
) -> dict[str, Any]:
    """`files` are those that have been written already."""
    return {b.name: (files or {}).get(b.name) or make_array(b, values.get(b.name)) for b in buffers}


def address(array: Any) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def to_numpy(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.get()


class Allocations:
    """The buffers that a plan allocates as it runs, straight from the driver or the C library."""

    def __init__(self) -> None:
        self.addresses: dict[str, int] = {}
        self._pageable: dict[str, np.ndarray] = {}

    def allocate(self, buffer: Buffer, stream: int | None) -> None:
        nbytes = max(buffer.nbytes, 1)
        if stream is not None:
            pointer = runtime.mallocAsync(nbytes, stream)
        elif buffer.place == "pageable":
            pointer = address(self._pageable.setdefault(buffer.name, np.empty(nbytes, np.uint8)))
        elif buffer.place == "pinned":
            pointer = runtime.hostAlloc(nbytes, 0)
        else:
            pointer = runtime.mallocManaged(nbytes) if buffer.place == "managed" else runtime.malloc(nbytes)
        self.addresses[buffer.name] = pointer

    def free(self, buffer: Buffer, stream: int | None = None) -> None:
        pointer = self.addresses.pop(buffer.name)
        if stream is not None:
            return runtime.freeAsync(pointer, stream)
        runtime.deviceSynchronize()
        if self._pageable.pop(buffer.name, None) is None:
            (runtime.freeHost if buffer.place == "pinned" else runtime.free)(pointer)


def keep_the_pool_full() -> None:
    """Left alone, the driver's pool gives its memory back whenever the host waits for the card."""
    pool = runtime.deviceGetDefaultMemPool(runtime.getDevice())
    runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold, 2**62)
