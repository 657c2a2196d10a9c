"""Element (r, c) of the tile is kept at column c ^ r: no conflicts, and no padding."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("03_transpose")

# %%
TILE = 32


@cuda.jit
def transpose_swizzled(src, dst):
    tile = cuda.shared.array((TILE, TILE), float32)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row0 = cuda.blockIdx.y * TILE  # this block's corner in src
    col0 = cuda.blockIdx.x * TILE
    rows, cols = src.shape

    # <gap> Your lines from the last pass, with both uses of the tile swizzled.
    if row0 + ty < rows and col0 + tx < cols:
        tile[ty, tx ^ ty] = src[row0 + ty, col0 + tx]
    cuda.syncthreads()  # the next line reads what other threads wrote
    if col0 + ty < cols and row0 + tx < rows:
        dst[col0 + ty, row0 + tx] = tile[tx, ty ^ tx]
    # </gap>


@lab.answer("swizzle")
def swizzled(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_swizzled[grid, (TILE, TILE)](src, dst)
