"""A 64 x 64 tile, filled and emptied with float4 accesses."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("03_transpose")

# %%
LARGE_TILE = 64  # TILE in the source
SOURCE = Path(__file__).with_suffix(".cu").read_text()
transpose_vectors = cp.RawKernel(SOURCE, "transpose_vectors")


@lab.answer("vectorize")
def vectorized(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(rows, LARGE_TILE), ceil_div(cols, LARGE_TILE))
    transpose_vectors(grid, (8, LARGE_TILE), (src, dst, np.int32(rows), np.int32(cols)))
