"""Each thread keeps 8 x 8 sums in registers, and uses every value that it reads eight times."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("10_matmul")
SUMS = earlier_pass(__file__, "_sums.py")["SUMS"]
TILES = earlier_pass(__file__, "_tiles.py")["TILES"]

# %%
KERNEL = Path(__file__).with_suffix(".cu").read_text()


def launch(source, a, b, c):
    """Build the kernel, and give it a block for each tile of c."""
    (m, k), n = a.shape, b.shape[1]
    kernel = cp.RawKernel(source, "matmul_registers")
    grid = (ceil_div(n, 128), ceil_div(m, 128))
    kernel(grid, (256,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))


@lab.answer("registers")
def in_registers(a, b, c):
    launch(SUMS + TILES + KERNEL, a, b, c)
