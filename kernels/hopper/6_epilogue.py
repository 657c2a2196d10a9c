"""The sums leave through shared memory and the TMA."""

import math
from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("13_hopper")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_epilogue = cp.RawKernel(SOURCE, "matmul_epilogue")
SHARED_BYTES = (4 * 48 + 32 + 1) * 1024  # sizeof(Shared)
matmul_epilogue.max_dynamic_shared_size_bytes = SHARED_BYTES


@lab.answer("epilogue")
def with_epilogue(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    a_map = lab.tensor_map(a, (128, 64), swizzle=128)
    b_map = lab.tensor_map(b, (64, 64), swizzle=128)
    c_map = lab.tensor_map(c, (16, 32), swizzle=128)
    pairs = m // 256 * (n // 256)
    trips = math.ceil(pairs / (lab.device.sm_count // 2))
    blocks = 2 * math.ceil(pairs / trips)
    arguments = (a_map, b_map, c_map, np.int32(m), np.int32(n), np.int32(k))
    matmul_epilogue((blocks,), (288,), arguments, shared_mem=SHARED_BYTES)
