"""Each thread loads sixteen keys at once, and takes them apart in registers."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("06_histogram")
KEYS = earlier_pass(__file__, "_keys.py")["KEYS"]

# %%
THREADS = 1024
BLOCKS_PER_SM = 2
ONE_COPY = Path(__file__).with_suffix(".cu").read_text()
histogram_vectors = cp.RawKernel(KEYS + ONE_COPY, "histogram_vectors")


@lab.answer("vectorize")
def vectorized(x, counts):
    counts.fill(0)
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    histogram_vectors((blocks,), (THREADS,), (x, counts, np.int32(x.size)))
