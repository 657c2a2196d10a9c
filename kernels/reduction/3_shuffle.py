"""Warps add in registers; only their sums pass through shared memory."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("04_reduction")

# %%
THREADS = 1024
WARPS = THREADS // 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_sum(value):
    """Called by all 32 lanes together. Lane 0 gets the sum of their values."""
    # <gap> Five rounds of shuffle and add.
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_down_sync(ALL_LANES, value, distance)
    # </gap>
    return value


@cuda.jit
def sum_shuffles(x, total):
    warp_sums = cuda.shared.array(WARPS, float32)
    lane = cuda.threadIdx.x % 32
    warp = cuda.threadIdx.x // 32
    i = cuda.grid(1)
    value = warp_sum(x[i] if i < x.size else float32(0))

    # <gap> Lane 0 of each warp leaves its sum in warp_sums. Then everybody waits.
    if lane == 0:
        warp_sums[warp] = value
    cuda.syncthreads()  # warp 0 is about to read every warp's sum
    # </gap>

    # <gap> Warp 0 adds up warp_sums, and its lane 0 adds the result to the total.
    if warp == 0:
        value = warp_sum(warp_sums[lane])
        if lane == 0:
            cuda.atomic.add(total, 0, value)
    # </gap>


@lab.answer("shuffle")
def shuffled(x, total):
    total.fill(0)
    sum_shuffles[ceil_div(x.size, THREADS), THREADS](x, total)
