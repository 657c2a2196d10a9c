"""A warp reduces each row, so its loads are coalesced."""

import math

import numpy as np
from numba import cuda, float32

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("09_softmax")
exponentiate_shifted = earlier_pass(__file__, "1_stable.py")["exponentiate_shifted"]
divide = earlier_pass(__file__, "0_naive.py")["divide"]

# %%
THREADS = 256
WARPS = THREADS // 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_max(value):
    """Called by all 32 lanes together. Every lane gets the largest of their values."""
    # <gap> Five rounds of the butterfly.
    for distance in (16, 8, 4, 2, 1):
        value = max(value, cuda.shfl_xor_sync(ALL_LANES, value, distance))
    # </gap>
    return value


@cuda.jit(device=True)
def warp_sum(value):
    """Called by all 32 lanes together. Every lane gets the sum of their values."""
    # <gap> The same, with an addition.
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_xor_sync(ALL_LANES, value, distance)
    # </gap>
    return value


@cuda.jit(device=True)
def row_max(x, row, lane):
    """Called by all 32 lanes together. Every lane gets the largest value in the row."""
    # <gap> Each lane finds the largest of its share of the row. Return the largest of those.
    largest = float32(-math.inf)
    for col in range(lane, x.shape[1], 32):
        largest = max(largest, x[row, col])
    return warp_max(largest)
    # </gap>


@cuda.jit
def max_rows_by_warps(x, maxima):
    row = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if row < x.shape[0]:
        largest = row_max(x, row, lane)
        if lane == 0:
            maxima[row] = largest


@cuda.jit
def sum_rows_by_warps(y, sums):
    row = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if row < y.shape[0]:
        # <gap> The warp adds up its row, and one lane stores the sum.
        total = float32(0)
        for col in range(lane, y.shape[1], 32):
            total += y[row, col]
        total = warp_sum(total)
        if lane == 0:
            sums[row] = total
        # </gap>


@lab.answer("warp")
def by_warps(x, y):
    rows = x.shape[0]
    maxima = lab.scratch(rows, np.float32)
    sums = lab.scratch(rows, np.float32)
    max_rows_by_warps[ceil_div(rows, WARPS), THREADS](x, maxima)
    exponentiate_shifted[rows, THREADS](x, maxima, y)
    sum_rows_by_warps[ceil_div(rows, WARPS), THREADS](y, sums)
    divide[rows, THREADS](y, sums)
