"""The same product in the instructions that WMMA hides: ldmatrix and mma.sync."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("12_tensor_cores")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_mma = cp.RawKernel(SOURCE, "matmul_mma")


@lab.answer("mma")
def with_mma(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    matmul_mma((n // 128, m // 128), (128,), (a, b, c, np.int32(n), np.int32(k)))
