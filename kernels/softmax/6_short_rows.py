"""A row gets only as many threads as it can keep busy, so short rows share a warp."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("09_softmax")
HELD = earlier_pass(__file__, "_held.py")["HELD"]

# %%
PER_THREAD = 4 * 4  # elements: VECTORS float4
SHARED_BLOCK = 128  # threads in a block that has several rows
ANY_LENGTH = Path(__file__).with_suffix(".cu").read_text()
softmax_any_length = cp.RawKernel(HELD + ANY_LENGTH, "softmax_any_length")


def block_for(cols):
    """The threads for each row, and the rows in a block."""
    needed = ceil_div(cols, PER_THREAD)
    # <gap> If 2, 4, 8, 16 or 32 lanes will do, take the fewest, and as many rows as fill SHARED_BLOCK.
    for lanes in (2, 4, 8, 16, 32):
        if lanes >= needed:
            return lanes, SHARED_BLOCK // lanes
    # </gap>
    return 32 * ceil_div(needed, 32), 1


@lab.answer("short_rows")
def by_length(x, y):
    rows, cols = x.shape
    block = block_for(cols)
    softmax_any_length((ceil_div(rows, block[1]),), block, (x, y, np.int32(rows), np.int32(cols)))
