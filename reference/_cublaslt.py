"""cuBLASLt, with the fastest of the algorithms that its heuristic proposes for one product."""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import byref, c_float, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache, partial
from typing import Any

from kernellab import KernellabError
from kernellab.course import Peer

# From cublasLt.h, cublas_api.h and library_types.h.
TYPES, COMPUTE_32F, MAX_WORKSPACE_BYTES = {"float32": 0, "float16": 2}, 68, 1
WORKSPACE_BYTES, MOST_ALGORITHMS = 2**26, 8


class Proposal(ctypes.Structure):
    """cublasLtMatmulHeuristicResult_t"""

    _fields_ = (("algorithm", c_uint64 * 8), ("workspace", c_size_t), ("others", ctypes.c_int32 * 6))


@cache
def _library() -> ctypes.CDLL:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib("cublasLt").abs_path)


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library(), f"cublasLt{name}")(*arguments):
        raise KernellabError(f"cublasLt{name} failed with the status {status}.")


class Product:
    """c = a @ b, with float32 sums. cuBLASLt counts by columns, so it is asked for c.T = b.T @ a.T."""

    def __init__(self, a: Any, b: Any, c: Any) -> None:
        import cupy

        self._arrays = (b, a, c, c)
        self._handle, self._job = self._create(""), self._create("MatmulDesc", COMPUTE_32F, TYPES["float32"])
        self._layouts = [
            self._create("MatrixLayout", TYPES[x.dtype.name], *map(c_int64, (*x.shape[::-1], x.shape[1])))
            for x in self._arrays
        ]
        self._workspace = cupy.empty(WORKSPACE_BYTES, cupy.uint8)

    def _create(self, kind: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        _call(f"{kind}Create", byref(made), *arguments)
        weakref.finalize(self, getattr(_library(), f"cublasLt{kind}Destroy"), made).atexit = False
        return made

    def proposals(self) -> list[Proposal]:
        wishes, room = self._create("MatmulPreference"), c_uint64(WORKSPACE_BYTES)
        _call("MatmulPreferenceSetAttribute", wishes, MAX_WORKSPACE_BYTES, byref(room), c_size_t(8))
        found, count = (Proposal * MOST_ALGORITHMS)(), ctypes.c_int()
        question = (self._handle, self._job, *self._layouts, wishes)
        _call("MatmulAlgoGetHeuristic", *question, MOST_ALGORITHMS, found, byref(count))
        return list(found)[: count.value]

    def run(self, proposal: Proposal) -> None:
        b, a, c, d = zip((c_void_p(x.data.ptr) for x in self._arrays), self._layouts, strict=True)
        operands = (byref(c_float(1)), *b, *a, byref(c_float(0)), *c, *d)
        workspace = (c_void_p(self._workspace.data.ptr), c_size_t(WORKSPACE_BYTES))
        _call("Matmul", self._handle, self._job, *operands, byref(proposal), *workspace, None)


def tuned(a: Any, b: Any, c: Any) -> Callable[[], None]:
    """The proposals are timed as the winner will be."""
    from kernellab.gpu.timing import measure

    product = Product(a, b, c)
    return min((partial(product.run, p) for p in product.proposals()), key=lambda call: measure(call).p50)


TUNED = Peer("tuned cuBLASLt", tuned, prepares=True)
