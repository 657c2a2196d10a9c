"""The blank page, second half: layer norm in one kernel, with a warp for each row."""

import math

from numba import cuda, float32

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("09_softmax")
warp_sum = earlier_pass(__file__, "2_warp.py")["warp_sum"]

# %%
# <gap> Your kernel, and any device functions.
THREADS = 256
WARPS = THREADS // 32


@cuda.jit
def normalize_rows(x, gain, bias, y):
    rows, cols = x.shape
    row = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if row >= rows:
        return

    total = float32(0)
    for col in range(lane, cols, 32):
        total += x[row, col]
    mean = warp_sum(total) / float32(cols)

    squares = float32(0)
    for col in range(lane, cols, 32):
        centred = x[row, col] - mean  # subtract before squaring, or a large mean swamps the spread
        squares += centred * centred
    variance = warp_sum(squares) / float32(cols)

    scale = float32(1) / math.sqrt(variance + float32(1e-5))
    for col in range(lane, cols, 32):
        y[row, col] = (x[row, col] - mean) * scale * gain[col] + bias[col]


# </gap>


@lab.answer("layernorm")
def layernorm(x, gain, bias, y):
    # <gap> Your launch.
    normalize_rows[ceil_div(x.shape[0], WARPS), THREADS](x, gain, bias, y)
    # </gap>
