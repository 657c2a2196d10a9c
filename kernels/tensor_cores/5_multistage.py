"""A ring of three pairs of tiles: two are on their way while the third is multiplied."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("12_tensor_cores")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_multistage = cp.RawKernel(SOURCE, "matmul_multistage")
SHARED_BYTES = 3 * (128 * 64 + 64 * 128) * 2  # STAGES * sizeof(Tiles)
matmul_multistage.max_dynamic_shared_size_bytes = SHARED_BYTES


@lab.answer("multistage")
def multistage(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    arguments = (a, b, c, np.int32(n), np.int32(k))
    matmul_multistage((n // 128, m // 128), (128,), arguments, shared_mem=SHARED_BYTES)
