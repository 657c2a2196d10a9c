"""One kernel: a row's thread gathers each product and adds it at once."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("15_pagerank")

# %%
THREADS = 256


@cuda.jit
def thread_per_row(offsets, columns, values, x, y):
    row = cuda.grid(1)
    if row < y.size:
        # <gap> Work out y[row], with no array of products.
        total = float32(0)
        for k in range(offsets[row], offsets[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total
        # </gap>


@lab.answer("fuse")
def fused(offsets, columns, values, x, y):
    thread_per_row[ceil_div(y.size, THREADS), THREADS](offsets, columns, values, x, y)
