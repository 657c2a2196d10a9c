"""A block keeps 32 copies of its histogram, one in each bank, and each lane counts in its own."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("06_histogram")
KEYS = earlier_pass(__file__, "_keys.py")["KEYS"]

# %%
THREADS = 1024
BLOCKS_PER_SM = 2
SPREAD = Path(__file__).with_suffix(".cu").read_text()
histogram_spread = cp.RawKernel(KEYS + SPREAD, "histogram_spread")


@lab.answer("spread")
def spread(x, counts):
    counts.fill(0)
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    histogram_spread((blocks,), (THREADS,), (x, counts, np.int32(x.size)))
