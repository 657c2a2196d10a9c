"""The host chooses the tile's width, and whether to split k, so that the work fills the card."""

import math
from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("13_hopper")
launch = earlier_pass(__file__, "_tiles.py")["launch"]
input_maps = earlier_pass(__file__, "1_tma.py")["input_maps"]
ring_bytes = earlier_pass(__file__, "1_tma.py")["ring_bytes"]
TOOLS = earlier_pass(__file__, "2_wgmma.py")["TOOLS"]
RING = earlier_pass(__file__, "_ring.py")["RING"]
SCHEDULER = earlier_pass(__file__, "_scheduler.py")["SCHEDULER"]
persistent_grid = earlier_pass(__file__, "_scheduler.py")["persistent_grid"]
MULTICAST = earlier_pass(__file__, "_multicast.py")["MULTICAST"]
TMA_STORE = earlier_pass(__file__, "_tma_store.py")["TMA_STORE"]

# %%
FITTED = Path(__file__).with_suffix(".cu").read_text()
WIDTHS = (256, 192, 128, 64)
EPILOGUE_STEPS = 4  # a tile's start and its epilogue take about as long as this many steps
SPLIT_COST = 2000  # of zeroing c, and of adding to it


def choose(m, n, k, sms):
    """The width of a tile, and the number of slices of k, that should take the least time."""
    # <gap> Work out the cost of each candidate by the model in the text, and return the cheapest.
    steps, costs = k // 64, {}
    for width in (width for width in WIDTHS if n % width == 0):
        tiles = m // 128 * (n // width)
        most_slices = max(1, min(sms // tiles, steps))  # that fit in one wave
        for slices in (1, most_slices):
            waves = math.ceil(tiles * slices / sms)
            cost = waves * (steps / slices + EPILOGUE_STEPS) * (64 + width)
            costs[width, slices] = cost + (SPLIT_COST if slices > 1 else 0)
    return min(costs, key=costs.get)
    # </gap>


@lab.answer("fit")
def fitted(a, b, c):
    source = TOOLS + RING + SCHEDULER + MULTICAST + TMA_STORE + FITTED
    # <gap> Choose, and launch the kernel that was chosen.
    (m, k), n = a.shape, b.shape[1]
    maps = (*input_maps(a, b), lab.tensor_map(c, (16, 32), swizzle=128))
    clusters = lab.device.sm_count // 2
    width, slices = choose(m, n, k, 2 * clusters)
    stages = 192 * 1024 // ((128 + width) * 64 * 2)
    shared_bytes = ring_bytes(width, stages) + 8 * 2 * 16 * 32 * 4
    grid = (2 * persistent_grid(m // 256 * (n // width), clusters), slices)
    if slices > 1:
        c.fill(0)
    name = "matmul_fitted<add_box>" if slices > 1 else "matmul_fitted<store_box>"
    launch(source, name, grid, 288, shared_bytes, maps, (m, n, k), width, stages)
    # </gap>
