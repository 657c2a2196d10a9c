"""The ring of stages of lab 12, on a tile of 128 x 256."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("13_hopper")
launch = earlier_pass(__file__, "_tiles.py")["launch"]
FRAGMENTS = earlier_pass(__file__, "_fragments.py")["FRAGMENTS"]

# %%
START = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("start")
def started(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    launch(FRAGMENTS + START, "matmul_start", (n // 256, m // 128), 256, 4 * 48 * 1024, (a, b, c), (n, k))
