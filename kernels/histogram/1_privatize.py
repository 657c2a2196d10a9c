"""Each block counts its keys in shared memory, and then merges its bins into the result."""

from numba import cuda, int32

from kernellab import Lab, ceil_div

lab = Lab("06_histogram")

# %%
THREADS = 1024
BINS = 256


@cuda.jit
def histogram_private(x, counts):
    bins = cuda.shared.array(BINS, int32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)

    # <gap> Clear: the first BINS threads each set one bin to 0. Then everybody waits.
    if t < BINS:
        bins[t] = 0
    cuda.syncthreads()  # no key is counted in a bin that is yet to be cleared
    # </gap>

    # <gap> Count this thread's key, if it has one, in `bins`. Then everybody waits.
    if i < x.size:
        cuda.atomic.add(bins, x[i], 1)
    cuda.syncthreads()  # no bin is merged while keys are still being counted
    # </gap>

    # <gap> Merge: the first BINS threads each add one bin to `counts`.
    if t < BINS:
        cuda.atomic.add(counts, t, bins[t])
    # </gap>


@lab.answer("privatize")
def privatized(x, counts):
    counts.fill(0)
    histogram_private[ceil_div(x.size, THREADS), THREADS](x, counts)
