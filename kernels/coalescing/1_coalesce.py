"""threadIdx.x runs along a row, so a warp touches consecutive addresses."""

from numba import cuda

from kernellab import Lab, ceil_div

lab = Lab("02_coalescing")


# %%
@cuda.jit
def add_bias_coalesced(x, bias, out):
    # <gap> Set `row` and `col` so that the lanes of a warp lie along a row.
    col, row = cuda.grid(2)
    # </gap>
    if row < x.shape[0] and col < x.shape[1]:
        out[row, col] = x[row, col] + bias[col]


@lab.answer("coalesce")
def coalesced(x, bias, out):
    rows, cols = x.shape
    block = (32, 8)
    # <gap> Set `grid` to match.
    grid = (ceil_div(cols, 32), ceil_div(rows, 8))
    # </gap>
    add_bias_coalesced[grid, block](x, bias, out)
