"""The tiles are swizzled in chunks of 16 bytes, so that ldmatrix meets no bank conflicts."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("12_tensor_cores")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_swizzled = cp.RawKernel(SOURCE, "matmul_swizzled")


@lab.answer("swizzle")
def swizzled(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    matmul_swizzled((n // 128, m // 128), (128,), (a, b, c, np.int32(n), np.int32(k)))
