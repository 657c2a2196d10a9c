"""Lab 12: multiply two float16 matrices on the tensor cores, and add up in float32."""

from typing import Any

import numpy as np

from kernellab.course import (
    Array,
    Case,
    Counters,
    Definition,
    Metric,
    Pass,
    Peer,
    Problem,
    Spec,
    Target,
    Tolerance,
)

from . import _sgemm
from ._sgemm import CONFLICTS, GLOBAL_BYTES

# <spec>
spec = Spec(
    computes="c[row, col] = a[row, 0] * b[0, col] + ... + a[row, k - 1] * b[k - 1, col]",
    arguments={
        "a": Array("input", np.float16, ("m", "k")),
        "b": Array("input", np.float16, ("k", "n")),
        "c": Array("output", np.float32, ("m", "n")),
    },
    tolerance=Tolerance(
        relative=1e-5,
        scale=lambda a, b: a.shape[1] * float(np.abs(a).max()) * float(np.abs(b).max()),
        scale_text="k × max|a| × max|b|",
    ),
    target=Target(0.55, of="cuBLAS"),
    constraints=(
        "m and n are multiples of 128, and k of 64; none is over 32,768",
        "each array starts at a multiple of 32 bytes, as a whole CuPy array does",
        "the sums are kept in float32",
    ),
)
# </spec>


# <reference>
def reference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a.astype(np.float64) @ b.astype(np.float64)


# </reference>


def make_inputs(rng: np.random.Generator, m: int, n: int, k: int) -> dict[str, np.ndarray]:
    return {name: array.astype(np.float16) for name, array in _sgemm.make_inputs(rng, m, n, k).items()}


def cublas_gemm(a: Any, b: Any, c: Any) -> None:
    """float16 in, float32 sums and out. cuBLAS counts by columns, so it is asked for c.T = b.T @ a.T."""
    from cupy.cuda import cublas, device, runtime

    (m, k), n = a.shape, b.shape[1]
    one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
    cublas.gemmEx(
        device.get_cublas_handle(),
        *(cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_N, n, m, k),
        one.ctypes.data,
        *(b.data.ptr, runtime.CUDA_R_16F, n),
        *(a.data.ptr, runtime.CUDA_R_16F, k),
        zero.ctypes.data,
        *(c.data.ptr, runtime.CUDA_R_32F, n),
        cublas.CUBLAS_COMPUTE_32F,
        cublas.CUBLAS_GEMM_DEFAULT,
    )


PROBLEM = Problem(
    spec,
    reference,
    make_inputs,
    cases=(
        Case("one tile, one step", {"m": 128, "n": 128, "k": 64}),
        Case("wide, two steps", {"m": 128, "n": 384, "k": 128}),
        Case("tall, five steps", {"m": 256, "n": 128, "k": 320}),
        Case("eight steps", {"m": 128, "n": 256, "k": 512}, "count"),
        Case("odd numbers of tiles", {"m": 33 * 128, "n": 17 * 128, "k": 7 * 64}, "large"),
        *(case for case in _sgemm.PROBLEM.cases_for("time", "survey") if case.values["k"] % 64 == 0),
    ),
    elements=_sgemm.PROBLEM.elements,
    flops=_sgemm.PROBLEM.flops,
    peers=(Peer("cuBLAS", cublas_gemm),),
    arithmetic="mma.sync",
)


def tensor_share(c: Counters, fmas: int) -> float:
    """Of the FLOPs that the product needs. Idle work on the tensor cores cannot hide ordinary FMAs."""
    ordinary = c.flops_fp16 + c.flops_fp32 + c.flops_fp64
    return 100 * max(0, min(c.flops_tensor, 2 * fmas - ordinary)) / (2 * fmas)


TENSOR_SHARE = Metric("% of FLOPs done on tensor cores", tensor_share)
SHARED_BYTES = Metric(
    "shared bytes loaded per FLOP", lambda c, fmas: sum(c.shared_load_bytes_by_width.values()) / (2 * fmas)
)
OVERLAP = Metric(
    "% of FLOPs done while copies are in flight",
    lambda c, _: 100 * c.flops_during_async_copies / max(c.flops_tensor + c.flops_fp32, 1),
)

ON_TENSOR_CORES = TENSOR_SHARE.at_least(95, "Leave all the multiplying and adding to the matrix instruction.")
STAGED = (
    ON_TENSOR_CORES,
    GLOBAL_BYTES.at_most(1 / 32, "Load each element once for the whole block, and multiply from the tiles."),
    SHARED_BYTES.at_most(
        3 / 64, "Load a piece once, and use it for a whole row or column of the warp's pieces of c."
    ),
)
SWIZZLED = (
    *STAGED,
    CONFLICTS.at_most(0, "The 8 rows of each 8 × 8 matrix must lie in 8 different groups of four banks."),
)
OVERLAPPED = (
    *SWIZZLED,
    OVERLAP.at_least(75, "Wait only for the oldest group, and leave the newer ones in flight."),
)

LAB = Definition(
    title="Lab 12: Tensor cores",
    problem=PROBLEM,
    passes=(
        Pass(
            "naive",
            "One thread for each element of c",
            "worked",
            "Smaller numbers alone do not make the arithmetic faster.",
        ),
        Pass(
            "wmma",
            "A warp multiplies whole pieces",
            "counted",
            "One call hands 4,096 FMAs to the tensor cores.",
            (ON_TENSOR_CORES,),
            predict=GLOBAL_BYTES,
        ),
        Pass(
            "staging",
            "Stage the tiles in shared memory",
            "counted",
            "Faster arithmetic needs more reuse: in the block's tiles, and in each warp's registers.",
            STAGED,
            predict=SHARED_BYTES,
        ),
        Pass(
            "mma",
            "The instructions underneath",
            "result-only",
            "With ldmatrix and mma.sync, each row of a piece can be anywhere in shared memory.",
            STAGED,
            predict=CONFLICTS,
        ),
        Pass(
            "swizzle",
            "Swizzle the tiles",
            "counted",
            "If eight rows keep the same chunk in different banks, ldmatrix reads them in one wavefront.",
            SWIZZLED,
            predict=CONFLICTS,
        ),
        Pass(
            "multistage",
            "A ring of stages",
            "counted",
            "The tiles of the next two steps can travel while the present ones are multiplied.",
            OVERLAPPED,
            predict=OVERLAP,
        ),
        Pass(
            "prefetch",
            "Read the next pieces early",
            "result-only",
            "With the next pieces already in registers, a warp has work to do straight after the barrier.",
            OVERLAPPED,
            predict=SHARED_BYTES,
        ),
    ),
    shown=(TENSOR_SHARE, GLOBAL_BYTES, SHARED_BYTES, CONFLICTS, OVERLAP),
    questions={
        "sums": (
            "Tensor cores can also keep their sums in float16, which halves the registers that they take. "
            "What would a sum of 4,096 ones come to, if they were added one at a time? Why?"
        ),
        "padding": (
            "Padding would also cure the bank conflicts. How many halves would each row need, why not "
            "just one, and what would three stages then take?"
        ),
        "empty": (
            "Near the end of k there is nothing left to fetch, and yet `fetch` commits a group. What would "
            "go wrong if it did not?"
        ),
    },
)
