"""The ring of stages of lab 12, on a tile of 128 x 256."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("13_hopper")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_start = cp.RawKernel(SOURCE, "matmul_start")
SHARED_BYTES = 4 * 48 * 1024  # sizeof(Shared)
matmul_start.max_dynamic_shared_size_bytes = SHARED_BYTES


@lab.answer("start")
def started(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    arguments = (a, b, c, np.int32(n), np.int32(k))
    matmul_start((n // 256, m // 128), (256,), arguments, shared_mem=SHARED_BYTES)
