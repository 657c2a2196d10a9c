"""A block loads its pixels and a rim of one more into shared memory, and reads the neighbours there."""

import numpy as np
from numba import cuda, float32

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("07_stencil")
apply_threshold = earlier_pass(__file__, "0_naive.py")["apply_threshold"]

# %%
TILE = 32
SPAN = TILE + 2  # with the halo
BLOCK_ROWS = 8


@cuda.jit(device=True)
def clamp(index, size):
    """The nearest index that exists."""
    return min(max(index, 0), size - 1)


@cuda.jit(device=True)
def sobel_in_tile(tile, r, c):
    """The strength at tile[r, c]."""
    two = float32(2)
    gx = (tile[r - 1, c + 1] - tile[r - 1, c - 1]) + two * (tile[r, c + 1] - tile[r, c - 1])
    gx += tile[r + 1, c + 1] - tile[r + 1, c - 1]
    gy = (tile[r + 1, c - 1] - tile[r - 1, c - 1]) + two * (tile[r + 1, c] - tile[r - 1, c])
    gy += tile[r + 1, c + 1] - tile[r - 1, c + 1]
    return gx * gx + gy * gy


@cuda.jit(device=True)
def fill_tile(tile, image):
    """Called by the whole block together. Afterwards tile[1, 1] is image[row0, col0]."""
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row0 = cuda.blockIdx.y * TILE  # the corner of this block's outputs
    col0 = cuda.blockIdx.x * TILE
    rows, cols = image.shape
    # <gap> Fill all SPAN × SPAN places of the tile, with the block's 256 threads. Then everybody waits.
    for place in range(ty * TILE + tx, SPAN * SPAN, TILE * BLOCK_ROWS):
        r, c = place // SPAN, place % SPAN
        tile[r, c] = image[clamp(row0 + r - 1, rows), clamp(col0 + c - 1, cols)]
    cuda.syncthreads()  # a pixel's neighbours were loaded by other threads
    # </gap>


@cuda.jit(device=True)
def my_pixel(step):
    """The row and column in the image of the pixel that is `step` rows below this thread's first."""
    return cuda.blockIdx.y * TILE + (cuda.threadIdx.y + step), cuda.blockIdx.x * TILE + cuda.threadIdx.x


@cuda.jit(device=True)
def my_strength(tile, step):
    """The strength of that pixel."""
    # <gap> Find the pixel in the tile, and return its strength.
    return sobel_in_tile(tile, cuda.threadIdx.y + step + 1, cuda.threadIdx.x + 1)
    # </gap>


@cuda.jit
def sobel_tiled(image, strength):
    tile = cuda.shared.array((SPAN, SPAN), float32)
    fill_tile(tile, image)
    for step in range(0, TILE, BLOCK_ROWS):
        row, col = my_pixel(step)
        if row < image.shape[0] and col < image.shape[1]:
            strength[row, col] = my_strength(tile, step)


def by_tiles(image):
    """The grid and the block."""
    rows, cols = image.shape
    return (ceil_div(cols, TILE), ceil_div(rows, TILE)), (TILE, BLOCK_ROWS)


@lab.answer("tile")
def tiled(image, threshold, edges):
    rows, cols = image.shape
    strength = lab.scratch((rows, cols), np.float32)
    sobel_tiled[by_tiles(image)](image, strength)
    apply_threshold[(ceil_div(cols, 32), ceil_div(rows, 8)), (32, 8)](strength, threshold, edges)
