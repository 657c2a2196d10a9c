"""Blocks stay for many rows, and a second kernel adds up their terms in a fixed order."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("21_pytorch_op")
PARTS = earlier_pass(__file__, "_parts.py")["PARTS"]
FUSED = earlier_pass(__file__, "1_fuse.py")["FUSED"]

# %%
TWO_STAGES = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("two_stages")
def rms_norm_backward(x, weight, rstd, dy, dx, dweight):
    source = PARTS + FUSED + TWO_STAGES
    # <gap> Choose the grid, get scratch memory for the partial sums, and launch both kernels.
    rows, cols = x.shape
    threads = 32 * ceil_div(cols // 8, 64)
    blocks = min(rows, lab.device.sm_count * max(1, 512 // threads))  # enough to keep DRAM busy
    partial = lab.scratch((blocks, cols), np.float32)
    arguments = (x, weight, rstd, dy, dx, partial, np.int32(rows), np.int32(cols // 8))
    cp.RawKernel(source, "rows_per_block")((blocks,), (threads,), arguments)
    arguments = (partial, dweight, np.int32(blocks), np.int32(cols))
    cp.RawKernel(source, "add_columns")((ceil_div(cols, 32),), (32, 32), arguments)
    # </gap>
