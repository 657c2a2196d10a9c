"""Element (r, c) of the tile is kept at column c ^ r: no conflicts, and no padding."""

from operator import itemgetter

from numba import cuda, float32

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("03_transpose")
TILE, load, store = itemgetter("TILE", "load", "store")(earlier_pass(__file__, "1_tile.py"))


# %%
@cuda.jit
def transpose_swizzled(src, dst):
    tile = cuda.shared.array((TILE, TILE), float32)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y

    # <gap> Move the block's part of src through a swizzled tile, with your `load` and `store`.
    tile[ty, tx ^ ty] = load(src, ty, tx)
    cuda.syncthreads()  # the next line reads what other threads wrote
    store(dst, ty, tx, tile[tx, ty ^ tx])
    # </gap>


@lab.answer("swizzle")
def swizzled(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_swizzled[grid, (TILE, TILE)](src, dst)
