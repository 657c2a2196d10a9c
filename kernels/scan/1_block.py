"""Each block scans its tile in shared memory; the tiles' totals are scanned and added back."""

import numpy as np
from numba import cuda, int32

from kernellab import Lab, ceil_div

lab = Lab("08_scan")

# %%
TILE = 1024


@cuda.jit
def scan_tiles(x, y, totals):
    sums = cuda.shared.array(TILE, int32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    sums[t] = x[i] if i < x.size else 0
    cuda.syncthreads()  # every slot is filled before the first round

    distance = 1
    while distance < TILE:
        # <gap> One round: add the slot that is `distance` before yours, if there is one, to your own.
        earlier = sums[t - distance] if t >= distance else 0
        cuda.syncthreads()  # everybody has read before anybody writes
        sums[t] += earlier
        cuda.syncthreads()  # everybody has written before the next round reads
        # </gap>
        distance *= 2

    if i < x.size:
        y[i] = sums[t]
    if t == TILE - 1:
        totals[cuda.blockIdx.x] = sums[t]


@cuda.jit
def add_prefixes(y, prefixes):
    tile = cuda.blockIdx.x
    i = cuda.grid(1)
    # <gap> Add the sum of all the earlier tiles to y[i].
    if tile > 0 and i < y.size:
        y[i] += prefixes[tile - 1]
    # </gap>


def scan_in_three_steps(x, y, tile_kernel, tile_size):
    """`tile_kernel` is step 1. It has a thread for each element of a tile."""
    tiles = ceil_div(x.size, tile_size)
    totals = lab.scratch(tiles, np.int32)
    tile_kernel[tiles, tile_size](x, y, totals)
    if tiles > 1:
        prefixes = lab.scratch(tiles, np.int32)
        scan_in_three_steps(totals, prefixes, tile_kernel, tile_size)
        add_prefixes[tiles, tile_size](y, prefixes)


@lab.answer("block")
def by_blocks(x, y):
    scan_in_three_steps(x, y, scan_tiles, TILE)
