"""Only the blocks that the card can hold are launched, and each counts many keys before it merges."""

from numba import cuda, int32

from kernellab import Lab

lab = Lab("06_histogram")

# %%
THREADS = 1024
BINS = 256
BLOCKS_PER_SM = 2


@cuda.jit
def histogram_coarse(x, counts):
    bins = cuda.shared.array(BINS, int32)
    t = cuda.threadIdx.x

    # <gap> Your three steps from the last pass, with a grid-stride loop in the middle one.
    if t < BINS:
        bins[t] = 0
    cuda.syncthreads()  # no key is counted in a bin that is yet to be cleared
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        cuda.atomic.add(bins, x[i], 1)
    cuda.syncthreads()  # no bin is merged while keys are still being counted
    if t < BINS:
        cuda.atomic.add(counts, t, bins[t])
    # </gap>


@lab.answer("coarsen")
def coarse(x, counts):
    counts.fill(0)
    # <gap> Set `blocks`: as many as the card can hold at once.
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    # </gap>
    histogram_coarse[blocks, THREADS](x, counts)
