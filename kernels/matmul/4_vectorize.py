"""With the tile of a transposed, every load is a float4, from global and from shared memory."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("10_matmul")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_vectors = cp.RawKernel(SOURCE, "matmul_vectors")


@lab.answer("vectorize")
def vectorized(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    grid = (ceil_div(n, 128), ceil_div(m, 128))
    matmul_vectors(grid, (256,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))
