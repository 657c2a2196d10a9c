"""A thread for each element, with threadIdx.x running down a column."""

from numba import cuda

from kernellab import Lab, ceil_div

lab = Lab("02_coalescing")


# %%
@cuda.jit
def add_bias_naive(x, bias, out):
    row, col = cuda.grid(2)
    if row < x.shape[0] and col < x.shape[1]:
        out[row, col] = x[row, col] + bias[col]


@lab.answer("naive")
def naive(x, bias, out):
    rows, cols = x.shape
    block = (32, 8)
    grid = (ceil_div(rows, 32), ceil_div(cols, 8))
    add_bias_naive[grid, block](x, bias, out)
