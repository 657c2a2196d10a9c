"""Lab 08: the running sum of an array."""

from dataclasses import replace
from typing import Any

import numpy as np

from kernellab.course import EXACT, Array, Case, Definition, Metric, Pass, Peer, Problem, Spec, Target
from kernellab.course.metrics import (
    GLOBAL_REQUESTS,
    LOAD_SECTORS,
    SHARED_REQUESTS,
    SHUFFLES,
    STORE_SECTORS,
    per_elements,
)

from . import _cub
from ._criteria import (
    FETCHED,
    IN_CUDA_C,
    LANES_PER_EXCHANGE,
    PARALLEL,
    loaded_bytes,
    stored_bytes,
    wide_loads,
    wide_stores,
)

# <spec>
spec = Spec(
    computes="y[i] = x[0] + x[1] + ... + x[i]",
    arguments={
        "x": Array("input", np.int32, ("n",)),
        "y": Array("output", np.int32, ("n",)),
    },
    tolerance=EXACT,
    target=Target(1.10, of="CUB"),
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


def torch_scan(x: Any, y: Any) -> None:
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

# In bytes, not sectors: the number of memory passes does not depend on how its lanes are laid out.
WRITES = Metric("writes of each element", lambda c, n: stored_bytes(c) / 4 / n)
READS = Metric("reads of each element of `x`", lambda c, n: loaded_bytes(c, "x") / 4 / n)
SHARED_READS = per_elements("shuffles and shared loads", 1024, "shuffles", "shared_load_word_requests")
# Rounds in shared memory make 3 or more. Staging a tile there, on its way in and out, makes 2.
SHARED_WRITES = Metric(
    "shared writes of each element", lambda c, n: sum(c.shared_store_bytes_by_width.values()) / 4 / n
)
# In a chain, a block waits once for each earlier block that is running with it. In a look-back it waits once
# or twice, for the blocks that the emulator makes late.
WAITS = Metric("repeated looks at a status per block", lambda c, _: c.repeated_polls / c.blocks)
RELAYS = Metric("statuses published after a look-back", lambda c, _: c.relayed_signals)

SERIAL = "A tile is not being scanned by many lanes at once, in rounds. Double the distance in each round."
ON_THE_CHIP = (
    *PARALLEL,
    LANES_PER_EXCHANGE.at_least(4, SERIAL),
    SHARED_READS.at_most(1450, SERIAL),
    FETCHED.should_be_at_most(1.25, "Some loads use only part of each sector that they fetch."),
)
FOUR_PASSES = (
    *ON_THE_CHIP,
    WRITES.at_most(3.5, "The array is written to global memory again and again. Twice is enough."),
    READS.at_most(3.5, "`x` is read again and again. Once is enough."),
)
ONLY_TOTALS = "The rounds still go through shared memory. Only the total of each warp needs to."
FEW_BARRIERS = BARRIERS.should_be_at_most(100, "A shuffle needs no barrier. Two in each block are enough.")
WRITTEN_ONCE = (
    *ON_THE_CHIP,
    SHARED_WRITES.at_most(4, ONLY_TOTALS),
    FEW_BARRIERS,
    WRITES.at_most(1.5, "Write only the tiles' totals, and each element of `y` once, with its final value."),
)
THREE_PASSES = (*WRITTEN_ONCE, READS.at_most(2.5, "Read `x` only twice: to sum it, and to scan it."))
WIDE = (
    wide_loads("Every load of a full tile must move an int4, in each kernel.", "x"),
    wide_stores("Every store of a full tile must move an int4.", "y"),
)
TWO_PASSES = (
    *WRITTEN_ONCE,
    *WIDE,
    READS.at_most(1.5, "Read `x` once, and keep the tile on the chip until its prefix is known."),
    WAITS.at_most(
        5,
        "Blocks wait for each other in a chain. Publish a tile's total before looking back, and "
        "step over the tiles that have only a total.",
        "many tiles",
    ),
    RELAYS.at_least(
        1,
        "No block publishes its prefix after looking back, so a look-back has nothing nearby to stop at. "
        "Publish the sum of this tile and all before it as soon as it is known.",
        "many tiles",
    ),
)

PROBLEM = Problem(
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
        Case("large and ragged", {"n": 2**22 + 3}, "large", huge_then_zeros, from_pass="block"),
        Case("larger still", {"n": 2**24 + 3}, "large", huge_then_zeros, from_pass="vectorize"),
        Case("the largest", {"n": 2**30}, "limit"),
        Case("the largest, unoptimized", {"n": 2**30}, "limit", debug=True),
        Case("benchmark", {"n": 2**26}, "time"),
        Case("a million", {"n": 2**20}, "time", from_pass="lookback"),
    ),
    elements=lambda n: n,
    peers=(_cub.peer("CUB", "scan"), Peer("torch.cumsum", torch_scan), Peer("cupy.cumsum", cupy_scan)),
)
# It is only practice, and is not timed. Its own spec keeps it out of the baselines for partial credit.
CHAIN = replace(
    PROBLEM,
    spec=replace(spec, target=None),
    cases=tuple(replace(case, from_pass=None) for case in PROBLEM.cases_for("check", "count")),
    peers=(),
)

LAB = Definition(
    title="Lab 08: Scan",
    problem=PROBLEM,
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
            "If a block does its tile's rounds on the chip, four memory passes are enough.",
            FOUR_PASSES,
            predict=SECTORS,
        ),
        Pass(
            "warp",
            "Scan each warp with shuffles",
            "counted",
            "Warps can scan in registers, so only their totals need shared memory and barriers.",
            (
                *FOUR_PASSES,
                SHUFFLES.at_least(1, "The lanes of each warp should scan their values with shuffles."),
                SHARED_WRITES.at_most(2.5, ONLY_TOTALS),
                FEW_BARRIERS,
            ),
            predict=BARRIERS,
        ),
        Pass(
            "reduce",
            "Reduce, then scan",
            "counted",
            "If the tiles' totals are found first, each result is written once and never read back.",
            THREE_PASSES,
            predict=SECTORS,
        ),
        Pass(
            "vectorize",
            "Large tiles in registers, in CUDA C",
            "counted",
            "A thread that holds many int4 keeps DRAM busy, and shares each shuffle among four elements.",
            (*THREE_PASSES, *WIDE, IN_CUDA_C),
            predict=GLOBAL_REQUESTS,
        ),
        Pass(
            "chain",
            "Hand a value from block to block",
            "exploration",
            "With a release and an acquire, a block can pass its prefix to one that is running beside it.",
            problem=CHAIN,
        ),
        Pass(
            "lookback",
            "Decoupled look-back",
            "counted",
            "If blocks pass their totals on while they run, `x` is read only once.",
            TWO_PASSES,
            predict=SECTORS,
        ),
        Pass(
            "prefetch",
            "Fetch ahead while looking back",
            "exploration",
            "A block that waits for its prefix can keep DRAM busy on behalf of a later block.",
            TWO_PASSES,
        ),
    ),
    shown=(SECTORS, LOAD_SECTORS, STORE_SECTORS, BARRIERS, SHARED_REQUESTS, GLOBAL_REQUESTS),
    questions={
        "barriers": "A round of the block scan needs two barriers, and a round of lab 04's tree one. Why?",
        "totals": "Why does a block publish its total before it looks back? What if it published only its prefix?",
        "floats": "With float32, which of passes 4 and 5 would give the same bits in every run, and why?",
    },
)
