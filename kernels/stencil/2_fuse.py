"""The tiled kernel compares each strength at once, so no strength is ever stored."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("07_stencil")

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


@cuda.jit
def edges_fused(image, threshold, edges):
    tile = cuda.shared.array((SPAN, SPAN), float32)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row0 = cuda.blockIdx.y * TILE  # the corner of this block's outputs
    col0 = cuda.blockIdx.x * TILE
    rows, cols = image.shape

    # <gap> Fill the tile and wait, as in the last pass.
    for place in range(ty * TILE + tx, SPAN * SPAN, TILE * BLOCK_ROWS):
        r, c = place // SPAN, place % SPAN
        tile[r, c] = image[clamp(row0 + r - 1, rows), clamp(col0 + c - 1, cols)]
    cuda.syncthreads()  # a pixel's neighbours were loaded by other threads
    # </gap>

    for step in range(0, TILE, BLOCK_ROWS):
        r = ty + step
        # <gap> Store whether the pixel [row0 + r, col0 + tx], if it exists, is an edge.
        if row0 + r < rows and col0 + tx < cols:
            edges[row0 + r, col0 + tx] = sobel_in_tile(tile, r + 1, tx + 1) > threshold
        # </gap>


@lab.answer("fuse")
def fused(image, threshold, edges):
    rows, cols = image.shape
    # <gap> One launch, and no scratch array.
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    edges_fused[grid, (TILE, BLOCK_ROWS)](image, threshold, edges)
    # </gap>
