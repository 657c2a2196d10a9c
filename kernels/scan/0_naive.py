"""Each launch adds to every element the one a distance before it, and the distance doubles."""

import numpy as np
from numba import cuda

from kernellab import Lab, ceil_div

lab = Lab("08_scan")

# %%
THREADS = 256


@cuda.jit
def add_earlier(src, dst, distance):
    i = cuda.grid(1)
    if i < src.size:
        dst[i] = src[i] + src[i - distance] if i >= distance else src[i]


@lab.answer("naive")
def naive(x, y):
    rounds = max(1, (x.size - 1).bit_length())  # log2(n), rounded up
    spare = lab.scratch(x.size, np.int32)
    src = x
    for k in range(rounds):
        dst = y if (rounds - k) % 2 == 1 else spare  # by turns, so that the last round writes y
        add_earlier[ceil_div(x.size, THREADS), THREADS](src, dst, 2**k)
        src = dst
