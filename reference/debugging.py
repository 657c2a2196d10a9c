"""Lab 05: six broken kernels to mend, and a sound one to profile."""

import numpy as np

from kernellab import ceil_div
from kernellab.course import (
    EXACT,
    Array,
    Case,
    Criterion,
    Definition,
    Metric,
    Pass,
    Problem,
    Scalar,
    Spec,
    Tolerance,
)
from kernellab.course.metrics import (
    BARRIERS,
    GLOBAL_REQUESTS,
    LOAD_SECTORS,
    SECTORS_PER_LOAD,
    THREADS,
    per_elements,
)

from ._criteria import PARALLEL, wide_loads, wide_stores
from ._inputs import signed

# <spec>
spec = Spec(
    computes="sums[row] = x[row, 0] + x[row, 1] + ...",
    arguments={
        "x": Array("input", np.float32, ("rows", "cols")),
        "sums": Array("output", np.float32, ("rows",)),
    },
    tolerance=Tolerance(absolute=1e-3),
    constraints=("at most 256 columns, and 2^22 rows", "no value larger than 1 in magnitude"),
)
# </spec>


# <reference>
def reference(x: np.ndarray) -> np.ndarray:
    return x.sum(axis=1, dtype=np.float64)


# </reference>


def vector(rng: np.random.Generator, n: int, **_: int) -> dict[str, np.ndarray]:
    return {"x": signed(rng, n)}


def all_negative(rng: np.random.Generator, n: int, **_: int) -> dict[str, np.ndarray]:
    """Falling, and far below zero: neither a large negative number nor an earlier element can stand for "no value"."""
    return {"x": np.sort(signed(rng, n, positive=0) * np.float32(3e38))[::-1].copy()}


def with_zeros(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    """Of both signs."""
    return {"x": signed(rng, n) * (rng.random(n) < 0.8)}


def group_peaks(x: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(x, np.arange(0, x.size, 8))


ROW_SUMS = Problem(
    spec,
    reference,
    make_inputs=lambda rng, rows, cols: {"x": signed(rng, rows, cols)},
    cases=(
        Case("one element", {"rows": 1, "cols": 1}),
        Case("primes", {"rows": 263, "cols": 37}),
        Case("powers of two", {"rows": 512, "cols": 128}, "count"),
        Case("large", {"rows": 2**19, "cols": 128}, "large"),
        Case("large and ragged", {"rows": 66_851, "cols": 251}, "large"),
        Case("the largest", {"rows": 2**22, "cols": 256}, "limit"),
        Case("the largest, unoptimized", {"rows": 2**22, "cols": 256}, "limit", debug=True),
    ),
    elements=lambda rows, cols: rows * cols,
    flops=lambda rows, cols: rows * cols,
)

DIFFERENCES = Problem(
    Spec(
        computes="steps[i] = x[i + 1] - x[i]",
        arguments={"x": Array("input", np.float32, ("n",)), "steps": Array("output", np.float32, ("m",))},
        tolerance=EXACT,
        constraints=("any n from 2 to 2^30", "m = n - 1"),
    ),
    reference=lambda x: np.diff(x),
    make_inputs=vector,
    cases=(
        Case("ragged", {"n": 1000, "m": 999}),
        Case("one step", {"n": 2, "m": 1}),
        Case("whole blocks of steps", {"n": 513, "m": 512}),
        Case("power of two", {"n": 2**12, "m": 2**12 - 1}, "count"),
        Case("large and ragged", {"n": 2**24 + 3, "m": 2**24 + 2}, "large"),
        Case("the largest", {"n": 2**30, "m": 2**30 - 1}, "limit"),
        Case("the largest, unoptimized", {"n": 2**30, "m": 2**30 - 1}, "limit", debug=True),
    ),
    elements=lambda n, m: n,
)

CROP = Problem(
    Spec(
        computes="window[i] = x[start + i]",
        arguments={
            "x": Array("input", np.float32, ("n",)),
            "start": Scalar(int),
            "window": Array("output", np.float32, ("length",)),
        },
        tolerance=EXACT,
        constraints=("any even n up to 2^30", "length = n / 2", "start is anything from 0 to n / 2"),
    ),
    reference=lambda x, start: x[start : start + x.size // 2],
    make_inputs=vector,
    cases=(
        Case("one element", {"n": 2, "start": 1, "length": 1}),
        Case("from the start", {"n": 2062, "start": 0, "length": 1031}),
        Case("an odd start", {"n": 2000, "start": 3, "length": 1000}),
        Case("an even start, to the end", {"n": 2060, "start": 1030, "length": 1030}),
        Case("powers of two", {"n": 2**14, "start": 64, "length": 2**13}, "count"),
        Case("large and ragged", {"n": 2**24 + 6, "start": 4100, "length": 2**23 + 3}, "large"),
        Case("the largest", {"n": 2**30, "start": 2**29, "length": 2**29}, "limit"),
        Case("the largest, unoptimized", {"n": 2**30, "start": 2**29, "length": 2**29}, "limit", debug=True),
    ),
    elements=lambda n, start, length: length,
)

MIRROR = Problem(
    Spec(
        computes="out[row, col] = x[row, col] + x[row, 255 - col]",
        arguments={
            "x": Array("input", np.float32, ("rows", 256)),
            "out": Array("output", np.float32, ("rows", 256)),
        },
        tolerance=EXACT,
        constraints=("at most 2^22 rows",),
    ),
    reference=lambda x: x + x[:, ::-1],
    make_inputs=lambda rng, rows: {"x": signed(rng, rows, 256)},
    cases=(
        Case("one row", {"rows": 1}),
        Case("ragged", {"rows": 7}),
        Case("power of two", {"rows": 32}, "count"),
        Case("large and ragged", {"rows": 2**16 + 3}, "large"),
        Case("the largest", {"rows": 2**22}, "limit"),
        Case("the largest, unoptimized", {"rows": 2**22}, "limit", debug=True),
    ),
    elements=lambda rows: rows * 256,
)

COUNT = Problem(
    Spec(
        computes="count[0] = how many x[i] are above 0",
        arguments={"x": Array("input", np.float32, ("n",)), "count": Array("output", np.int32, (1,))},
        tolerance=EXACT,
        constraints=("any n from 1 to 2^30",),
    ),
    reference=lambda x: np.array([np.count_nonzero(x > 0)]),
    make_inputs=vector,
    cases=(
        Case("one element", {"n": 1}),
        Case("one block", {"n": 251}),
        Case("ragged", {"n": 5003}, make_inputs=with_zeros),
        Case("power of two", {"n": 2**12}, "count"),
        Case("large and ragged", {"n": 2**24 + 3}, "large"),
        Case("the largest", {"n": 2**30}, "limit"),
        Case("the largest, unoptimized", {"n": 2**30}, "limit", debug=True),
    ),
    elements=lambda n: n,
)

LOOK_UP = Problem(
    Spec(
        computes="out[i] = table[codes[i]]",
        arguments={
            "codes": Array("input", np.int32, ("n",)),
            "table": Array("input", np.float32, (256,)),
            "out": Array("output", np.float32, ("n",)),
        },
        tolerance=EXACT,
        constraints=("any n from 1 to 2^30", "every code is from 0 to 255"),
    ),
    reference=lambda codes, table: table[codes],
    make_inputs=lambda rng, n: {"codes": rng.integers(0, 256, n, np.int32), "table": signed(rng, 256)},
    cases=(
        Case("whole blocks", {"n": 512}),
        Case("ragged", {"n": 300}),
        Case("one element", {"n": 1}),
        Case("power of two", {"n": 2**12}, "count"),
        Case("large and ragged", {"n": 2**24 + 3}, "large"),
        Case("the largest", {"n": 2**30}, "limit"),
        Case("the largest, unoptimized", {"n": 2**30}, "limit", debug=True),
    ),
    elements=lambda n: n,
)

PEAKS = Problem(
    Spec(
        computes="peaks[g] = the largest of x[8 * g : 8 * g + 8]",
        arguments={
            "x": Array("input", np.float32, ("n",)),
            "peaks": Array("output", np.float32, ("groups",)),
        },
        tolerance=EXACT,
        constraints=(
            "any n from 1 to 2^30",
            "groups = n / 8, rounded up: the last group may be short",
            "no NaN or infinity",
        ),
    ),
    reference=group_peaks,
    make_inputs=vector,
    cases=(
        Case("ragged", {"n": 1021, "groups": ceil_div(1021, 8)}),
        Case("all negative", {"n": 259, "groups": ceil_div(259, 8)}, make_inputs=all_negative),
        Case("one element", {"n": 1, "groups": 1}),
        Case("power of two", {"n": 2**12, "groups": 2**9}, "count"),
        Case("large and ragged", {"n": 2**24 + 3, "groups": 2**21 + 1}, "large"),
        Case("the largest", {"n": 2**30, "groups": 2**27}, "limit"),
        Case("the largest, unoptimized", {"n": 2**30, "groups": 2**27}, "limit", debug=True),
    ),
    elements=lambda n, groups: n,
)

GLOBAL_ATOMICS = per_elements("global atomics", 1024, "global_atomics")
SHARED_STORES = per_elements("shared store requests", 1024, "shared_store_requests")
LOOKED_UP = Metric(
    "bytes read from shared memory per element", lambda c, n: sum(c.shared_load_bytes_by_width.values()) / n
)
READ_ONCE = LOAD_SECTORS.at_most(7, "Each value should still be loaded once, by a coalesced request.")


def still_parallel(requests: int) -> tuple[Criterion, ...]:
    """Idle threads can meet the first bound, but a lane that works alone makes far too many requests."""
    return (
        THREADS.at_least(256, "Fewer threads hide a bug, and do not mend it. Keep the launch as it was."),
        GLOBAL_REQUESTS.at_most(
            requests, "There are far more requests than before. Keep the work shared among all the lanes."
        ),
    )


LAB = Definition(
    title="Lab 05: Debugging",
    problem=ROW_SUMS,
    passes=(
        Pass(
            "naive",
            "A sound kernel to profile",
            "worked",
            "No tool finds a fault in it, and it is still slow.",
        ),
        Pass(
            "overrun",
            "An overrun",
            "result-only",
            "A guard must keep every index in its array, not only the thread's own number.",
            still_parallel(200),
            predict=LOAD_SECTORS,
            problem=DIFFERENCES,
        ),
        Pass(
            "misalignment",
            "A misaligned load",
            "result-only",
            "A float4 needs an aligned address, and an offset from an aligned array need not be one.",
            (
                *still_parallel(100),
                wide_loads("Where the window is aligned, still load a float4.", "x"),
                wide_stores("Where the window is aligned, still store a float4.", "window"),
            ),
            predict=GLOBAL_REQUESTS,
            problem=CROP,
        ),
        Pass(
            "missing_barrier",
            "A missing barrier",
            "result-only",
            "Shared memory that is used again needs a barrier after its reads, as well as before them.",
            (*still_parallel(150), READ_ONCE),
            predict=BARRIERS,
            problem=MIRROR,
        ),
        Pass(
            "lost_update",
            "A lost update",
            "result-only",
            "One thread of each block is still many threads.",
            (
                *PARALLEL,
                GLOBAL_REQUESTS.at_most(200, "Keep the loads shared among all the lanes of a warp."),
                GLOBAL_ATOMICS.at_most(
                    128, "Many threads queue for `count`. Keep counting within the block first."
                ),
            ),
            predict=GLOBAL_ATOMICS,
            problem=COUNT,
        ),
        Pass(
            "divergent_barrier",
            "Leaving too early",
            "result-only",
            "A thread with no output of its own still has duties to its block.",
            (
                *still_parallel(400),
                LOOKED_UP.at_least(4, "Keep the table staged, and look every code up in shared memory."),
            ),
            predict=LOAD_SECTORS,
            problem=LOOK_UP,
        ),
        Pass(
            "unset_shared",
            "Unset shared memory",
            "result-only",
            "Every slot that is read must first be set, and to a value that cannot change the result.",
            (*still_parallel(150), READ_ONCE),
            predict=SHARED_STORES,
            problem=PEAKS,
        ),
    ),
    shown=(LOAD_SECTORS, SECTORS_PER_LOAD),
    questions={
        "clean": (
            "A colleague says: “memcheck and racecheck are clean and my test passes, so the kernel is right.” "
            "Give two reasons to doubt it."
        ),
        "cases": "Which of the six bugs would a test on 16,384 elements alone have missed, even on the emulator? "
        "(Take `start` to be 0.)",
        "profile": (
            "Which figures in the profile of `sum_rows` point to its trouble, and what one change would you "
            "try first?"
        ),
    },
)
