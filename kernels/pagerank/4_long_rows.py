"""The tiles of pass 3. Inside one, a lane sums a short row and its whole warp a long one."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("15_pagerank")

# %%
THREADS, TILE = 256, 1024
SOURCE = Path(__file__).with_suffix(".cu").read_text()
add_product = cp.RawKernel(SOURCE, "add_product")


@lab.answer("long_rows")
def sharing_long_rows(offsets, columns, values, x, y):
    y.fill(0)
    tiles = max(ceil_div(values.size, TILE), 1)
    # <gap> Set `marks` and `first_rows`, as in pass 3.
    marks = np.arange(tiles + 1) * TILE
    rows = np.searchsorted(offsets.get(), marks, side="right") - 1
    first_rows = lab.table(np.minimum(rows, y.size - 1).astype(np.int32))
    # </gap>
    add_product((tiles,), (THREADS,), (offsets, columns, values, x, y, first_rows, np.int32(values.size)))
