"""Lab 11: the product of lab 10, with its copies hidden behind its arithmetic."""

from dataclasses import replace

from kernellab.course import Case, Counters, Definition, Metric, Pass, Target
from kernellab.course.metrics import ratio

from . import _cublaslt
from ._sgemm import (
    CONFLICTS,
    COPIES_OVERLAP,
    GLOBAL_BYTES,
    IN_REGISTERS,
    MORE_SUMS,
    OVERLAPPED_BYTES,
    PROBLEM,
    TILED,
    spec,
)

# <spec>
faster = replace(spec, target=Target(0.98, of="cuBLAS"))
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
    "wavefronts of shared reads per 1,024 FMAs", lambda c, fmas: 1024 * c.shared_load_wavefronts / fmas
)
WAVEFRONTS_A_READ = Metric(
    "wavefronts for a warp to read a float4 in each lane",
    lambda c, _: 32 * 16 * c.shared_load_wavefronts / max(sum(c.shared_load_bytes_by_width.values()), 1),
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
BLOCK_SHARED = Metric("shared KB per block", lambda c, _: c.shared_bytes_reserved / 1024 / c.blocks)


def busiest_share_of_c(c: Counters, fmas: int) -> float:
    """By its share of the global requests, so that blocks with no work change nothing."""
    return fmas / PROBLEM.cases_for("count")[0].values["k"] * c.busiest_block_requests / c.global_requests


BLOCK_SUMS = Metric("elements of c per block", busiest_share_of_c)

UNPAIRED = (
    "Some reads of the tiles are served 8 lanes at a time, or more slowly. To be served 16 at a time, a "
    "float4 read needs a partner for each lane, and no bank conflict."
)
FROM_LAB_10 = (
    *TILED,
    *IN_REGISTERS,
    MORE_SUMS,
    GLOBAL_BYTES.should_be_at_most(
        0.0625, "A tile of 64 × 64 or more, with each element loaded once for the block, would load less."
    ),
)
# The warp's tile gains next to no time, so the later passes only advise it.
AFTER_WARP_TILE = (*FROM_LAB_10, WAVEFRONTS_A_READ.should_be_at_most(2.25, UNPAIRED))
THROUGH_REGISTERS = "Some of `a` or `b` still comes through the registers, and not by an asynchronous copy."
OVERLAPPED = (*AFTER_WARP_TILE, COPIES_OVERLAP, ASYNC_SHARE.should_be_at_least(90, THROUGH_REGISTERS))

RAGGED = Case("ragged, many steps", {"m": 61, "n": 127, "k": 191}, "count", from_pass="pack")
# Timed for the last two passes, to show what packing mends.
CASES = tuple(
    replace(case, use="time", from_pass="autotune") if case.name == "nothing aligned" else case
    for case in PROBLEM.cases
)
WIDE_SHARE = Metric(
    "% of loaded bytes that come 16 at a time",
    lambda c, _: 100 * c.global_load_bytes_by_width.get(16, 0) / c.global_load_bytes,
)

LAB = Definition(
    title="Lab 11: Pipelining",
    problem=replace(PROBLEM, spec=faster, cases=(*CASES, RAGGED), peers=(*PROBLEM.peers, _cublaslt.TUNED)),
    passes=(
        Pass(
            "start",
            "Where lab 10 ended",
            "exploration",
            "A block either loads or multiplies, never both at once.",
        ),
        Pass(
            "warp_tile",
            "Give each warp a tile",
            "counted",
            "When neighbouring lanes share their reads of both tiles, shared memory serves them in fewer steps.",
            (*FROM_LAB_10, WAVEFRONTS_A_READ.at_most(2.25, UNPAIRED)),
            predict=WAVEFRONTS,
        ),
        Pass(
            "async_copy",
            "Copy without the registers",
            "counted",
            "A copy straight into shared memory needs no register, and no wait until its data are wanted.",
            (*AFTER_WARP_TILE, ASYNC_SHARE.at_least(90, THROUGH_REGISTERS)),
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
            (
                *OVERLAPPED,
                BLOCK_SUMS.at_most(
                    12_288,
                    "A block has so many sums that an SM's registers have no room for a third. Shrink its tile.",
                ),
                BLOCK_THREADS.at_most(
                    256, "Too many warps stop at each barrier together. Use smaller blocks."
                ),
                BLOCK_SHARED.at_most(75, "An H100's SM has shared memory for no more than two such blocks."),
            ),
            predict=GLOBAL_BYTES,
        ),
        Pass(
            "autotune",
            "Let the card choose",
            "exploration",
            "Among shapes that are all sound, only a measurement can pick the fastest.",
            OVERLAPPED,
        ),
        Pass(
            "pack",
            "Pack the inputs",
            "counted",
            "Edges and alignment can be dealt with once for each element, and not in every step of every block.",
            (
                *OVERLAPPED,
                OVERLAPPED_BYTES.at_least(
                    25,  # the packing itself loads about half of the bytes
                    "With ragged sizes the tiles still arrive by ordinary loads. Pack both inputs.",
                    RAGGED.name,
                ),
                WIDE_SHARE.at_least(
                    25,
                    "With ragged sizes the tiles arrive 4 bytes at a time. Packed rows allow 16.",
                    RAGGED.name,
                ),
            ),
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
