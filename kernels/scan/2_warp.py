"""Warps scan in registers; only their totals pass through shared memory."""

from numba import cuda, int32

from kernellab import Lab, earlier_pass

lab = Lab("08_scan")
scan_in_three_steps = earlier_pass(__file__, "1_block.py")["scan_in_three_steps"]

# %%
TILE = 1024
WARPS = TILE // 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_scan(value):
    """Called by all 32 lanes together. Each gets the sum of the values up to and including its own."""
    lane = cuda.threadIdx.x % 32
    # <gap> Five rounds of shuffle and add.
    for distance in (1, 2, 4, 8, 16):
        earlier = cuda.shfl_up_sync(ALL_LANES, value, distance)
        if lane >= distance:
            value = int32(value + earlier)
    # </gap>
    return value


@cuda.jit(device=True)
def block_scan(value):
    """The same for a whole block."""
    warp_sums = cuda.shared.array(WARPS, int32)
    lane = cuda.threadIdx.x % 32
    warp = cuda.threadIdx.x // 32
    value = warp_scan(value)
    # <gap> Leave each warp's total in warp_sums, let warp 0 scan them, and add the earlier warps' sum.
    if lane == 31:
        warp_sums[warp] = value
    cuda.syncthreads()  # warp 0 is about to read every warp's total
    if warp == 0:
        warp_sums[lane] = warp_scan(warp_sums[lane])
    cuda.syncthreads()  # every warp is about to read what warp 0 wrote
    if warp > 0:
        value = int32(value + warp_sums[warp - 1])
    # </gap>
    return value


@cuda.jit
def scan_tiles_shuffling(x, y, totals):
    i = cuda.grid(1)
    value = block_scan(x[i] if i < x.size else int32(0))
    if i < x.size:
        y[i] = value
    if cuda.threadIdx.x == TILE - 1:
        totals[cuda.blockIdx.x] = value


@lab.answer("warp")
def by_warps(x, y):
    scan_in_three_steps(x, y, scan_tiles_shuffling, TILE)
