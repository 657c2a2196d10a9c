"""As many blocks as the card holds at once take tiles from one list."""

from pathlib import Path
from runpy import run_path

import numpy as np

from kernellab import Lab

lab = Lab("17_structural_redesign")
tile_kernel = run_path(str(Path(__file__).with_name("_tile.py")))["tile_kernel"]
given = run_path(str(Path(__file__).with_name("_steps.py")))
activate_and_combine = given["activate_and_combine"]
sort_visits = given["sort_visits"]

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
multiply, SHARED_BYTES = tile_kernel(SOURCE, "multiply")


@lab.answer("queue")
def queued(x, w, choice, gates, y):
    experts, k, n = w.shape
    order, starts = sort_visits(choice.get(), experts)
    # <gap> Make `tiles`, a list with one (expert, first, end, col0) for each tile of 64 × 128.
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
    h = lab.scratch((len(order), n), np.float16)
    arguments = (x, w, lab.table(order), *queue, h, np.int32(k), np.int32(n))
    multiply((blocks,), (128,), arguments, shared_mem=SHARED_BYTES)
    activate_and_combine(h, lab.table(np.arange(len(order), dtype=np.int32)), gates, y)
