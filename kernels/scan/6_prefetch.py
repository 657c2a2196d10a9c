"""Before it looks back, each block asks L2 for a tile that a later block will need."""

from pathlib import Path

import numpy as np

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("08_scan")
build = earlier_pass(__file__, "_tile.py")["build"]
TICKET = earlier_pass(__file__, "_ticket.py")["TICKET"]
LOOK_BACK = earlier_pass(__file__, "_look_back.py")["LOOK_BACK"]
new_state = earlier_pass(__file__, "5_lookback.py")["new_state"]

# %%
AHEAD = Path(__file__).with_suffix(".cu").read_text()
scan_ahead = build(TICKET + LOOK_BACK + AHEAD, "scan_ahead", warps=8, rows=8)


@lab.answer("prefetch")
def prefetching(x, y):
    tiles = ceil_div(x.size, 8192)
    ahead = 2 * lab.device.sm_count  # tiles
    # <gap> Launch, with a new state.
    scan_ahead((tiles,), (256,), (x, y, new_state(tiles), np.int32(x.size), np.int32(ahead)))
    # </gap>
