"""Given to every pass: the tiles, and how a kernel is built and launched."""

from pathlib import Path

import cupy as cp
import numpy as np

# %%
TILES = Path(__file__).with_suffix(".cu").read_text()


def launch(source, name, grid, threads, shared_bytes, arrays, sizes, width=256, stages=4):
    """Build the kernel `name` from TILES and `source`. Its arguments are the arrays or maps, then the sizes."""
    kernel = cp.RawKernel(TILES + source, name, options=(f"-DTILE_N={width}", f"-DSTAGES={stages}"))
    kernel.max_dynamic_shared_size_bytes = shared_bytes
    kernel(grid, (threads,), (*arrays, *map(np.int32, sizes)), shared_mem=shared_bytes)
