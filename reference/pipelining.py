"""Lab 11: the product of lab 10, with its copies hidden behind its arithmetic."""

from dataclasses import replace

from kernellab.course import Definition, Metric, Pass, Target
from kernellab.course.metrics import ratio

from ._sgemm import CONFLICTS, FEW_SHARED_LOADS, GLOBAL_BYTES, PROBLEM, spec

# <spec>
faster = replace(spec, target=Target(0.92, of="cuBLAS"))
# </spec>

# <shapes>
NAMES = ("tile_m", "tile_n", "tile_k", "thread_m", "thread_n", "blocks_per_sm")
SHAPES = [
    (64, 64, 16, 4, 4, 4),
    (64, 64, 16, 8, 8, 8),
    (64, 128, 8, 8, 8, 4),
    (64, 128, 16, 8, 8, 4),
    (64, 128, 24, 8, 8, 4),
    (128, 64, 16, 8, 8, 4),
    (128, 128, 16, 8, 8, 2),
    (128, 128, 16, 8, 16, 2),
    (128, 128, 16, 8, 8, 3),
    (128, 128, 32, 8, 8, 2),
    (64, 128, 12, 8, 8, 4),
]
CANDIDATES = [dict(zip(NAMES, shape, strict=True)) for shape in SHAPES]
# </shapes>

WAVEFRONTS = Metric(
    "wavefronts of shared reads per 1,024 FMAs",
    lambda c, fmas: (
        1024 * sum(at.counts.shared_wavefronts for at in c.lines if at.counts.shared_load_requests) / fmas
    ),
)
ASYNC_SHARE = Metric(
    "% of loaded bytes copied asynchronously",
    lambda c, _: 100 * c.async_copy_bytes / max(c.global_load_bytes, 1),
)
OVERLAP = Metric(
    "% of FLOPs done while copies are in flight",
    lambda c, _: 100 * c.flops_during_async_copies / max(c.flops_fp32, 1),
)
BLOCK_THREADS = ratio("threads per block", "threads", "blocks")

WARP_TILED = (
    GLOBAL_BYTES.at_most(0.0625, "Keep the block's tile of c at 64 × 64 or more."),
    FEW_SHARED_LOADS,
    WAVEFRONTS.at_most(
        4.5, "Each thread needs 8 × 8 sums or more, and each read of either tile a partner lane to share it."
    ),
)
ASYNCHRONOUS = (*WARP_TILED, ASYNC_SHARE.at_least(95, "Copy both `a` and `b` with the asynchronous copies."))
OVERLAPPED = (
    *ASYNCHRONOUS,
    OVERLAP.at_least(75, "Start the next copies before you multiply, and wait for them only afterwards."),
)

LAB = Definition(
    title="Lab 11: Pipelining",
    problem=replace(PROBLEM, spec=faster),
    passes=(
        Pass(
            "start",
            "Where lab 10 ended",
            "worked",
            "A block either loads or multiplies, never both at once.",
        ),
        Pass(
            "warp_tile",
            "Give each warp a tile",
            "counted",
            "When neighbouring lanes share their reads of both tiles, shared memory serves them in fewer steps.",
            WARP_TILED,
            predict=WAVEFRONTS,
        ),
        Pass(
            "async_copy",
            "Copy without the registers",
            "counted",
            "A copy straight into shared memory needs no register, and no wait until its data are wanted.",
            ASYNCHRONOUS,
            predict=ASYNC_SHARE,
        ),
        Pass(
            "double_buffer",
            "Fill one buffer while using the other",
            "counted",
            "The next tiles can travel while the present ones are multiplied.",
            OVERLAPPED,
            predict=OVERLAP,
        ),
        Pass(
            "occupancy",
            "Share out the SM",
            "counted",
            "The same warps in smaller blocks stop at their barriers at different times.",
            (*OVERLAPPED, BLOCK_THREADS.at_most(128, "Shrink the block's tile, and keep each thread's.")),
            predict=GLOBAL_BYTES,
        ),
        Pass(
            "autotune",
            "Let the card choose",
            "result-only",
            "Among shapes that are all sound, only a measurement can pick the fastest.",
            OVERLAPPED,
        ),
    ),
    shown=(WAVEFRONTS, CONFLICTS, ASYNC_SHARE, OVERLAP, GLOBAL_BYTES, BLOCK_THREADS),
    questions={
        "barrier": "With one buffer each step needed two barriers. Why is one enough with two buffers?",
        "occupancy": (
            "In the sweep, find the candidate with the highest occupancy, and the one with the most FLOPs "
            "per on-chip byte. Why does neither win?"
        ),
        "small": (
            "An H100 has 132 SMs. How many blocks does the 128 × 128 tile make for m = n = 1024? What "
            "does that say about tuning at one size?"
        ),
    },
)
