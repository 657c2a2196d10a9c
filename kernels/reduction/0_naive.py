"""Every thread adds its element to the total with an atomic."""

from numba import cuda

from kernellab import Lab, ceil_div

lab = Lab("04_reduction")

# %%
THREADS = 1024


@cuda.jit
def sum_atomic(x, total):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(total, 0, x[i])


@lab.answer("naive")
def naive(x, total):
    total.fill(0)
    sum_atomic[ceil_div(x.size, THREADS), THREADS](x, total)
