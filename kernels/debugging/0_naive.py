"""One thread adds up each row. It is right and safe, and the profiler shows why it is slow."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("05_debugging")


# %%
@cuda.jit
def sum_rows(x, sums):
    row = cuda.grid(1)
    if row < x.shape[0]:
        total = float32(0)
        for col in range(x.shape[1]):
            total += x[row, col]
        sums[row] = total


@lab.answer("naive")
def naive(x, sums):
    sum_rows[ceil_div(x.shape[0], 256), 256](x, sums)
