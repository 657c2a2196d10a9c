"""A warp for each row: its lanes read neighbouring nonzeros, and add up with shuffles."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("15_pagerank")

# %%
THREADS = 256
WARPS = THREADS // 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit
def warp_per_row(offsets, columns, values, x, y):
    row = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if row >= y.size:
        return  # the whole warp leaves together

    total = float32(0)
    # <gap> Add up this lane's share of the row: every 32nd nonzero.
    for k in range(offsets[row] + lane, offsets[row + 1], 32):
        total += values[k] * x[columns[k]]
    # </gap>

    # <gap> Add up the lanes' totals, and let one lane store the result.
    for distance in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(ALL_LANES, total, distance)
    if lane == 0:
        y[row] = total
    # </gap>


@lab.answer("warp")
def by_warps(offsets, columns, values, x, y):
    warp_per_row[ceil_div(y.size, WARPS), THREADS](offsets, columns, values, x, y)
