"""Only the blocks that the card can hold are launched, and each counts many keys before it merges."""

from operator import itemgetter

from numba import cuda, int32

from kernellab import Lab, earlier_pass

lab = Lab("06_histogram")
BINS, clear, merge = itemgetter("BINS", "clear", "merge")(earlier_pass(__file__, "1_privatize.py"))

# %%
THREADS = 1024
BLOCKS_PER_SM = 2


@cuda.jit
def histogram_coarse(x, counts):
    bins = cuda.shared.array(BINS, int32)
    # <gap> Count all the keys that fall to this thread, with your `clear` and `merge`.
    clear(bins)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        cuda.atomic.add(bins, x[i], 1)
    merge(bins, counts)
    # </gap>


@lab.answer("coarsen")
def coarse(x, counts):
    counts.fill(0)
    # <gap> Set `blocks`: as many as the card can hold at once.
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    # </gap>
    histogram_coarse[blocks, THREADS](x, counts)
