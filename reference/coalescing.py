"""Lab 02: add a bias row to every row of a matrix."""

from typing import Any

import numpy as np

from kernellab.course import Array, Case, Definition, Pass, Peer, Problem, Spec, Target, Tolerance
from kernellab.course.metrics import GLOBAL_REQUESTS, LOAD_SECTORS, SECTORS_PER_STORE, STORE_SECTORS

from ._criteria import PARALLEL, wide_loads, wide_stores
from ._inputs import signed

# <spec>
spec = Spec(
    computes="out[row, col] = x[row, col] + bias[col]",
    arguments={
        "x": Array("input", np.float32, ("rows", "cols")),
        "bias": Array("input", np.float32, ("cols",)),
        "out": Array("output", np.float32, ("rows", "cols")),
    },
    tolerance=Tolerance(relative=2e-7),
    target=Target(0.97, of="copy"),
    constraints=("any shape from 1 × 1 to 32,768 × 32,768",),
)
# </spec>


# <reference>
def reference(x: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return x.astype(np.float64) + bias


# </reference>


def cupy_add(x: Any, bias: Any, out: Any) -> None:
    import cupy

    cupy.add(x, bias, out=out)


# The slack is for blocks whose rows do not begin on a sector. Half-used sectors make 8 for each array.
COALESCED = (
    LOAD_SECTORS.at_most(
        14,
        "Loads fetch sectors that they barely use, or fetch them twice. Where does each lane of a warp read?",
    ),
    STORE_SECTORS.at_most(
        7, "Stores fill only part of each sector, or write it twice. Where does each lane of a warp write?"
    ),
    STORE_SECTORS.should_be_at_most(4.5, "A block that is a multiple of 8 threads wide uses whole sectors."),
    *PARALLEL,
)

LAB = Definition(
    title="Lab 02: Coalescing",
    problem=Problem(
        spec,
        reference,
        make_inputs=lambda rng, rows, cols: {"x": signed(rng, rows, cols), "bias": signed(rng, cols)},
        cases=(
            Case("one element", {"rows": 1, "cols": 1}),
            Case("wide primes", {"rows": 37, "cols": 211}),
            Case("tall, with even rows", {"rows": 301, "cols": 6}),
            Case("a multiple of four", {"rows": 13, "cols": 532}),
            Case("powers of two", {"rows": 64, "cols": 1024}, "count"),
            Case("three rows", {"rows": 3, "cols": 32_768}, "large"),
            Case("three columns", {"rows": 32_768, "cols": 3}, "large"),
            Case("large and ragged", {"rows": 4099, "cols": 4111}, "large"),
            Case("the largest", {"rows": 32_768, "cols": 32_768}, "limit"),
            Case("the largest, unoptimized", {"rows": 32_768, "cols": 32_768}, "limit", debug=True),
            Case("the largest, ragged", {"rows": 32_767, "cols": 32_765}, "limit"),
            Case("benchmark", {"rows": 8192, "cols": 8192}, "time"),
        ),
        elements=lambda rows, cols: rows * cols,
        flops=lambda rows, cols: rows * cols,
        peers=(Peer("cupy.add", cupy_add),),
    ),
    passes=(
        Pass(
            "naive",
            "Threads down the columns",
            "worked",
            "A thread for each element is right, whichever way round.",
        ),
        Pass(
            "coalesce",
            "Threads along the rows",
            "counted",
            "When neighbouring lanes touch neighbouring addresses, every byte of every sector is used.",
            COALESCED,
            predict=SECTORS_PER_STORE,
        ),
        Pass(
            "vectorize",
            "Four columns for each thread",
            "counted",
            "The same sectors in a quarter of the requests keep enough bytes in flight to fill the bus.",
            (
                *COALESCED,
                wide_loads("Where the rows are aligned, load both arrays as float4.", "x", "bias"),
                wide_stores("Where the rows are aligned, store the four results as one float4.", "out"),
            ),
            predict=SECTORS_PER_STORE,
        ),
    ),
    shown=(SECTORS_PER_STORE, LOAD_SECTORS, STORE_SECTORS, GLOBAL_REQUESTS),
    questions={
        "sectors": (
            "Vectorizing raised the sectors per store request from 4 to 16. Why is that not a loss "
            "of coalescing?"
        ),
        "layout": (
            "Describe one kernel for which an array of structures is as good as a structure of "
            "arrays, and say why."
        ),
    },
)
