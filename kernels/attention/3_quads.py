"""The softmax is done where the scores are: in the registers of the four lanes that share a row."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("14_attention")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
attention_quads = cp.RawKernel(SOURCE, "attention_quads")


@lab.answer("quads")
def quads(q, k, v, out):
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    arguments = (q, k, v, out, np.int32(queries), np.int32(keys))
    attention_quads((queries // 128, batch * heads), (128,), arguments)
