"""Lab 15: a sparse matrix times a vector, PageRank on top of it, and weighted degrees as a blank page."""

from typing import Any

import numpy as np

from kernellab.course import Array, Case, Definition, Pass, Peer, Problem, Scalar, Spec, Target, Tolerance
from kernellab.course.metrics import ATOMICS, LOAD_SECTORS, Metric, per_elements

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
        Case("large and ragged", {"nodes": 1_000_003}, "large", make_metadata=sparse.with_empty_rows),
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
        Case("large and ragged", ranking(300_007, 3), "large", sparse.half_dangling),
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
    lambda c, n: 1024 * (c.global_load_requests + c.global_store_requests + c.global_atomic_requests) / n,
)
SHARED_LOADS = Metric("shared loads per 1,024 nonzeros", lambda c, n: 1024 * c.shared_load_requests / n)
SECTORS = Metric("load sectors per nonzero", per_elements("", 1, "global_load_sectors").of)
SUBMISSIONS = Metric("submissions", lambda c, _: c.submissions)

FUSED = STORED.at_most(1.5, "Do not send each product to global memory: add them up on the chip first.")
BALANCED = (
    FUSED,
    BUSIEST_WARP.at_most(100, "One warp still has far more to do than the others."),
    BUSIEST_BLOCK.at_most(600, "A huge row must be shared among several blocks.", case="one huge row"),
    REQUESTS.at_most(300, "Too many requests have idle lanes. Load by nonzero, and not by row."),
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
                    400, "One lane still walks a long row. Give each lane every 32nd nonzero."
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
            "Share out the long rows, in CUDA C",
            "counted",
            "Inside a tile, a lane is right for a short row and a warp for a long one.",
            (
                *BALANCED,
                SHARED_LOADS.at_most(200, "One lane still sums a long row while its warp waits."),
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
                    6, "The host still hands over each step. Put the iterations in one graph."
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
                ATOMICS.at_most(256, "Add up neighbouring edges of one node before you use an atomic."),
                BUSIEST_WARP.at_most(100, "The hub's edges must be shared among many warps."),
                LOAD_SECTORS.at_most(20, "Read the edges with coalesced loads, and do not search them."),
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
