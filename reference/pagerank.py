"""Lab 15: a sparse matrix times a vector, PageRank on top of it, and weighted degrees as a blank page."""

from typing import Any

import numpy as np

from kernellab.course import (
    Array,
    Case,
    Counters,
    Definition,
    Pass,
    Peer,
    Problem,
    Scalar,
    Spec,
    Target,
    Tolerance,
)
from kernellab.course.metrics import BUSIEST_BLOCK_SHARE, LOAD_SECTORS, Metric, per_elements

from . import _sparse as sparse
from . import _sparse_peers as peers
from ._degrees import DEGREES, DEGREES_TESTS


# <reference>
def reference(offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    rows = np.repeat(np.arange(x.size), np.diff(offsets))  # each nonzero's row
    products = np.multiply(values, x[columns], dtype=np.float64)  # gather
    return np.bincount(rows, products, minlength=x.size).astype(np.float64)  # reduce


# </reference>


# <spec>
def magnitudes(offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    return reference(offsets, columns, np.abs(values), np.abs(x))


spec = Spec(
    computes="y[row] = sum(values[k] * x[columns[k]] for k in range(offsets[row], offsets[row + 1]))",
    arguments={
        "offsets": Array("input", np.int32, ("nodes + 1",), metadata=True),
        "columns": Array("input", np.int32, ("nonzeros",)),
        "values": Array("input", np.float32, ("nonzeros",)),
        "x": Array("input", np.float32, ("nodes",)),
        "y": Array("output", np.float32, ("nodes",)),
    },
    tolerance=Tolerance(relative=1e-5, scale=magnitudes, scale_text="(the sum of the products' magnitudes)"),
    target=Target(1.00, of="cuSPARSE"),
    constraints=(
        "a row may be empty, and so may the whole matrix",
        "a row's columns come in any order, and may repeat",
        "at most 10^9 nonzeros",
    ),
)
# </spec>


# <pagerank>
def pagerank(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    dangling: np.ndarray,
    damping: float,
    iterations: int,
) -> np.ndarray:
    nodes, follows = dangling.size, float(damping)
    rank = np.full(nodes, 1 / nodes)
    for _ in range(iterations):
        sums = reference(offsets, columns, values, rank)
        lost = rank[dangling == 1].sum()
        before, rank = rank, follows * (sums + lost / nodes) + (1 - follows) / nodes
        if np.allclose(rank, before, rtol=1e-7, atol=0):
            break  # it has settled, as far as float32 can tell
    return rank


pagerank_spec = Spec(
    computes="rank = damping * (A @ rank + sum(rank * dangling) / nodes) + (1 - damping) / nodes",
    arguments={
        "offsets": Array("input", np.int32, ("nodes + 1",), metadata=True),
        "columns": Array("input", np.int32, ("nonzeros",)),
        "values": Array("input", np.float32, ("nonzeros",)),
        "dangling": Array("input", np.uint8, ("nodes",)),
        "rank": Array("output", np.float32, ("nodes",)),
        "damping": Scalar(np.float32),
        "iterations": Scalar(int),
    },
    tolerance=Tolerance(relative=1e-4),
    constraints=("every rank starts at 1 / nodes", "`dangling` is 1 for a node with no links out, or else 0"),
)
# </pagerank>


def nonzeros_of(nonzeros: int, **_: Any) -> int:
    return nonzeros


def ranking(nodes: int, iterations: int, damping: float = 0.85) -> dict[str, Any]:
    return {"nodes": nodes, "damping": damping, "iterations": iterations}


SPMV = Problem(
    spec,
    reference,
    sparse.anywhere,
    make_metadata=sparse.power_law,
    cases=(
        Case("one node", {"nodes": 1}),
        Case("no entries", {"nodes": 5}, make_metadata=sparse.no_entries),
        Case("empty rows", {"nodes": 1031}, make_metadata=sparse.with_empty_rows),
        Case("round offsets", {"nodes": 72}, make_metadata=sparse.on_the_edges),
        Case("a power law", {"nodes": 2048}, "count", make_metadata=sparse.by_rank),
        Case(
            "one huge row", {"nodes": 16_411}, "count", from_pass="balance", make_metadata=sparse.one_huge_row
        ),
        Case("large and ragged", {"nodes": 270_001}, "large", make_metadata=sparse.crowded),
        Case("the most nonzeros", {"nodes": 2**20}, "limit", make_metadata=sparse.at_the_limit),
        Case("benchmark", {"nodes": 2**21}, "time"),
        Case("near the diagonal", {"nodes": 2**21}, "survey", sparse.near_the_diagonal),
    ),
    elements=nonzeros_of,
    flops=lambda nonzeros, **_: 2 * nonzeros,
    peers=(
        Peer("cuSPARSE", peers.cusparse, prepares=True),
        Peer("gather, then reduce", peers.gather_then_reduce, prepares=True),
    ),
)

PAGERANK = Problem(
    pagerank_spec,
    pagerank,
    sparse.any_links,
    make_metadata=sparse.power_law,
    cases=(
        Case("one node", ranking(1, 1)),
        Case("no links", ranking(5, 2), make_metadata=sparse.no_entries),
        Case("one iteration", ranking(67, 1, damping=0.5), make_inputs=sparse.half_dangling),
        Case("dangling nodes", ranking(1031, 3), "check", sparse.half_dangling, make_metadata=sparse.with_empty_rows),
        Case("ten iterations", ranking(256, 10), "count", sparse.short_links, make_metadata=sparse.by_rank),
        Case("large and ragged", ranking(270_001, 2), "large", sparse.half_dangling, make_metadata=sparse.crowded),
        Case("the most nonzeros", ranking(2**20, 2), "limit", make_metadata=sparse.at_the_limit),
        Case("large PageRank", ranking(2**21, 50), "time", wall=True),
        Case("small PageRank", ranking(2**12, 50), "time", wall=True),
    ),
    elements=lambda nonzeros, iterations, **_: nonzeros * iterations,
    peers=(
        Peer("cuSPARSE loop", peers.cusparse_loop, prepares=True),
        Peer("cuSPARSE graph", peers.cusparse_graph, prepares=True),
        Peer("gather-then-reduce loop", peers.gather_then_reduce_loop, prepares=True),
    ),
)  # fmt: skip

STORED = Metric("bytes stored per nonzero", lambda c, n: sum(c.store_bytes_by_array.values()) / n)
BUSIEST_WARP = Metric("requests of the busiest warp", lambda c, _: c.busiest_warp_requests)
BUSIEST_BLOCK = Metric("requests of the busiest block", lambda c, _: c.busiest_block_requests)
REQUESTS = Metric(
    "global requests per 1,024 nonzeros",
    lambda c, n: 1024 * c.global_requests / n,
)
SHARED_LOADS = Metric("shared loads per 1,024 nonzeros", lambda c, n: 1024 * c.shared_load_requests / n)
SECTORS = Metric("load sectors per nonzero", per_elements("", 1, "global_load_sectors").of)
SUBMISSIONS = Metric("submissions", lambda c, _: c.submissions)
EXCESS = Metric(
    "requests of the busiest block beyond the average",
    lambda c, _: c.busiest_block_requests - c.mean_block_requests,
)
LAUNCHES_AT_ONCE = Metric("launches per submission", lambda c, _: c.launches / c.submissions)
GLOBAL_ATOMICS = per_elements("global atomics", 1024, "global_atomics")


def idle_turns(c: Counters, nonzeros: int) -> float:
    """Shared loads beyond those that full warps would need, and the turns of atomics that wait for each other."""
    lanes = sum(total / width for width, total in c.shared_load_bytes_by_width.items())
    return 1024 * (c.shared_load_requests - lanes / 32 + c.shared_atomic_conflicts) / nonzeros


IDLE_TURNS = Metric("shared accesses lost to waiting lanes, per 1,024 nonzeros", idle_turns)

FUSED = STORED.at_most(
    2,
    "Far more is stored, or added with atomics, than one sum for each row. Add the products up on the chip first.",
)
IDLE_REQUESTS = (
    "About 100 would load the nonzeros. The rest have idle lanes, or are for rows, searches or sums."
)
BALANCED = (
    FUSED,
    EXCESS.at_most(
        600,
        "One block does far more than the average. Even a single row's nonzeros must be shared among several.",
        case="one huge row",
    ),
    BUSIEST_BLOCK_SHARE.at_most(
        40, "One block does much of the work, so SMs stand idle.", case="one huge row"
    ),
    REQUESTS.at_most(650, IDLE_REQUESTS),
    REQUESTS.should_be_at_most(300, IDLE_REQUESTS),
)

LAB = Definition(
    title="Lab 15: PageRank",
    problem=SPMV,
    passes=(
        Pass(
            "naive", "Gather, then reduce", "worked", "Two simple kernels, as a library would compose them."
        ),
        Pass(
            "fuse",
            "Fuse the gather",
            "counted",
            "A product that is added as soon as it is made need not be stored.",
            (FUSED,),
            predict=STORED,
        ),
        Pass(
            "warp",
            "A warp for each row",
            "counted",
            "When 32 lanes share a row, the longest row takes a 32nd of the trips.",
            (
                FUSED,
                BUSIEST_WARP.at_most(
                    1000,
                    "One warp makes far too many trips. Lanes must share a long row, and many warps the rows.",
                ),
            ),
            predict=BUSIEST_WARP,
        ),
        Pass(
            "balance",
            "Balance by nonzeros",
            "counted",
            "If every block takes the same number of nonzeros, no row is too long or too short.",
            BALANCED,
            predict=REQUESTS,
        ),
        Pass(
            "long_rows",
            "Share out the long rows",
            "counted",
            "Inside a tile, a lane is right for a short row and a warp for a long one.",
            (
                *BALANCED,
                IDLE_TURNS.at_most(
                    300,
                    "Most lanes wait while a few add up in shared memory. A long row needs its whole warp.",
                ),
            ),
            predict=SECTORS,
        ),
        Pass(
            "iterate",
            "PageRank",
            "result-only",
            "An iteration is a product, a sum over the dangling nodes, and an update.",
            predict=SUBMISSIONS,
            problem=PAGERANK,
        ),
        Pass(
            "graph",
            "The iterations as a CUDA graph",
            "counted",
            "Launches that never change can be recorded once, and handed to the card together.",
            (
                SUBMISSIONS.at_most(
                    9,
                    "The host hands over as many things as there are iterations, or more. One graph can hold them all.",
                ),
                LAUNCHES_AT_ONCE.at_least(
                    1.1, "Hardly any launches reach the card together, as those of a graph do."
                ),
            ),
            predict=SUBMISSIONS,
            problem=PAGERANK,
        ),
        Pass(
            "degrees",
            "Blank page: the weighted degree kernel",
            "result-only",
            "Sorted edges are rows by another name: deal them out evenly, and add up each run on the chip.",
            (
                GLOBAL_ATOMICS.at_most(
                    512, "Most edges still cost a global atomic. One can serve a whole run of a node's edges."
                ),
                BUSIEST_WARP.at_most(
                    120, "One warp has too much to do. The edges, the hub's too, must be shared among many."
                ),
                LOAD_SECTORS.should_be_at_most(
                    20, "Reading each edge once, with coalesced loads, would take 8 sectors."
                ),
            ),
            problem=DEGREES,
        ),
    ),
    shown=(STORED, BUSIEST_WARP, BUSIEST_BLOCK, REQUESTS, SHARED_LOADS, SECTORS),
    questions={
        "limit": "The last product is far below the DRAM roof. Why stop there, and what could still make it faster?",
        "balance": "Describe a matrix that the tiles of pass 3 balance badly. How would you cut it up?",
        "graph": "Why does the CUDA graph gain so much more on the small problem than on the large one?",
    },
    test_designs=(DEGREES_TESTS,),
)
