"""One block stays on each SM, and takes tile after tile."""

import math
from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("13_hopper")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_persistent = cp.RawKernel(SOURCE, "matmul_persistent")
SHARED_BYTES = (4 * 48 + 1) * 1024  # sizeof(Shared)
matmul_persistent.max_dynamic_shared_size_bytes = SHARED_BYTES


@lab.answer("persistent")
def persistent(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    a_map = lab.tensor_map(a, (128, 64), swizzle=128)
    b_map = lab.tensor_map(b, (64, 64), swizzle=128)
    tiles = m // 128 * (n // 256)
    trips = math.ceil(tiles / lab.device.sm_count)
    blocks = math.ceil(tiles / trips)  # no more than it takes to finish in that many
    arguments = (a_map, b_map, c, np.int32(m), np.int32(n), np.int32(k))
    matmul_persistent((blocks,), (288,), arguments, shared_mem=SHARED_BYTES)
