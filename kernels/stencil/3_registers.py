"""Each thread walks down a column, and keeps what it needs of the last two rows in registers."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("07_stencil")

# %%
THREADS = 128
STRIP = 16  # rows for each thread


@cuda.jit(device=True)
def read_row(image, row, col):
    """The slope and the level of the three pixels around image[row, col]. `row` may lie outside."""
    rows, cols = image.shape
    row = min(max(row, 0), rows - 1)
    left = image[row, max(col - 1, 0)]
    right = image[row, min(col + 1, cols - 1)]
    return right - left, left + float32(2) * image[row, col] + right


@cuda.jit
def edges_sliding(image, threshold, edges):
    col = cuda.blockIdx.x * THREADS + cuda.threadIdx.x
    row0 = cuda.blockIdx.y * STRIP
    rows, cols = image.shape
    if col >= cols:
        return  # there is no barrier, so a thread may leave

    slope_up, level_up = read_row(image, row0 - 1, col)
    slope, level = read_row(image, row0, col)
    for step in range(STRIP):
        row = row0 + step
        # <gap> Read the row below. Work out gx and gy, and store edges[row, col] if it exists.
        slope_down, level_down = read_row(image, row + 1, col)
        gx = slope_up + float32(2) * slope + slope_down
        gy = level_down - level_up
        if row < rows:
            edges[row, col] = gx * gx + gy * gy > threshold
        # </gap>

        # <gap> Slide down: this row becomes the one above, and the one below becomes this one.
        slope_up, level_up = slope, level
        slope, level = slope_down, level_down
        # </gap>


@lab.answer("registers")
def sliding(image, threshold, edges):
    rows, cols = image.shape
    edges_sliding[(ceil_div(cols, THREADS), ceil_div(rows, STRIP)), THREADS](image, threshold, edges)
