"""Powers of 2 in place of powers of e, with the division by 8 folded into the same FMA."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("14_attention")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
attention_exp2 = cp.RawKernel(SOURCE, "attention_exp2")


@lab.answer("exp2")
def exp2(q, k, v, out):
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    arguments = (q, k, v, out, np.int32(queries), np.int32(keys))
    attention_exp2((queries // 128, batch * heads), (128,), arguments)
