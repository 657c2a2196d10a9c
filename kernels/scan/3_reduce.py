"""The tiles' totals are found and scanned first, so each result is written once."""

import numpy as np
from numba import cuda, int32

from kernellab import Lab, ceil_div

lab = Lab("08_scan")

# %%
TILE = 1024
WARPS = TILE // 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_scan(value):
    """Called by all 32 lanes together. Each gets the sum of the values up to and including its own."""
    lane = cuda.threadIdx.x % 32
    # <gap> Your lines from the last pass, unchanged.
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
    # <gap> Your lines from the last pass, unchanged.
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
def sum_tiles(x, totals):
    """A block of one warp for each tile."""
    tile = cuda.blockIdx.x
    lane = cuda.threadIdx.x
    value = int32(0)
    # <gap> Each lane adds up every 32nd element of the tile. Then one lane stores the warp's total.
    for i in range(tile * TILE + lane, min((tile + 1) * TILE, x.size), 32):
        value = int32(value + x[i])
    value = warp_scan(value)
    if lane == 31:
        totals[tile] = value
    # </gap>


@cuda.jit
def scan_from_prefixes(x, y, prefixes):
    tile = cuda.blockIdx.x
    i = cuda.grid(1)
    # <gap> Scan the tile, and store each result with the sum of the earlier tiles already added.
    before = prefixes[tile - 1] if tile > 0 else 0
    value = block_scan(x[i] if i < x.size else int32(0))
    if i < x.size:
        y[i] = before + value
    # </gap>


def reduce_then_scan(x, y):
    tiles = ceil_div(x.size, TILE)
    prefixes = lab.scratch(tiles, np.int32)
    if tiles > 1:
        totals = lab.scratch(tiles, np.int32)
        sum_tiles[tiles, 32](x, totals)
        reduce_then_scan(totals, prefixes)
    scan_from_prefixes[tiles, TILE](x, y, prefixes)


@lab.answer("reduce")
def reduced(x, y):
    reduce_then_scan(x, y)
