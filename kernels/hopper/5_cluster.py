"""Two blocks each fetch half of their common tile of b, for both."""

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

# %%
CLUSTERED = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("cluster")
def clustered(a, b, c):
    source = TOOLS + RING + SCHEDULER + MULTICAST + CLUSTERED
    # <gap> Launch it, in whole clusters.
    (m, k), n = a.shape, b.shape[1]
    blocks = 2 * persistent_grid(m // 256 * (n // 256), lab.device.sm_count // 2)
    launch(source, "matmul_cluster", (blocks,), 288, ring_bytes(), (*input_maps(a, b), c), (m, n, k))
    # </gap>
