"""One kernel: each block looks back along the statuses of the tiles before its own."""

from pathlib import Path

import numpy as np

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("08_scan")
build = earlier_pass(__file__, "_tile.py")["build"]
TICKET = earlier_pass(__file__, "_ticket.py")["TICKET"]
LOOK_BACK = earlier_pass(__file__, "_look_back.py")["LOOK_BACK"]

# %%
ONCE = Path(__file__).with_suffix(".cu").read_text()
scan_once = build(TICKET + LOOK_BACK + ONCE, "scan_once")


def new_state(tiles):
    # <gap> Return an array of uint64: 4 for the counter, and 4 for each tile. What must they hold at first?
    return lab.scratch(4 * (1 + tiles), np.uint64, zeroed=True)
    # </gap>


@lab.answer("lookback")
def looking_back(x, y):
    tiles = ceil_div(x.size, 8192)
    scan_once((tiles,), (512,), (x, y, new_state(tiles), np.int32(x.size)))
