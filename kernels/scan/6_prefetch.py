"""Before it looks back, each block asks L2 for a tile that a later block will need."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("08_scan")

# %%
THREADS = 8 * 32  # WARPS warps
TILE = THREADS * 8 * 4  # ROWS int4 in each thread
SPACING = 4
SOURCE = Path(__file__).with_suffix(".cu").read_text()
scan_ahead = cp.RawKernel(SOURCE, "scan_ahead")


@lab.answer("prefetch")
def prefetching(x, y):
    tiles = ceil_div(x.size, TILE)
    state = lab.scratch(SPACING * (1 + tiles), np.uint64, zeroed=True)  # the ticket counter, then the notes
    ahead = 2 * lab.device.sm_count  # tiles
    scan_ahead((tiles,), (THREADS,), (x, y, state, np.int32(x.size), np.int32(ahead)))
