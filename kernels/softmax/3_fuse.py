"""One kernel: a warp sweeps its row three times, and writes only the result."""

import math
from operator import itemgetter

from numba import cuda, float32

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("09_softmax")
row_max, warp_sum = itemgetter("row_max", "warp_sum")(earlier_pass(__file__, "2_warp.py"))

# %%
THREADS = 256
WARPS = THREADS // 32


@cuda.jit(device=True)
def write_row(x, y, row, lane, largest, total):
    """The last sweep, once the row's maximum and its sum of exponentials are known."""
    # <gap> Write this lane's share of the results.
    for col in range(lane, x.shape[1], 32):
        y[row, col] = math.exp(x[row, col] - largest) / total
    # </gap>


@cuda.jit
def softmax_fused(x, y):
    rows, cols = x.shape
    row = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if row >= rows:
        return  # the whole warp leaves together, so no shuffle waits for a missing lane

    largest = row_max(x, row, lane)  # the first sweep

    # <gap> Second sweep: set `total` to the sum of the exponentials, and store none of them.
    total = float32(0)
    for col in range(lane, cols, 32):
        total += math.exp(x[row, col] - largest)
    total = warp_sum(total)
    # </gap>

    write_row(x, y, row, lane, largest, total)


@lab.answer("fuse")
def fused(x, y):
    softmax_fused[ceil_div(x.shape[0], WARPS), THREADS](x, y)
