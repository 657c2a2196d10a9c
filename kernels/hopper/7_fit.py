"""The host chooses the tile's width, and whether to split k, so that the work fills the card."""

import math
from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("13_hopper")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
WIDTHS = (256, 192, 128, 64)
EPILOGUE_STEPS = 4  # a tile's start and its epilogue take about as long as this many steps
SPLIT_COST = 2000  # of zeroing c, and of adding to it


def build(width, split):
    """The kernel for one width of tile, and the shared memory that it needs."""
    stage_kb = (128 + width) * 64 * 2 // 1024
    stages = 192 // stage_kb
    options = (f"-DTILE_N={width}", f"-DSTAGES={stages}", f"-DSPLIT={int(split)}")
    kernel = cp.RawKernel(SOURCE, "matmul_fitted", options=options)
    shared_bytes = (stages * stage_kb + 32 + 1) * 1024  # sizeof(Shared)
    kernel.max_dynamic_shared_size_bytes = shared_bytes
    return kernel, shared_bytes


def choose(m, n, k, sms):
    """The width of a tile, and the number of slices of k, that should take the least time."""
    steps, costs = k // 64, {}
    for width in (width for width in WIDTHS if n % width == 0):
        tiles = m // 128 * (n // width)
        most_slices = max(1, min(sms // tiles, steps))  # that fit in one wave
        for slices in (1, most_slices):
            # <gap> Set `cost` by the model in the text.
            waves = math.ceil(tiles * slices / sms)
            cost = waves * (steps / slices + EPILOGUE_STEPS) * (64 + width)
            # </gap>
            costs[width, slices] = cost + (SPLIT_COST if slices > 1 else 0)
    return min(costs, key=costs.get)


@lab.answer("fit")
def fitted(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    a_map = lab.tensor_map(a, (128, 64), swizzle=128)
    b_map = lab.tensor_map(b, (64, 64), swizzle=128)
    c_map = lab.tensor_map(c, (16, 32), swizzle=128)
    clusters = lab.device.sm_count // 2
    width, slices = choose(m, n, k, 2 * clusters)
    kernel, shared_bytes = build(width, split=slices > 1)
    if slices > 1:
        c.fill(0)
    pairs = m // 256 * (n // width)
    trips = math.ceil(pairs / clusters)
    blocks = 2 * math.ceil(pairs / trips)
    arguments = (a_map, b_map, c_map, np.int32(m), np.int32(n), np.int32(k))
    kernel((blocks, slices), (288,), arguments, shared_mem=shared_bytes)
