"""Lab 06: count how often each of the 256 values of a byte occurs."""

from typing import Any

import numpy as np

from kernellab.course import EXACT, Array, Case, Definition, Pass, Peer, Problem, Spec, Target
from kernellab.course.metrics import (
    BANK_CONFLICTS,
    ELEMENTS_PER_THREAD,
    LOAD_SECTORS,
    THREADS,
    per_elements,
)

# <spec>
spec = Spec(
    computes="counts[key] = the number of i for which x[i] == key",
    arguments={
        "x": Array("input", np.uint8, ("n",)),
        "counts": Array("output", np.int32, (256,)),
    },
    tolerance=EXACT,
    target=Target(0.70, of="copy"),
    constraints=("any n from 1 to 2^30", "any mixture of keys", "`counts` holds junk at the start"),
)
# </spec>


# <reference>
def reference(x: np.ndarray) -> np.ndarray:
    counts = np.zeros(256, np.int64)
    for start in range(0, x.size, 2**16):  # in pieces, because bincount widens every key to 8 bytes
        counts += np.bincount(x[start : start + 2**16], minlength=256)
    return counts


# </reference>


def uniform(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    """Drawn eight keys at a time, which is several times faster."""
    return {"x": rng.integers(0, 2**64, n // 8 + 1, np.uint64).view(np.uint8)[:n]}


def skewed(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    """A night sky: nine keys in ten are 0, and the rest are uniform."""
    x = uniform(rng, n)["x"]
    x *= uniform(rng, n)["x"] < 256 // 10
    return {"x": x}


def eight_levels(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    """Multiples of 32, whose bins all lie in one bank."""
    x = uniform(rng, n)["x"]
    x &= 0b1110_0000
    return {"x": x}


def cub_histogram(x: Any, counts: Any) -> Any:
    """CUB's HistogramEven, which CuPy builds for 64-bit counters only, without bincount's checks."""
    import cupy
    from cupy.cuda import cub

    return cub.device_histogram(x, cupy.empty(counts.size, np.int64), counts.size + 1)


def cupy_bincount(x: Any, counts: Any) -> Any:
    import cupy

    return cupy.bincount(x, minlength=counts.size)


GLOBAL_ATOMICS = per_elements("global atomics", 1024, "global_atomics")
SHARED_ATOMICS = per_elements("shared atomics", 1024, "shared_atomics")
LOAD_REQUESTS = per_elements("load requests", 1024, "global_load_requests")

PARALLEL = (
    THREADS.at_least(1024, "Too few threads to keep the card busy. Give every SM a block or more."),
    LOAD_SECTORS.at_most(1.5, "Read each key once, with neighbouring lanes on neighbouring keys."),
)
RARELY_MERGED = (
    *PARALLEL,
    GLOBAL_ATOMICS.at_most(64, "Launch only the blocks that the card can hold, and merge after the loop."),
)
WIDE = (*RARELY_MERGED, LOAD_REQUESTS.at_most(3, "Each lane must load 16 keys at once, as a uint4."))
BANKS_ADVICE = "Lanes still meet in a bank, as they count or as they add up the copies. Draw the accesses."

LAB = Definition(
    title="Lab 06: Histogram",
    problem=Problem(
        spec,
        reference,
        uniform,
        cases=(
            Case("one element", {"n": 1}),
            Case("prime", {"n": 2063}),
            Case("uniform, a power of two", {"n": 2**17}, "count"),
            Case("skewed, long and ragged", {"n": 150_011}, make_inputs=skewed),
            Case("eight levels, short", {"n": 2**14}, "count", eight_levels),
            Case("large and ragged", {"n": 2**24 + 13}, "large"),
            Case("uniform", {"n": 2**28}, "time"),
            Case("skewed", {"n": 2**28}, "time", skewed),
            Case("eight levels", {"n": 2**28}, "time", eight_levels),
        ),
        elements=lambda n: n,
        peers=(Peer("CUB with 64-bit counters", cub_histogram), Peer("cupy.bincount", cupy_bincount)),
    ),
    passes=(
        Pass(
            "naive",
            "One global atomic for each key",
            "worked",
            "Atomics make it right, and make the whole card queue at 256 counters.",
        ),
        Pass(
            "privatize",
            "A private histogram for each block",
            "counted",
            "A block that counts in shared memory needs one global atomic for each bin, not for each key.",
            (
                *PARALLEL,
                GLOBAL_ATOMICS.at_most(256, "Count in shared memory. Then add each bin to `counts` once."),
            ),
            predict=GLOBAL_ATOMICS,
        ),
        Pass(
            "coarsen",
            "Many keys for each thread",
            "counted",
            "Clearing and merging cost the same for every block, so fewer blocks pay less.",
            RARELY_MERGED,
            predict=GLOBAL_ATOMICS,
        ),
        Pass(
            "vectorize",
            "Sixteen keys at a time, in CUDA C",
            "counted",
            "Loads of 16 bytes keep enough bytes on their way; loads of one byte cannot.",
            WIDE,
            predict=LOAD_REQUESTS,
        ),
        Pass(
            "spread",
            "A bank for each lane",
            "counted",
            "If each lane counts in a bank of its own, no mixture of keys can cause a conflict.",
            (
                *WIDE,
                BANK_CONFLICTS.at_most(0, BANKS_ADVICE),
                BANK_CONFLICTS.at_most(0, BANKS_ADVICE, "eight levels, short"),
            ),
            predict=BANK_CONFLICTS,
        ),
    ),
    shown=(GLOBAL_ATOMICS, SHARED_ATOMICS, ELEMENTS_PER_THREAD, LOAD_REQUESTS, BANK_CONFLICTS),
    questions={
        "skew": "Skewed keys slow the naive kernel down, and speed the vectorized one up. Why?",
        "bins": (
            "The keys become 16 bits wide, so there are 65,536 bins. Which passes survive, and what "
            "would you do?"
        ),
    },
)
