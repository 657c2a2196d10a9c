"""Two blocks each fetch half of their common tile of b, for both."""

import math
from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("13_hopper")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_cluster = cp.RawKernel(SOURCE, "matmul_cluster")
SHARED_BYTES = (4 * 48 + 1) * 1024  # sizeof(Shared)
matmul_cluster.max_dynamic_shared_size_bytes = SHARED_BYTES


@lab.answer("cluster")
def clustered(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    a_map = lab.tensor_map(a, (128, 64), swizzle=128)
    b_map = lab.tensor_map(b, (64, 64), swizzle=128)
    pairs = m // 256 * (n // 256)
    trips = math.ceil(pairs / (lab.device.sm_count // 2))
    blocks = 2 * math.ceil(pairs / trips)
    arguments = (a_map, b_map, c, np.int32(m), np.int32(n), np.int32(k))
    matmul_cluster((blocks,), (288,), arguments, shared_mem=SHARED_BYTES)
