"""The sums of the first product are packed, in place, into the left side of the second."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("14_attention")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
attention_registers = cp.RawKernel(SOURCE, "attention_registers")


@lab.answer("registers")
def registers(q, k, v, out):
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    arguments = (q, k, v, out, np.int32(queries), np.int32(keys))
    attention_registers((queries // 128, batch * heads), (128,), arguments)
