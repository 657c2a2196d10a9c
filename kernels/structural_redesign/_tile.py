"""Given to every pass: the main loop of lab 12, as a function that multiplies one tile."""

from pathlib import Path

import cupy as cp

# %%
TILE_SOURCE = Path(__file__).with_suffix(".cu").read_text()


# <tile_kernel>
def tile_kernel(source, name, rows=64, weight_bytes=2):
    """A kernel that may call the functions above, and the shared bytes to launch it with."""
    kernel = cp.RawKernel(TILE_SOURCE + source, name, options=(f"-DROWS={rows}",))
    shared_bytes = 3 * 64 * (rows * 2 + 128 * weight_bytes) + 128  # three stages, and room to align them
    kernel.max_dynamic_shared_size_bytes = shared_bytes
    return kernel, shared_bytes


# </tile_kernel>
