"""Two pairs of tiles: one is filled while the other is multiplied."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("11_pipelining")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_double = cp.RawKernel(SOURCE, "matmul_double")


@lab.answer("double_buffer")
def double_buffered(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    grid = (ceil_div(n, 128), ceil_div(m, 128))
    matmul_double(grid, (256,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))
