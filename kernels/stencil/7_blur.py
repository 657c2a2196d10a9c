"""The blank page, second half: a box blur through a tile with a halo of two."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("07_stencil")

# %%
# <gap> Your kernel, and any device functions.
RADIUS = 2
WINDOW = 2 * RADIUS + 1
TILE = 32
SPAN = TILE + 2 * RADIUS
BLOCK_ROWS = 8


@cuda.jit(device=True)
def inside(index, size):
    """How many of the positions within RADIUS of `index` exist."""
    return min(index, RADIUS) + 1 + min(size - 1 - index, RADIUS)


@cuda.jit
def blur_tiled(image, blurred):
    tile = cuda.shared.array((SPAN, SPAN), float32)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row0 = cuda.blockIdx.y * TILE
    col0 = cuda.blockIdx.x * TILE
    rows, cols = image.shape

    for place in range(ty * TILE + tx, SPAN * SPAN, TILE * BLOCK_ROWS):
        r, c = place // SPAN, place % SPAN
        row, col = row0 + r - RADIUS, col0 + c - RADIUS
        exists = 0 <= row < rows and 0 <= col < cols
        tile[r, c] = image[row, col] if exists else float32(0)  # a zero changes no sum
    cuda.syncthreads()  # a pixel's neighbours were loaded by other threads

    for r in range(ty, TILE, BLOCK_ROWS):
        row, col = row0 + r, col0 + tx
        if row < rows and col < cols:
            total = float32(0)
            for down in range(WINDOW):
                for across in range(WINDOW):
                    total += tile[r + down, tx + across]
            blurred[row, col] = total / float32(inside(row, rows) * inside(col, cols))


# </gap>


@lab.answer("blur")
def blur(image, blurred):
    # <gap> Your launch.
    rows, cols = image.shape
    blur_tiled[(ceil_div(cols, TILE), ceil_div(rows, TILE)), (TILE, BLOCK_ROWS)](image, blurred)
    # </gap>
