"""Lab 03: transpose a matrix."""

from typing import Any

import numpy as np

from kernellab.course import EXACT, Array, Case, Definition, Pass, Peer, Problem, Spec, Target
from kernellab.course.metrics import (
    BANK_CONFLICTS,
    ELEMENTS_PER_THREAD,
    GLOBAL_REQUESTS,
    LOAD_SECTORS,
    STORE_SECTORS,
    UNUSED_SHARED_BYTES,
)

from ._inputs import signed

# <spec>
spec = Spec(
    computes="dst[col, row] = src[row, col]",
    arguments={
        "src": Array("input", np.float32, ("rows", "cols")),
        "dst": Array("output", np.float32, ("cols", "rows")),
    },
    tolerance=EXACT,
    target=Target(1.00, of="cuBLAS geam"),
    constraints=("any shape from 1 × 1 to 32,768 × 32,768",),
)
# </spec>


# <reference>
def reference(src: np.ndarray) -> np.ndarray:
    return src.T.copy()


# </reference>


def cublas_geam(src: Any, dst: Any) -> None:
    from cupy import cublas

    cublas.geam("T", "N", 1.0, src, 0.0, dst, out=dst)


def cupy_copy(src: Any, dst: Any) -> None:
    dst[...] = src.T


COALESCED = (
    LOAD_SECTORS.at_most(
        4.5, "The loads are scattered. Along a warp, the column of `src` must go up by one."
    ),
    STORE_SECTORS.at_most(
        4.5, "The stores are scattered. Along a warp, the column of `dst` must go up by one."
    ),
)
NO_CONFLICTS = BANK_CONFLICTS.at_most(
    0, "Some lanes still ask one bank for different words. `lab.explore` draws them."
)

LAB = Definition(
    title="Lab 03: Transpose",
    problem=Problem(
        spec,
        reference,
        make_inputs=lambda rng, rows, cols: {"src": signed(rng, rows, cols)},
        cases=(
            Case("one element", {"rows": 1, "cols": 1}),
            Case("primes", {"rows": 67, "cols": 131}),
            Case("tall, in fours", {"rows": 148, "cols": 68}),
            Case("only the columns in fours", {"rows": 70, "cols": 128}),
            Case("only the rows in fours", {"rows": 128, "cols": 70}),
            Case("powers of two", {"rows": 128, "cols": 512}, "count"),
            Case("large and ragged", {"rows": 4099, "cols": 4111}, "large"),
            Case("benchmark", {"rows": 8192, "cols": 8192}, "time"),
        ),
        elements=lambda rows, cols: rows * cols,
        peers=(Peer("cuBLAS geam", cublas_geam), Peer("CuPy's strided copy", cupy_copy)),
    ),
    passes=(
        Pass(
            "naive",
            "Straight from row to column",
            "worked",
            "The loads or the stores can be coalesced, not both.",
        ),
        Pass(
            "tile",
            "Stage a tile in shared memory",
            "counted",
            "Turning the tile on the chip lets both the loads and the stores run along rows.",
            COALESCED,
            predict=STORE_SECTORS,
        ),
        Pass(
            "pad",
            "Pad the tile",
            "counted",
            "One spare word in each row spreads a column over all 32 banks.",
            (*COALESCED, NO_CONFLICTS),
            predict=BANK_CONFLICTS,
        ),
        Pass(
            "swizzle",
            "Swizzle the tile",
            "counted",
            "Reordering each row in its own way spreads a column over the banks with no spare words.",
            (
                *COALESCED,
                NO_CONFLICTS,
                UNUSED_SHARED_BYTES.at_most(0, "The tile still has words that are never written."),
            ),
            predict=UNUSED_SHARED_BYTES,
        ),
        Pass(
            "coarsen",
            "Several elements for each thread",
            "counted",
            "With more and smaller blocks on an SM, some can load while others wait at a barrier.",
            (
                *COALESCED,
                NO_CONFLICTS,
                ELEMENTS_PER_THREAD.at_least(4, "Keep the tile, and give its block fewer threads."),
            ),
            predict=ELEMENTS_PER_THREAD,
        ),
        Pass(
            "vectorize",
            "Four floats at a time, in CUDA C",
            "counted",
            "Wide accesses and a larger tile keep enough bytes in flight to reach the DRAM roof.",
            (
                *COALESCED,
                NO_CONFLICTS,
                GLOBAL_REQUESTS.at_most(17, "Both the load and the store must move a float4."),
            ),
            predict=GLOBAL_REQUESTS,
        ),
    ),
    shown=(
        LOAD_SECTORS,
        STORE_SECTORS,
        BANK_CONFLICTS,
        UNUSED_SHARED_BYTES,
        ELEMENTS_PER_THREAD,
        GLOBAL_REQUESTS,
    ),
    questions={
        "padding": (
            "Would a padding of 2 remove the bank conflicts of the 32 × 32 tile? Would 3? Give the rule."
        ),
        "barrier": "The barrier stands outside both guards. What could go wrong if it were inside one?",
        "counts": (
            "Name a pass that changed the time without changing the sectors or the conflicts. What "
            "did it change?"
        ),
    },
)
