"""The block stages its tiles in shared memory, and each warp keeps 4 x 4 pieces of c."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("12_tensor_cores")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_staged = cp.RawKernel(SOURCE, "matmul_staged")


@lab.answer("staging")
def staged(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    matmul_staged((n // 128, m // 128), (128,), (a, b, c, np.int32(n), np.int32(k)))
