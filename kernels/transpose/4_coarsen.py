"""A block of 32 x 8 threads moves the same tile, four elements for each thread."""

from operator import itemgetter

from numba import cuda, float32

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("03_transpose")
TILE, load, store = itemgetter("TILE", "load", "store")(earlier_pass(__file__, "1_tile.py"))

# %%
BLOCK_ROWS = 8


@cuda.jit
def transpose_coarse(src, dst):
    tile = cuda.shared.array((TILE, TILE), float32)
    tx = cuda.threadIdx.x

    # <gap> Fill the swizzled tile and then empty it, with four values of `ty` for each thread.
    for step in range(0, TILE, BLOCK_ROWS):
        ty = cuda.threadIdx.y + step
        tile[ty, tx ^ ty] = load(src, ty, tx)
    cuda.syncthreads()  # the whole tile is filled before any of it is read
    for step in range(0, TILE, BLOCK_ROWS):
        ty = cuda.threadIdx.y + step
        store(dst, ty, tx, tile[tx, ty ^ tx])
    # </gap>


@lab.answer("coarsen")
def coarse(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_coarse[grid, (TILE, BLOCK_ROWS)](src, dst)
