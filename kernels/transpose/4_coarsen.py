"""A block of 32 x 8 threads moves the same tile, four elements for each thread."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("03_transpose")

# %%
TILE = 32
BLOCK_ROWS = 8


@cuda.jit
def transpose_coarse(src, dst):
    tile = cuda.shared.array((TILE, TILE), float32)
    tx = cuda.threadIdx.x
    row0 = cuda.blockIdx.y * TILE  # this block's corner in src
    col0 = cuda.blockIdx.x * TILE
    rows, cols = src.shape

    # <gap> Your lines from the last pass, each half in a loop over this thread's four values of `ty`.
    for step in range(0, TILE, BLOCK_ROWS):
        ty = cuda.threadIdx.y + step
        if row0 + ty < rows and col0 + tx < cols:
            tile[ty, tx ^ ty] = src[row0 + ty, col0 + tx]
    cuda.syncthreads()  # the whole tile is filled before any of it is read
    for step in range(0, TILE, BLOCK_ROWS):
        ty = cuda.threadIdx.y + step
        if col0 + ty < cols and row0 + tx < rows:
            dst[col0 + ty, row0 + tx] = tile[tx, ty ^ tx]
    # </gap>


@lab.answer("coarsen")
def coarse(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_coarse[grid, (TILE, BLOCK_ROWS)](src, dst)
