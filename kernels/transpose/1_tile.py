"""A block turns its tile in shared memory, so that loads and stores both run along rows."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("03_transpose")

# %%
TILE = 32


@cuda.jit(device=True)
def load(src, r, c):
    """Element [r, c] of this block's part of src."""
    row0 = cuda.blockIdx.y * TILE  # this block's corner in src
    col0 = cuda.blockIdx.x * TILE
    rows, cols = src.shape
    # <gap> Return that element, if it exists.
    if row0 + r < rows and col0 + c < cols:
        return src[row0 + r, col0 + c]
    # </gap>
    return float32(0)


@cuda.jit(device=True)
def store(dst, r, c, value):
    """Sets element [r, c] of this block's part of dst."""
    row0 = cuda.blockIdx.y * TILE  # the corner in src, as above
    col0 = cuda.blockIdx.x * TILE
    cols, rows = dst.shape
    # <gap> Set that element to `value`, if it exists.
    if col0 + r < cols and row0 + c < rows:
        dst[col0 + r, row0 + c] = value
    # </gap>


@cuda.jit(device=True)
def turn(tile, src, dst):
    """Called by the whole block together. Moves its part of src to dst, through the tile."""
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y

    # <gap> Step 1: `load` this thread's element, and put it at the same place in the tile.
    tile[ty, tx] = load(src, ty, tx)
    # </gap>

    # <gap> Wait: this thread is about to read what another one wrote.
    cuda.syncthreads()
    # </gap>

    # <gap> Step 2: `store` one element of the tile, with tx running along a row of dst.
    store(dst, ty, tx, tile[tx, ty])
    # </gap>


@cuda.jit
def transpose_tiled(src, dst):
    tile = cuda.shared.array((TILE, TILE), float32)
    turn(tile, src, dst)


@lab.answer("tile")
def tiled(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_tiled[grid, (TILE, TILE)](src, dst)
