"""A block turns its tile in shared memory, so that loads and stores both run along rows."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("03_transpose")

# %%
TILE = 32


@cuda.jit
def transpose_tiled(src, dst):
    tile = cuda.shared.array((TILE, TILE), float32)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row0 = cuda.blockIdx.y * TILE  # this block's corner in src
    col0 = cuda.blockIdx.x * TILE
    rows, cols = src.shape

    # <gap> Copy this thread's element of src, if it exists, to the same place in the tile.
    if row0 + ty < rows and col0 + tx < cols:
        tile[ty, tx] = src[row0 + ty, col0 + tx]
    # </gap>

    # <gap> Wait: this thread is about to read what another one wrote.
    cuda.syncthreads()
    # </gap>

    # <gap> Write one element of dst, if it exists, with tx running along a row of dst.
    if col0 + ty < cols and row0 + tx < rows:
        dst[col0 + ty, row0 + tx] = tile[tx, ty]
    # </gap>


@lab.answer("tile")
def tiled(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_tiled[grid, (TILE, TILE)](src, dst)
