"""Each thread works out one element of c, as the reference does."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("10_matmul")


# %%
@cuda.jit
def matmul_naive(a, b, c):
    row, col = cuda.grid(2)
    if row < c.shape[0] and col < c.shape[1]:
        total = float32(0)
        for p in range(a.shape[1]):
            total += a[row, p] * b[p, col]
        c[row, col] = total


@lab.answer("naive")
def naive(a, b, c):
    m, n = c.shape
    matmul_naive[(ceil_div(m, 32), ceil_div(n, 8)), (32, 8)](a, b, c)
