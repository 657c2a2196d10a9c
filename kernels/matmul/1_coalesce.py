"""A warp lies along a row of c, so it shares one element of a and reads a row of b."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("10_matmul")


# %%
@cuda.jit
def matmul_coalesced(a, b, c):
    # <gap> Choose this thread's row and col.
    col, row = cuda.grid(2)
    # </gap>
    if row < c.shape[0] and col < c.shape[1]:
        total = float32(0)
        for p in range(a.shape[1]):
            total += a[row, p] * b[p, col]
        c[row, col] = total


@lab.answer("coalesce")
def coalesced(a, b, c):
    m, n = c.shape
    # <gap> The grid that covers c with blocks of 32 x 8 threads.
    grid = (ceil_div(n, 32), ceil_div(m, 8))
    # </gap>
    matmul_coalesced[grid, (32, 8)](a, b, c)
