"""Keep a Python float from dragging the arithmetic up to float64."""

import numpy as np
from numba import cuda

from kernellab import Lab

lab = Lab("01_saxpy")

# %%
THREADS = 256
BLOCKS_PER_SM = 8


@cuda.jit
def saxpy_single(a, x, y):
    # <gap> Your loop from the last pass, unchanged.
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] = a * x[i] + y[i]
    # </gap>


@lab.answer("float32")
def single(a, x, y):
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    # <gap> Launch the kernel, with `a` as a 32-bit float.
    saxpy_single[blocks, THREADS](np.float32(a), x, y)
    # </gap>
