"""One launch: each block publishes its total, and looks back for the sum of the earlier tiles."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("08_scan")

# %%
THREADS = 16 * 32  # WARPS warps
TILE = THREADS * 4 * 4  # ROWS int4 in each thread
SPACING = 4
SOURCE = Path(__file__).with_suffix(".cu").read_text()
scan_once = cp.RawKernel(SOURCE, "scan_once")


@lab.answer("lookback")
def looking_back(x, y):
    tiles = ceil_div(x.size, TILE)
    state = lab.scratch(SPACING * (1 + tiles), np.uint64, zeroed=True)  # the ticket counter, then the notes
    scan_once((tiles,), (THREADS,), (x, y, state, np.int32(x.size)))
