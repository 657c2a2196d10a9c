"""cuSPARSE's sparse matrix-vector product, with its set-up apart from its call.

CuPy's own wrapper makes new descriptors and a new buffer for every product, and never preprocesses.
"""

import ctypes
import weakref
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p
from functools import cache
from typing import Any

from kernellab import KernellabError

# From cusparse.h and library_types.h.
CSR_ALGORITHMS = (2, 3)
INDEX_32, BASE_ZERO, FLOAT_32, NOT_TRANSPOSED = 2, 0, 0, 0


@cache
def _library() -> ctypes.CDLL:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib("cusparse").abs_path)


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library(), f"cusparse{name}")(*arguments):
        raise KernellabError(f"cusparse{name} failed with the status {status}.")


def _pointer(array: Any) -> c_void_p:
    return c_void_p(array.data.ptr)


class Product:
    """Calling it queues y = A x on CuPy's current stream."""

    def __init__(self, offsets: Any, columns: Any, values: Any, x: Any, y: Any, algorithm: int) -> None:
        import cupy

        self._handle = self._create("", "")
        sizes = map(c_int64, (y.size, x.size, values.size))
        parts = map(_pointer, (offsets, columns, values))
        matrix = self._create("Csr", "SpMat", *sizes, *parts, INDEX_32, INDEX_32, BASE_ZERO, FLOAT_32)
        source, result = (
            self._create("DnVec", "DnVec", c_int64(v.size), _pointer(v), FLOAT_32) for v in (x, y)
        )
        one, zero = byref(c_float(1)), byref(c_float(0))
        self._arguments = (
            self._handle,
            NOT_TRANSPOSED,
            one,
            matrix,
            source,
            zero,
            result,
            FLOAT_32,
            algorithm,
        )
        size = c_size_t()
        _call("SpMV_bufferSize", *self._arguments, byref(size))
        self._buffer = cupy.empty(max(size.value, 1), cupy.uint8)
        self._kept_alive = (offsets, columns, values, x, y)
        self._stream = cupy.cuda.get_current_stream
        _call("SpMV_preprocess", *self._arguments, _pointer(self._buffer))

    def _create(self, created: str, destroyed: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        _call(f"Create{created}", byref(made), *arguments)
        weakref.finalize(self, getattr(_library(), f"cusparseDestroy{destroyed}"), made).atexit = False
        return made

    def __call__(self) -> None:
        _call("SetStream", self._handle, c_void_p(self._stream().ptr))
        _call("SpMV", *self._arguments, _pointer(self._buffer))
