"""Every thread adds 1 to its key's bin with a global atomic."""

from numba import cuda

from kernellab import Lab, ceil_div

lab = Lab("06_histogram")

# %%
THREADS = 1024


@cuda.jit
def histogram_atomic(x, counts):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(counts, x[i], 1)


@lab.answer("naive")
def naive(x, counts):
    counts.fill(0)
    histogram_atomic[ceil_div(x.size, THREADS), THREADS](x, counts)
