"""Both products on the tensor cores. The scores reach the softmax through shared memory."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("14_attention")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
attention_tensor = cp.RawKernel(SOURCE, "attention_tensor")
SHARED_BYTES = (2 * 128 + 2 * 64) * 64 * 2 + 64 * 132 * 4  # sizeof(Tiles)
attention_tensor.max_dynamic_shared_size_bytes = SHARED_BYTES


@lab.answer("tensor")
def tensor(q, k, v, out):
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    arguments = (q, k, v, out, np.int32(queries), np.int32(keys))
    attention_tensor((queries // 128, batch * heads), (128,), arguments, shared_mem=SHARED_BYTES)
