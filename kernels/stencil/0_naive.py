"""One kernel writes every pixel's strength, and a second compares it with the threshold."""

import numpy as np
from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("07_stencil")


# %%
@cuda.jit
def sobel_naive(image, strength):
    col, row = cuda.grid(2)
    rows, cols = image.shape
    if row < rows and col < cols:
        up, down = max(row - 1, 0), min(row + 1, rows - 1)
        left, right = max(col - 1, 0), min(col + 1, cols - 1)
        two = float32(2)
        gx = (image[up, right] - image[up, left]) + two * (image[row, right] - image[row, left])
        gx += image[down, right] - image[down, left]
        gy = (image[down, left] - image[up, left]) + two * (image[down, col] - image[up, col])
        gy += image[down, right] - image[up, right]
        strength[row, col] = gx * gx + gy * gy


@cuda.jit
def apply_threshold(strength, threshold, edges):
    col, row = cuda.grid(2)
    if row < edges.shape[0] and col < edges.shape[1]:
        edges[row, col] = strength[row, col] > threshold


@lab.answer("naive")
def naive(image, threshold, edges):
    rows, cols = image.shape
    strength = lab.scratch((rows, cols), np.float32)
    grid = (ceil_div(cols, 32), ceil_div(rows, 8))
    sobel_naive[grid, (32, 8)](image, strength)
    apply_threshold[grid, (32, 8)](strength, threshold, edges)
