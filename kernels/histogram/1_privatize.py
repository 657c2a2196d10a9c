"""Each block counts its keys in shared memory, and then merges its bins into the result."""

from numba import cuda, int32

from kernellab import Lab, ceil_div

lab = Lab("06_histogram")

# %%
THREADS = 1024
BINS = 256


@cuda.jit(device=True)
def clear(bins):
    """Called by the whole block together, before it counts."""
    t = cuda.threadIdx.x
    # <gap> The first BINS threads each set one bin to 0. Then everybody waits.
    if t < BINS:
        bins[t] = 0
    cuda.syncthreads()  # no key is counted in a bin that is yet to be cleared
    # </gap>


@cuda.jit(device=True)
def merge(bins, counts):
    """Called by the whole block together, after it has counted."""
    t = cuda.threadIdx.x
    # <gap> Everybody waits. Then the first BINS threads each add one bin to `counts`.
    cuda.syncthreads()  # no bin is merged while keys are still being counted
    if t < BINS:
        cuda.atomic.add(counts, t, bins[t])
    # </gap>


@cuda.jit
def histogram_private(x, counts):
    bins = cuda.shared.array(BINS, int32)
    i = cuda.grid(1)
    clear(bins)
    # <gap> Count this thread's key, if it has one, in `bins`.
    if i < x.size:
        cuda.atomic.add(bins, x[i], 1)
    # </gap>
    merge(bins, counts)


@lab.answer("privatize")
def privatized(x, counts):
    counts.fill(0)
    histogram_private[ceil_div(x.size, THREADS), THREADS](x, counts)
