"""Each thread adds many float4 in a register before the block reduces once."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("04_reduction")

# %%
THREADS = 1024
BLOCKS_PER_SM = 2
SOURCE = Path(__file__).with_suffix(".cu").read_text()
sum_vectors = cp.RawKernel(SOURCE, "sum_vectors")


@lab.answer("vectorize")
def vectorized(x, total):
    total.fill(0)
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    sum_vectors((blocks,), (THREADS,), (x, total, np.int32(x.size)))
