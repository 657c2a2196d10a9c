"""Lab 04: the sum of an array, and arg-max as a blank page."""

from typing import Any

import numpy as np

from kernellab.course import Array, Case, Definition, Pass, Peer, Problem, Spec, Target, Tolerance
from kernellab.course.metrics import (
    ATOMICS,
    BANK_CONFLICTS,
    BARRIERS,
    GLOBAL_REQUESTS,
    LOAD_SECTORS,
    SHARED_REQUESTS,
    SHUFFLES,
    THREADS,
)

from ._argmax import ARGMAX, ARGMAX_TESTS
from ._inputs import signed

# <spec>
spec = Spec(
    computes="total[0] = x[0] + x[1] + ... + x[n - 1]",
    arguments={
        "x": Array("input", np.float32, ("n",)),
        "total": Array("output", np.float32, (1,)),
    },
    tolerance=Tolerance(relative=2e-6, scale=lambda x: np.abs(x).sum(dtype=np.float64), scale_text="Σ|x|"),
    target=Target(1.00, of="CUB"),
    constraints=("any n from 1 to 2^30", "`total` holds junk at the start"),
)
# </spec>


# <reference>
def reference(x: np.ndarray) -> np.ndarray:
    return x.sum(dtype=np.float64, keepdims=True)


# </reference>


def make_inputs(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    """Slightly more positive than negative: the sum is far from 0, yet small enough for float32 to add up."""
    return {"x": signed(rng, n, positive=0.5 + min(0.25, 4 / n**0.5))}


def cub_sum(x: Any, total: Any) -> Any:
    """CuPy hands a whole-array sum to CUB. Given `out=` it would add a copy, which is not CUB's to pay for."""
    return x.sum()


PARALLEL = (
    THREADS.at_least(1024, "Too few threads to keep the card busy. Give every SM several blocks."),
    ATOMICS.at_most(
        16, "Combine values within the block first, so that only one thread of it needs an atomic."
    ),
    LOAD_SECTORS.at_most(4.5, "Read each element once, with neighbouring lanes on neighbouring elements."),
)
IN_REGISTERS = (
    *PARALLEL,
    BARRIERS.at_most(2, "A shuffle needs no barrier. One is enough, between the two levels."),
    SHARED_REQUESTS.at_most(80, "Only one value from each warp should pass through shared memory."),
)

LAB = Definition(
    title="Lab 04: Reduction",
    problem=Problem(
        spec,
        reference,
        make_inputs,
        cases=(
            Case("one element", {"n": 1}),
            Case("prime", {"n": 2053}),
            Case("long and ragged", {"n": 40_003}),
            Case("power of two", {"n": 2**16}, "count"),
            Case("large and ragged", {"n": 2**24 + 3}, "large"),
            Case("benchmark", {"n": 2**26}, "time"),
        ),
        elements=lambda n: n,
        flops=lambda n: n,
        peers=(Peer("CUB", cub_sum),),
    ),
    passes=(
        Pass(
            "naive",
            "One atomic for each element",
            "worked",
            "Atomics make it right, and make every thread queue.",
        ),
        Pass(
            "tree",
            "A tree in shared memory",
            "counted",
            "If each block adds up its own elements in parallel, one atomic for each block is enough.",
            (
                *PARALLEL,
                SHARED_REQUESTS.at_most(700, "One thread seems to do the adding. Halve the work in rounds."),
            ),
            predict=ATOMICS,
        ),
        Pass(
            "sequential",
            "Sequential addressing",
            "counted",
            "Folding the top half onto the bottom half makes neighbouring lanes use neighbouring banks.",
            (
                *PARALLEL,
                BANK_CONFLICTS.at_most(0, "Lanes still reach for words that are a stride apart."),
                SHARED_REQUESTS.at_most(
                    250, "Many warps run with few lanes. Let the lowest threads do the work."
                ),
            ),
            predict=BANK_CONFLICTS,
        ),
        Pass(
            "shuffle",
            "Warp shuffles",
            "counted",
            "Lanes can read each other's registers, so only one step needs shared memory and a barrier.",
            IN_REGISTERS,
            predict=BARRIERS,
        ),
        Pass(
            "groups",
            "Cooperative groups",
            "result-only",
            "`cg::reduce` is the same shuffles under a name.",
            IN_REGISTERS,
            predict=SHUFFLES,
        ),
        Pass(
            "vectorize",
            "Add first, reduce once",
            "counted",
            "When each thread adds many float4 in registers first, the reduction costs nothing beside the loads.",
            (
                *IN_REGISTERS,
                GLOBAL_REQUESTS.at_most(9, "Each lane must load a float4, and each block do one atomic."),
            ),
            predict=GLOBAL_REQUESTS,
        ),
        Pass(
            "argmax",
            "Blank page: the arg-max kernel",
            "result-only",
            "The same shape of reduction can carry an index along with each value.",
            (*PARALLEL[:2], LOAD_SECTORS.at_most(12, "Read `x` once or twice, with coalesced loads.")),
            problem=ARGMAX,
        ),
    ),
    shown=(ATOMICS, BANK_CONFLICTS, SHARED_REQUESTS, BARRIERS, SHUFFLES, GLOBAL_REQUESTS),
    questions={
        "repeatable": (
            "Two runs of your last sum kernel on a GPU can differ in the last digits. Why, and how "
            "would you stop it?"
        ),
        "biggest": "Which passes gained the most time, and what had been the bottleneck before each of them?",
    },
    test_designs=(ARGMAX_TESTS,),
)
