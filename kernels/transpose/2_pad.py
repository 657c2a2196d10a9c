"""One spare word in each row of the tile spreads a column over all the banks."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("03_transpose")

# %%
TILE = 32
# <gap> Set PITCH, the length of a row of the tile in shared memory.
PITCH = TILE + 1
# </gap>


@cuda.jit
def transpose_padded(src, dst):
    tile = cuda.shared.array((TILE, PITCH), float32)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row0 = cuda.blockIdx.y * TILE  # this block's corner in src
    col0 = cuda.blockIdx.x * TILE
    rows, cols = src.shape

    # <gap> Your lines from the last pass, unchanged.
    if row0 + ty < rows and col0 + tx < cols:
        tile[ty, tx] = src[row0 + ty, col0 + tx]
    cuda.syncthreads()  # the next line reads what other threads wrote
    if col0 + ty < cols and row0 + tx < rows:
        dst[col0 + ty, row0 + tx] = tile[tx, ty]
    # </gap>


@lab.answer("pad")
def padded(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_padded[grid, (TILE, TILE)](src, dst)
