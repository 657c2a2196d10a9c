"""PageRank: the host launches each step of each iteration."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("15_pagerank")

# %%
THREADS, TILE = 256, 1024
SOURCE = Path(__file__).with_suffix(".cu").read_text()
add_product = cp.RawKernel(SOURCE, "add_product")
start_ranks = cp.RawKernel(SOURCE, "start_ranks")
add_lost = cp.RawKernel(SOURCE, "add_lost")
update_ranks = cp.RawKernel(SOURCE, "update_ranks")


@lab.answer("iterate")
def iterated(offsets, columns, values, dangling, rank, damping, iterations):
    nodes, nonzeros = np.int32(rank.size), np.int32(values.size)
    tiles, blocks = max(ceil_div(values.size, TILE), 1), ceil_div(rank.size, THREADS)
    resident = min(blocks, 8 * lab.device.sm_count)
    sums = lab.scratch(rank.size, np.float32, zeroed=True)
    lost = lab.scratch(1, np.float32)
    # <gap> Set `first_rows` as before, with `rank` in place of `y`. It serves all the iterations.
    marks = np.arange(tiles + 1) * TILE
    rows = np.searchsorted(offsets.get(), marks, side="right") - 1
    first_rows = lab.table(np.minimum(rows, rank.size - 1).astype(np.int32))
    # </gap>

    def iteration():
        lost.fill(0)
        add_lost((resident,), (THREADS,), (dangling, rank, lost, nodes))
        add_product((tiles,), (THREADS,), (offsets, columns, values, rank, sums, first_rows, nonzeros))
        update_ranks((blocks,), (THREADS,), (sums, lost, rank, damping, nodes))

    start_ranks((blocks,), (THREADS,), (rank, nodes))
    for _ in range(iterations):
        iteration()
