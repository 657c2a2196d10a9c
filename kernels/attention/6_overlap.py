"""Two pairs of tiles: the next keys and values travel while the present ones are used."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("14_attention")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
attention_overlap = cp.RawKernel(SOURCE, "attention_overlap")


@lab.answer("overlap")
def overlap(q, k, v, out):
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    arguments = (q, k, v, out, np.int32(queries), np.int32(keys))
    attention_overlap((queries // 128, batch * heads), (128,), arguments)
