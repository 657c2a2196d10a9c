"""A warp's lanes are laid out so that neighbours share their reads of both tiles."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("11_pipelining")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_warp_tiles = cp.RawKernel(SOURCE, "matmul_warp_tiles")


@lab.answer("warp_tile")
def warp_tiled(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    grid = (ceil_div(n, 128), ceil_div(m, 128))
    matmul_warp_tiles(grid, (256,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))
