"""Each thread loads sixteen keys at once, and takes them apart in registers."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("06_histogram")

# %%
THREADS = 1024
BLOCKS_PER_SM = 2
SOURCE = Path(__file__).with_suffix(".cu").read_text()
histogram_vectors = cp.RawKernel(SOURCE, "histogram_vectors")


@lab.answer("vectorize")
def vectorized(x, counts):
    counts.fill(0)
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    histogram_vectors((blocks,), (THREADS,), (x, counts, np.int32(x.size)))
