"""The maximum and the sum are found in one sweep: the sum is rescaled when the maximum grows."""

import math
from operator import itemgetter

import numpy as np
from numba import cuda, float32

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("09_softmax")
warp_max, warp_sum = itemgetter("warp_max", "warp_sum")(earlier_pass(__file__, "2_warp.py"))
write_row = earlier_pass(__file__, "3_fuse.py")["write_row"]

# %%
THREADS = 256
WARPS = THREADS // 32
LOWEST = np.finfo(np.float32).min  # the most negative finite float32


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

    write_row(x, y, row, lane, largest, total)


@lab.answer("online")
def online(x, y):
    softmax_online[ceil_div(x.shape[0], WARPS), THREADS](x, y)
