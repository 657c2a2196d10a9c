"""The tiles go from global to shared memory without passing through registers."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("11_pipelining")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_async = cp.RawKernel(SOURCE, "matmul_async")


@lab.answer("async_copy")
def asynchronous(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    grid = (ceil_div(n, 128), ceil_div(m, 128))
    matmul_async(grid, (256,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))
