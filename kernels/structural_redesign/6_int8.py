"""The weights travel as bytes, and become halves only in the registers."""

from pathlib import Path
from runpy import run_path

import numpy as np

from kernellab import Lab

lab = Lab("17_structural_redesign")
tile_kernel = run_path(str(Path(__file__).with_name("_tile.py")))["tile_kernel"]
given = run_path(str(Path(__file__).with_name("_steps.py")))
sort_visits = given["sort_visits"]

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
layer, SHARED_BYTES = tile_kernel(SOURCE, "layer", weight_bytes=1)


@lab.answer("int8")
def quantized(x, w, scales, choice, gates, y):
    experts, k, n = w.shape
    order, starts = sort_visits(choice.get(), experts)
    # <gap> Your `tiles`, and your line for y.
    tiles = []
    for expert in range(experts):
        for first in range(starts[expert], starts[expert + 1], 64):
            for col0 in range(0, n, 128):
                tiles.append((expert, first, starts[expert + 1], col0))
    y.fill(0)
    # </gap>
    blocks = lab.device.sm_count * min(3, lab.device.shared_bytes_per_sm // SHARED_BYTES)
    queue = (
        lab.table(np.array(tiles, np.int32)),
        np.int32(len(tiles)),
        lab.scratch(1, np.int32, zeroed=True),
    )
    arguments = (x, w, scales, lab.table(order), *queue, gates, y, np.int32(k), np.int32(n))
    layer((blocks,), (128,), arguments, shared_mem=SHARED_BYTES)
