"""Lab 13: the product of lab 12, with the instructions that only Hopper has."""

import numpy as np

from kernellab.course import Array, Case, Counters, Definition, Metric, Pass, Problem, Spec, Target, Tolerance

from . import _cublaslt, tensor_cores
from ._hopper import PRODUCED, SM_COUNT, SMS, share

# <spec>
spec = Spec(
    computes="c[row, col] = a[row, 0] * b[0, col] + ... + a[row, k - 1] * b[k - 1, col]",
    arguments={
        "a": Array("input", np.float16, ("m", "k")),
        "b": Array("input", np.float16, ("k", "n")),
        "c": Array("output", np.float32, ("m", "n")),
    },
    tolerance=Tolerance(
        relative=1e-5,
        scale=lambda a, b: a.shape[1] * float(np.abs(a).max()) * float(np.abs(b).max()),
        scale_text="k × max|a| × max|b|",
    ),
    target=Target(0.95, of="cuBLAS"),
    constraints=(
        "m and n are multiples of 256, and k of 64; none is over 32,768",
        "each array starts at a multiple of 32 bytes, as a whole CuPy array does",
        "the sums are kept in float32",
        "the kernel may use all that a Hopper has: compute capability 9.0",
    ),
)
# </spec>


def cube(size: int) -> dict[str, int]:
    return dict.fromkeys("mnk", size)


COUNTED = {"m": 768, "n": 1024, "k": 320}
FEW_TILES, SIX_TILES = "few tiles, many steps", "a wave and a half"

PROBLEM = Problem(
    spec,
    tensor_cores.reference,
    tensor_cores.make_inputs,
    cases=(
        Case("two tiles, one step", {"m": 256, "n": 256, "k": 64}),
        Case("wide, three steps", {"m": 256, "n": 768, "k": 192}),
        Case("tall, twice round the ring", {"m": 768, "n": 256, "k": 576}),
        Case("24 tiles", COUNTED, "count"),
        # On the emulator's 4 SMs the first calls for two uneven slices of k, and the second for narrower tiles.
        Case(FEW_TILES, {"m": 256, "n": 256, "k": 83 * 64}, "count", from_pass="fit"),
        Case(SIX_TILES, {"m": 256, "n": 768, "k": 128}, "count", from_pass="fit"),
        # On 132 SMs these call for tiles 128 and 192 wide.
        Case("half a wave of wide tiles", {"m": 1024, "n": 2048, "k": 128}, "large", from_pass="fit"),
        Case("just over half a wave", {"m": 1536, "n": 1536, "k": 128}, "large", from_pass="fit"),
        # Only many SMs call for tiles of one panel, and for more than two slices.
        Case(
            "few tiles, 132 SMs", {"m": 256, "n": 256, "k": 43 * 64}, "large", from_pass="fit", sm_count=132
        ),
        # More tiles than SMs, a short last band, and tiles that end in the middle of the ring.
        Case("odd numbers of tiles", {"m": 11 * 256, "n": 7 * 256, "k": 3 * 64}, "large"),
        Case("many tiles of one step", {"m": 17 * 256, "n": 4 * 256, "k": 64}, "large"),
        *tensor_cores.PROBLEM.cases_for("limit"),
        *tensor_cores.PROBLEM.cases_for("time"),
        # Timed for the last two passes, to show what fitting the work to the card mends.
        *(Case(f"{size} cubed", cube(size), "time", from_pass="epilogue") for size in (1024, 1536, 3072)),
        Case("long k", {"m": 512, "n": 512, "k": 16_384}, "time", from_pass="epilogue"),
        *(Case(f"{size} cubed", cube(size), "survey") for size in (2048, 2560, 8192)),
        Case("not square", {"m": 8192, "n": 1536, "k": 3072}, "survey"),
    ),
    elements=tensor_cores.PROBLEM.elements,
    flops=tensor_cores.PROBLEM.flops,
    peers=(*tensor_cores.PROBLEM.peers, _cublaslt.TUNED),
    arithmetic="wgmma",
    needs=(9, 0),
)

SUMS, TILE_SUMS = COUNTED["m"] * COUNTED["n"], 128 * 256


def tma_share(c: Counters, fmas: int) -> float:
    """Of the bytes that tiles of 128 × 256 need. Idle copies by the TMA cannot hide the threads' own loads."""
    by_threads = sum(c.load_bytes_by_array.values()) - c.tma_load_bytes
    return 100 * max(0, 1 - by_threads / (2 * fmas * (1 / 128 + 1 / 256)))


def wgmma_share(c: Counters, fmas: int) -> float:
    return min(tensor_cores.tensor_share(c, fmas), tensor_cores.needed_share(c.wgmma_flops, c, fmas))


def store_share(c: Counters, _: int) -> float:
    by_threads = sum(c.store_bytes_by_array.values()) - c.tma_store_bytes
    return 100 * max(0, 1 - by_threads / (4 * SUMS))


TMA_SHARE = Metric("% of the tiles' bytes fetched by the TMA", tma_share)
WGMMA_SHARE = Metric("% of FLOPs done by wgmma", wgmma_share)
QUEUED = Metric(
    "% of products started before the last ones end", lambda c, _: share(c.queued_wgmma_flops, c.wgmma_flops)
)
TILES = Metric(
    "tiles of 128 × 256 for each block", lambda c, _: SUMS / TILE_SUMS / (c.wgmma_blocks or c.blocks)
)
BLOCKS = Metric("blocks for each SM", lambda c, _: c.blocks / SMS)
BUSY = Metric("% of the SMs' time with work", lambda c, fmas: share(2 * fmas, SMS * c.busiest_sm_flops))
MULTICAST = Metric("% of the TMA's bytes multicast", lambda c, _: share(c.multicast_bytes, c.tma_load_bytes))
STORE_SHARE = Metric("% of c stored by the TMA", store_share)
FETCHED = Metric(
    "bytes asked of L2 per 1,024 FLOPs", lambda c, fmas: 512 * sum(c.load_bytes_by_array.values()) / fmas
)
# What is multicast lands at least twice.
STAGED = Metric(
    "bytes staged per 1,024 FLOPs", lambda c, fmas: 512 * (c.tma_load_bytes + c.multicast_bytes) / fmas
)
WRITES = Metric("writes of each element of c", lambda c, _: sum(c.store_bytes_by_array.values()) / (4 * SUMS))

BY_TMA = TMA_SHARE.at_least(90, "Threads still load tiles themselves. Let the TMA bring both a and b.")
BY_WGMMA = (BY_TMA, WGMMA_SHARE.at_least(90, "Some of the products are not made by wgmma."))
COME_AND_GO = f"Blocks come and go with their tiles, where they should loop over them. {SM_COUNT}"
TOO_FEW = f"Too few blocks share the tiles, or some tiles are done twice. {SM_COUNT}"
STILL_PERSISTENT = (TILES.should_be_at_least(2.5, COME_AND_GO), BUSY.should_be_at_least(60, TOO_FEW))

LAB = Definition(
    title="Lab 13: Hopper",
    problem=PROBLEM,
    passes=(
        Pass(
            "start",
            "The ring of lab 12, on a larger tile",
            "exploration",
            "Warps that copy, load and multiply by turns cannot keep the tensor cores busy.",
        ),
        Pass(
            "tma",
            "Let the TMA copy",
            "counted",
            "Five instructions from one thread can take the place of 3,072 copies and their addresses.",
            (BY_TMA,),
        ),
        Pass(
            "wgmma",
            "A warpgroup multiplies from shared memory",
            "counted",
            "If the tensor cores read the tiles themselves, nothing has to pass through registers.",
            BY_WGMMA,
        ),
        Pass(
            "specialize",
            "A producer and its consumers",
            "counted",
            "With no barrier for the whole block, the next products are queued before the last ones end.",
            (
                *BY_WGMMA,
                PRODUCED.at_least(
                    90,
                    "A warp that multiplies also starts copies. Give the fetching to a warp that does nothing else.",
                ),
                QUEUED.should_be_at_least(
                    50,
                    "A consumer waits for all its products before it starts more. Leave the newest group running.",
                ),
            ),
        ),
        Pass(
            "persistent",
            "One block for each SM",
            "counted",
            "A block that stays can fetch its next tile while it stores its last, in an order that suits L2.",
            (
                *BY_WGMMA,
                TILES.at_least(2.5, COME_AND_GO),
                BUSY.at_least(60, TOO_FEW),
                BLOCKS.at_most(
                    4,
                    "The grid grows with c. However many tiles there are, launch only the blocks that the card "
                    "can run at once.",
                    "the largest",
                ),
            ),
        ),
        Pass(
            "cluster",
            "Two blocks share their copies",
            "counted",
            "Blocks that need the same tile of b can each fetch half of it for both.",
            (
                *BY_WGMMA,
                MULTICAST.at_least(
                    15,
                    "Each block fetches nearly all of its tiles for itself. What both need, one should fetch for both.",
                ),
                FETCHED.should_be_at_most(
                    8.5,
                    "With tiles of 128 × 256, and every panel of b fetched once for two blocks, L2 is asked for 8.",
                ),
                *STILL_PERSISTENT,
            ),
        ),
        Pass(
            "epilogue",
            "Let the TMA store",
            "counted",
            "Sums that leave through shared memory go as whole lines, and hold the warps up for less time.",
            (
                *BY_WGMMA,
                STORE_SHARE.at_least(
                    90, "Threads still store sums to c themselves. Send them through shared memory."
                ),
                *STILL_PERSISTENT,
            ),
        ),
        Pass(
            "fit",
            "Fit the work to the card",
            "counted",
            "Where large tiles would leave SMs idle, narrower tiles or slices of k can give them all work.",
            (
                *BY_WGMMA,
                BUSY.at_least(
                    75,
                    "Two tiles of 128 × 256 leave half the SMs idle. Choose narrower tiles, or slices of k.",
                    FEW_TILES,
                ),
                STAGED.at_most(
                    14.5,
                    "The tiles are narrow even where wide ones would give every SM work. They reuse less.",
                ),
                WRITES.at_most(
                    1.5,
                    "k is split even where whole tiles would give every SM work, and c is written for each slice.",
                ),
                BUSY.should_be_at_least(
                    90,
                    "Six wide tiles take two waves, and the second is half empty. Count whole waves in the cost.",
                    SIX_TILES,
                ),
            ),
        ),
    ),
    shown=(TMA_SHARE, WGMMA_SHARE, PRODUCED, TILES, MULTICAST, STORE_SHARE),
    questions={
        "release": (
            "A consumer releases the stage of the turn before, and not that of the present one. What would go "
            "wrong if it released the present one at the same place? Would a test be sure to show it?"
        ),
        "parity": (
            "A barrier keeps only whether its phase is odd or even. Why can a consumer never be two phases "
            "behind on a `full` barrier, and so mistake one phase for another?"
        ),
        "small": (
            "At 1024 cubed the kernel of pass 6 is far behind cuBLAS. How many SMs have work to do? Why not "
            "use the narrow tile that cures this at 4096 cubed too?"
        ),
    },
)
