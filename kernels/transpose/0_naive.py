"""Each thread moves one element straight from src to dst."""

from numba import cuda

from kernellab import Lab, ceil_div

lab = Lab("03_transpose")

# %%
TILE = 32


@cuda.jit
def transpose_naive(src, dst):
    col, row = cuda.grid(2)
    if row < src.shape[0] and col < src.shape[1]:
        dst[col, row] = src[row, col]


@lab.answer("naive")
def naive(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_naive[grid, (TILE, TILE)](src, dst)
