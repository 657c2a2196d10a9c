"""One warp only fetches, and the others only multiply."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("13_hopper")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
matmul_specialize = cp.RawKernel(SOURCE, "matmul_specialize")
SHARED_BYTES = (4 * 48 + 1) * 1024  # sizeof(Shared)
matmul_specialize.max_dynamic_shared_size_bytes = SHARED_BYTES


@lab.answer("specialize")
def specialized(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    a_map = lab.tensor_map(a, (128, 64), swizzle=128)
    b_map = lab.tensor_map(b, (64, 64), swizzle=128)
    arguments = (a_map, b_map, c, np.int32(n), np.int32(k))
    matmul_specialize((n // 256, m // 128), (288,), arguments, shared_mem=SHARED_BYTES)
