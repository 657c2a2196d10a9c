"""The same two levels, said with cooperative groups."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("04_reduction")

# %%
THREADS = 1024
SOURCE = Path(__file__).with_suffix(".cu").read_text()
sum_groups = cp.RawKernel(SOURCE, "sum_groups")


@lab.answer("groups")
def grouped(x, total):
    total.fill(0)
    sum_groups((ceil_div(x.size, THREADS),), (THREADS,), (x, total, np.int32(x.size)))
