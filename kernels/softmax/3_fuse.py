"""One kernel: a warp sweeps its row three times, and writes only the result."""

import math

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("09_softmax")

# %%
THREADS = 256
WARPS = THREADS // 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_max(value):
    """Called by all 32 lanes together. Every lane gets the largest of their values."""
    # <gap> Your lines from pass 2, unchanged.
    for distance in (16, 8, 4, 2, 1):
        value = max(value, cuda.shfl_xor_sync(ALL_LANES, value, distance))
    # </gap>
    return value


@cuda.jit(device=True)
def warp_sum(value):
    """Called by all 32 lanes together. Every lane gets the sum of their values."""
    # <gap> Your lines from pass 2, unchanged.
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_xor_sync(ALL_LANES, value, distance)
    # </gap>
    return value


@cuda.jit
def softmax_fused(x, y):
    rows, cols = x.shape
    row = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if row >= rows:
        return  # the whole warp leaves together, so no shuffle waits for a missing lane

    # <gap> First sweep: set `largest` to the row's maximum, in every lane.
    largest = float32(-math.inf)
    for col in range(lane, cols, 32):
        largest = max(largest, x[row, col])
    largest = warp_max(largest)
    # </gap>

    # <gap> Second sweep: set `total` to the sum of the exponentials, and store none of them.
    total = float32(0)
    for col in range(lane, cols, 32):
        total += math.exp(x[row, col] - largest)
    total = warp_sum(total)
    # </gap>

    # <gap> Third sweep: write the results.
    for col in range(lane, cols, 32):
        y[row, col] = math.exp(x[row, col] - largest) / total
    # </gap>


@lab.answer("fuse")
def fused(x, y):
    softmax_fused[ceil_div(x.shape[0], WARPS), THREADS](x, y)
