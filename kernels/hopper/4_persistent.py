"""One block stays on each SM, and takes tile after tile."""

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

# %%
PERSISTENT = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("persistent")
def persistent(a, b, c):
    source = TOOLS + RING + SCHEDULER + PERSISTENT
    # <gap> Launch it on a grid of one dimension, for a card with `lab.device.sm_count` SMs.
    (m, k), n = a.shape, b.shape[1]
    blocks = persistent_grid(m // 128 * (n // 256), lab.device.sm_count)
    launch(source, "matmul_persistent", (blocks,), 288, ring_bytes(), (*input_maps(a, b), c), (m, n, k))
    # </gap>
