"""One thread for each element of c, with ordinary float32 FMAs."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("12_tensor_cores")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_naive = cp.RawKernel(SOURCE, "matmul_naive")


@lab.answer("naive")
def naive(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    matmul_naive((n // 32, m // 8), (32, 8), (a, b, c, np.int32(n), np.int32(k)))
