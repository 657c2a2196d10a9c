"""The inputs are first copied into the layout that the product likes, so its loop has no edges."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("11_pipelining")

# %%
TILE_M, TILE_N, THREADS = 64, 128, 128
SQUARE = 32  # the side of what one block of `pack` fills, and a whole number of steps along k
SOURCE = Path(__file__).with_suffix(".cu").read_text()
pack = cp.RawKernel(SOURCE, "pack")
matmul_packed = cp.RawKernel(SOURCE, "matmul_packed")


def round_up(size, unit):
    return ceil_div(size, unit) * unit


def packed(x, rows, cols, transpose):
    """A copy of x, or of its transpose, filled out with zeros to rows × cols."""
    copy = lab.scratch((rows, cols), np.float32)
    pack((cols // SQUARE, rows // SQUARE), (32, 4), (x, copy, *np.int32(x.shape), np.bool_(transpose)))
    return copy


@lab.answer("pack")
def with_packing(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    depth, a_width, b_width = round_up(k, SQUARE), round_up(m, TILE_M), round_up(n, TILE_N)
    # <gap> Replace `a` and `b` by packed copies with `depth` rows. Spare `b` if it has the right shape already.
    a = packed(a, depth, a_width, transpose=True)
    if b.shape != (depth, b_width):
        b = packed(b, depth, b_width, transpose=False)
    # </gap>
    grid = (b_width // TILE_N, a_width // TILE_M)
    matmul_packed(grid, (THREADS,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))
