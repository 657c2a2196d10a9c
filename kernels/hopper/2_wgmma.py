"""Each warpgroup has the tensor cores multiply straight from shared memory."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("13_hopper")
launch = earlier_pass(__file__, "_tiles.py")["launch"]
BARRIERS = earlier_pass(__file__, "_barriers.py")["BARRIERS"]
TMA = earlier_pass(__file__, "1_tma.py")["TMA"]
input_maps = earlier_pass(__file__, "1_tma.py")["input_maps"]
ring_bytes = earlier_pass(__file__, "1_tma.py")["ring_bytes"]
WGMMA = earlier_pass(__file__, "_wgmma.py")["WGMMA"]

# %%
WARPGROUP = Path(__file__).with_suffix(".cu").read_text()
TOOLS = BARRIERS + TMA + WGMMA + WARPGROUP  # every later pass starts from these


@lab.answer("wgmma")
def with_wgmma(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    grid = (n // 256, m // 128)
    launch(TOOLS, "matmul_tma<ByWarpgroups>", grid, 256, ring_bytes(), (*input_maps(a, b), c), (n, k))
