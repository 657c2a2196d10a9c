"""One warp only fetches, and the others only multiply."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("13_hopper")
launch = earlier_pass(__file__, "_tiles.py")["launch"]
input_maps = earlier_pass(__file__, "1_tma.py")["input_maps"]
ring_bytes = earlier_pass(__file__, "1_tma.py")["ring_bytes"]
TOOLS = earlier_pass(__file__, "2_wgmma.py")["TOOLS"]
RING = earlier_pass(__file__, "_ring.py")["RING"]

# %%
SPECIALIZE = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("specialize")
def specialized(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    source = TOOLS + RING + SPECIALIZE
    # <gap> Launch it, with a thread for every role.
    grid = (n // 256, m // 128)
    launch(source, "matmul_specialize", grid, 288, ring_bytes(), (*input_maps(a, b), c), (n, k))
    # </gap>
