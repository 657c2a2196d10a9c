"""Each thread keeps 8 x 8 sums in registers, and uses every value that it reads eight times."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("10_matmul")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_registers = cp.RawKernel(SOURCE, "matmul_registers")


@lab.answer("registers")
def in_registers(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    grid = (ceil_div(n, 128), ceil_div(m, 128))
    matmul_registers(grid, (256,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))
