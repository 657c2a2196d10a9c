"""Lab 08: the running sum of an array."""

from typing import Any

import numpy as np

from kernellab.course import EXACT, Array, Case, Definition, Pass, Peer, Problem, Spec, Target
from kernellab.course.metrics import (
    GLOBAL_REQUESTS,
    LOAD_SECTORS,
    SHARED_REQUESTS,
    STORE_SECTORS,
    THREADS,
    per_elements,
)

# <spec>
spec = Spec(
    computes="y[i] = x[0] + x[1] + ... + x[i]",
    arguments={
        "x": Array("input", np.int32, ("n",)),
        "y": Array("output", np.int32, ("n",)),
    },
    tolerance=EXACT,
    target=Target(1.00, of="CUB"),
    constraints=("any n from 1 to 2^30", "the sum of any run of neighbouring elements fits in an int32"),
)
# </spec>


# <reference>
def reference(x: np.ndarray) -> np.ndarray:
    return np.cumsum(x, dtype=np.int32)


# </reference>


def make_inputs(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    """Odd numbers from -99 to 99. None is 0, so losing any of them shows."""
    x = rng.integers(-50, 50, n, np.int32)
    x *= 2
    x += 1
    return {"x": x}


def huge_then_zeros(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    """Sums that need all 32 bits, with either sign; and in the middle, whole tiles that add up to 0."""
    sums = rng.integers(1 - 2**30, 2**30, n, np.int32)
    sums[n // 4 : 3 * n // 4] = 0
    return {"x": np.diff(sums, prepend=np.int32(0))}


def cub_scan(x: Any, y: Any) -> None:
    """PyTorch hands a one-dimensional scan to CUB. Without `dtype` it would widen the sums to int64."""
    import torch

    torch.cumsum(torch.from_dlpack(x), 0, dtype=torch.int32, out=torch.from_dlpack(y))


def cupy_scan(x: Any, y: Any) -> Any:
    return x.cumsum(dtype=np.int32)


SECTORS = per_elements(
    "global sectors", 32, "global_load_sectors", "global_store_sectors", "global_atomic_sectors"
)
# Not for each warp: a launch without barriers would dilute that.
BARRIERS = per_elements("barriers", 1024, "barriers")

PARALLEL = THREADS.at_least(2048, "Too few threads to keep the card busy. Give each tile a block.")
FOUR_CROSSINGS = SECTORS.at_most(
    18, "The array crosses global memory more than four times. Do a tile's rounds on the chip."
)
IN_REGISTERS = (
    PARALLEL,
    BARRIERS.at_most(100, "A shuffle needs no barrier. Two in each block are enough."),
    SHARED_REQUESTS.at_most(150, "Only the total of each warp should pass through shared memory."),
)
WRITTEN_ONCE = STORE_SECTORS.at_most(4.5, "Write each element of `y` once, with its final value.")
THREE_CROSSINGS = (*IN_REGISTERS, WRITTEN_ONCE, LOAD_SECTORS.at_most(9.5, "Read `x` only twice, coalesced."))

LAB = Definition(
    title="Lab 08: Scan",
    problem=Problem(
        spec,
        reference,
        make_inputs,
        cases=(
            Case("one element", {"n": 1}),
            Case("prime", {"n": 2053}),
            Case("huge sums, and zeros", {"n": 70_002}, make_inputs=huge_then_zeros),
            Case("power of two", {"n": 2**17}, "count"),
            # More tiles than one look-back window, and more than the emulator runs at once, so that
            # some tiles find only totals and others find prefixes.
            Case("many tiles", {"n": 700_001}, "count", from_pass="vectorize"),
            Case("large and ragged", {"n": 2**24 + 3}, "large", huge_then_zeros),
            Case("benchmark", {"n": 2**26}, "time"),
            Case("a million", {"n": 2**20}, "survey"),
        ),
        elements=lambda n: n,
        peers=(Peer("CUB", cub_scan), Peer("cupy.cumsum", cupy_scan)),
    ),
    passes=(
        Pass(
            "naive",
            "One launch for each doubling",
            "worked",
            "Doubling the distance makes a scan parallel, and moves the whole array in every round.",
        ),
        Pass(
            "block",
            "Scan each tile in shared memory",
            "counted",
            "If a block does its tile's rounds on the chip, the array crosses global memory only four times.",
            (
                PARALLEL,
                FOUR_CROSSINGS,
                SHARED_REQUESTS.at_most(1500, "One thread seems to do the adding. Double the distance."),
            ),
            predict=SECTORS,
        ),
        Pass(
            "warp",
            "Scan each warp with shuffles",
            "counted",
            "Warps can scan in registers, so only their totals need shared memory and barriers.",
            (*IN_REGISTERS, FOUR_CROSSINGS),
            predict=BARRIERS,
        ),
        Pass(
            "reduce",
            "Reduce, then scan",
            "counted",
            "If the tiles' totals are found first, each result is written once and never read back.",
            THREE_CROSSINGS,
            predict=SECTORS,
        ),
        Pass(
            "vectorize",
            "Large tiles in registers, in CUDA C",
            "counted",
            "A thread that holds many int4 keeps DRAM busy, and shares each shuffle among four elements.",
            (
                *THREE_CROSSINGS,
                GLOBAL_REQUESTS.at_most(28, "Every load and store of a full tile must move an int4."),
            ),
            predict=GLOBAL_REQUESTS,
        ),
        Pass(
            "lookback",
            "Decoupled look-back",
            "counted",
            "If blocks pass their totals on while they run, `x` is read only once.",
            (
                *IN_REGISTERS,
                WRITTEN_ONCE,
                LOAD_SECTORS.at_most(4.5, "Read `x` once, and keep the tile in registers."),
                GLOBAL_REQUESTS.at_most(
                    18,
                    "Move an int4 at a time, and read 32 notes at a time. A block that waits for its "
                    "neighbour's prefix reads that note over and over: use the totals.",
                    case="many tiles",
                ),
            ),
            predict=SECTORS,
        ),
    ),
    shown=(SECTORS, LOAD_SECTORS, STORE_SECTORS, BARRIERS, SHARED_REQUESTS, GLOBAL_REQUESTS),
    questions={
        "barriers": "A round of the block scan needs two barriers, and a round of lab 04's tree one. Why?",
        "totals": "Why does a block publish its total before it looks back? What if it published only its prefix?",
        "floats": "With float32, which of your last two kernels would give the same bits in every run, and why?",
    },
)
