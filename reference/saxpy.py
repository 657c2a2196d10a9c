"""Lab 01: y = a * x + y."""

from typing import Any

import numpy as np

from kernellab.course import Array, Case, Definition, Pass, Peer, Problem, Scalar, Spec, Target, Tolerance
from kernellab.course.metrics import ELEMENTS_PER_THREAD, FP32_FLOPS, FP64_FLOPS, GLOBAL_REQUESTS, THREADS

from ._criteria import IN_CUDA_C, PARALLEL, wide_loads, wide_stores
from ._inputs import signed

# <spec>
spec = Spec(
    computes="y[i] = a * x[i] + y[i]",
    arguments={
        "a": Scalar(float),
        "x": Array("input", np.float32, ("n",)),
        "y": Array("inout", np.float32, ("n",)),
    },
    tolerance=Tolerance(absolute=1e-6),
    target=Target(1.00, of="copy"),
    constraints=("any n from 1 to 2^30", "|a| ≤ 2, and no element is larger than 1"),
)
# </spec>


# <reference>
def reference(a: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return a * x.astype(np.float64) + y


# </reference>


def cublas_axpy(a: float, x: Any, y: Any) -> None:
    from cupy import cublas

    cublas.axpy(a, x, y)


FULL_WARPS = (
    GLOBAL_REQUESTS.at_most(
        150, "Full warps need 96 requests: two loads and a store, each for 32 elements. Are lanes idle?"
    ),
    GLOBAL_REQUESTS.should_be_at_most(100, "A block whose size is a multiple of 32 leaves no lane idle."),
    *PARALLEL,
)
NO_FLOAT64 = FP64_FLOPS.at_most(
    0, "Some arithmetic is still in float64. A Python float brings it in, as an argument or as a literal."
)

LAB = Definition(
    title="Lab 01: SAXPY, your first kernel",
    problem=Problem(
        spec,
        reference,
        make_inputs=lambda rng, n, a: {"x": signed(rng, n), "y": signed(rng, n)},
        cases=(
            Case("one element", {"n": 1, "a": 1.7}),
            Case("prime", {"n": 1021, "a": -0.9}),
            Case("two past a block of fours", {"n": 1026, "a": 1.1}),
            Case("long and ragged", {"n": 20_011, "a": 1.3}),
            Case("power of two", {"n": 2**15, "a": 0.7}, "count"),
            Case("large and ragged", {"n": 2**24 + 3, "a": -1.1}, "large"),
            Case("on 132 SMs", {"n": 300_007, "a": 0.9}, "large", sm_count=132),
            Case("the largest", {"n": 2**30, "a": 0.3}, "limit"),
            Case("the largest, unoptimized", {"n": 2**30, "a": 0.3}, "limit", debug=True),
            Case("benchmark", {"n": 2**26, "a": 1.7}, "time"),
        ),
        elements=lambda n, a: n,
        flops=lambda n, a: 2 * n,
        peers=(Peer("cuBLAS axpy", cublas_axpy),),
    ),
    passes=(
        Pass(
            "naive",
            "One block for each element",
            "worked",
            "The simplest parallel launch is right, and slow.",
        ),
        Pass(
            "guard",
            "Full blocks, and a guard",
            "counted",
            "With all 32 lanes of a warp at work, one request does the job of 32.",
            FULL_WARPS,
            predict=GLOBAL_REQUESTS,
        ),
        Pass(
            "stride",
            "A grid-stride loop",
            "counted",
            "A grid sized for the card covers any n, with no more requests.",
            (
                *FULL_WARPS,
                # It admits a grid that is sized for any card, or capped at the 65,535 blocks of old ones.
                THREADS.at_most(
                    65_535 * 1024,
                    "The grid grows with n, to far more threads than any card can hold. Launch a few blocks "
                    "for each SM, whatever n is.",
                    "the largest",
                ),
            ),
            predict=ELEMENTS_PER_THREAD,
        ),
        Pass(
            "float32",
            "Stay in float32",
            "counted",
            "With `a` as a float32, no float64 arithmetic is left.",
            (*FULL_WARPS, NO_FLOAT64),
            predict=FP32_FLOPS,
        ),
        Pass(
            "raw",
            "The same in CUDA C",
            "counted",
            "The language changes nothing: the counts stay as they were.",
            (*FULL_WARPS, NO_FLOAT64, IN_CUDA_C),
            predict=GLOBAL_REQUESTS,
        ),
        Pass(
            "vectorize",
            "Four floats at a time",
            "counted",
            "16-byte accesses move the same bytes in a quarter of the requests, and reach the DRAM roof.",
            (
                *FULL_WARPS,
                NO_FLOAT64,
                wide_loads("Load a whole float4 of each array into a variable.", "x", "y"),
                wide_stores("Store the four results as one float4.", "y"),
            ),
            predict=GLOBAL_REQUESTS,
        ),
    ),
    shown=(GLOBAL_REQUESTS, ELEMENTS_PER_THREAD, FP64_FLOPS),
    questions={
        "limit": (
            "Suppose that the card's arithmetic became ten times faster. What would happen to "
            "SAXPY's time, and why?"
        ),
        "guard": (
            "A kernel without its guard often gives the right answer on a real GPU. Why, and why is "
            "it still wrong?"
        ),
    },
)
