"""A block holds its row in registers, as float4, so the row is read once."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("09_softmax")
HELD = earlier_pass(__file__, "_held.py")["HELD"]

# %%
PER_WARP = 32 * 4 * 4  # elements: each lane holds VECTORS float4
WHOLE_BLOCK = Path(__file__).with_suffix(".cu").read_text()
softmax_in_registers = cp.RawKernel(HELD + WHOLE_BLOCK, "softmax_in_registers")


@lab.answer("vectorize")
def vectorized(x, y):
    rows, cols = x.shape
    threads = 32 * ceil_div(cols, PER_WARP)  # just enough warps to hold a row
    softmax_in_registers((rows,), (threads,), (x, y, np.int32(cols)))
