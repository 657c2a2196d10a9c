"""The maximum and the sum are found in one sweep: the sum is rescaled when the maximum grows."""

import math

import numpy as np
from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("09_softmax")

# %%
THREADS = 256
WARPS = THREADS // 32
ALL_LANES = 0xFFFFFFFF
LOWEST = np.finfo(np.float32).min  # the most negative finite float32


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
def softmax_online(x, y):
    rows, cols = x.shape
    row = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if row >= rows:
        return

    # <gap> One sweep: keep this lane's maximum so far, and its sum of exponentials relative to that.
    my_largest = LOWEST  # from -inf, a first entry of -inf would give exp(-inf + inf), a NaN
    my_total = float32(0)
    for col in range(lane, cols, 32):
        value = x[row, col]
        new_largest = max(my_largest, value)
        my_total = my_total * math.exp(my_largest - new_largest) + math.exp(value - new_largest)
        my_largest = new_largest
    # </gap>

    # <gap> Merge the lanes: set `largest` and `total` for the whole row.
    largest = warp_max(my_largest)
    total = warp_sum(my_total * math.exp(my_largest - largest))
    # </gap>

    # <gap> Your last sweep from the last pass, unchanged.
    for col in range(lane, cols, 32):
        y[row, col] = math.exp(x[row, col] - largest) / total
    # </gap>


@lab.answer("online")
def online(x, y):
    softmax_online[ceil_div(x.shape[0], WARPS), THREADS](x, y)
