"""The sums are activated, weighed and added to the result while they are still in registers."""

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
layer, SHARED_BYTES = tile_kernel(SOURCE, "layer")


@lab.answer("fuse")
def fused(x, w, choice, gates, y):
    experts, k, n = w.shape
    order, starts = sort_visits(choice.get(), experts)
    # <gap> Your `tiles`.
    tiles = []
    for expert in range(experts):
        for first in range(starts[expert], starts[expert + 1], 64):
            for col0 in range(0, n, 128):
                tiles.append((expert, first, starts[expert + 1], col0))
    # </gap>
    blocks = lab.device.sm_count * min(3, lab.device.shared_bytes_per_sm // SHARED_BYTES)
    queue = (
        lab.table(np.array(tiles, np.int32)),
        np.int32(len(tiles)),
        lab.scratch(1, np.int32, zeroed=True),
    )
    # <gap> Make y ready to be added to.
    y.fill(0)
    # </gap>
    arguments = (x, w, lab.table(order), *queue, gates, y, np.int32(k), np.int32(n))
    layer((blocks,), (128,), arguments, shared_mem=SHARED_BYTES)
