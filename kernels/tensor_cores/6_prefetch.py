"""Each warp reads its next pieces while it multiplies the present ones, even across the barrier."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("12_tensor_cores")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_prefetch = cp.RawKernel(SOURCE, "matmul_prefetch")
SHARED_BYTES = 3 * (128 * 64 + 64 * 128) * 2  # STAGES * sizeof(Tiles)
matmul_prefetch.max_dynamic_shared_size_bytes = SHARED_BYTES


@lab.answer("prefetch")
def prefetched(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    arguments = (a, b, c, np.int32(n), np.int32(k))
    matmul_prefetch((n // 128, m // 128), (128,), arguments, shared_mem=SHARED_BYTES)
