"""One kernel. Each thread takes a query through the keys, a tile at a time, with an online softmax."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("14_attention")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
attention_fuse = cp.RawKernel(SOURCE, "attention_fuse")


@lab.answer("fuse")
def fuse(q, k, v, out):
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    arguments = (q, k, v, out, np.int32(queries), np.int32(keys))
    attention_fuse((queries // 128, batch * heads), (128,), arguments)
