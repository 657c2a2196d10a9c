"""Three kernels for each head, with the matrix of scores in global memory between them."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("14_attention")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
score, softmax, mix = (cp.RawKernel(SOURCE, name) for name in ("score", "softmax", "mix"))


@lab.answer("naive")
def naive(q, k, v, out):
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    scores = lab.scratch((queries, keys), np.float32)  # for one head at a time
    for b in range(batch):
        for h in range(heads):
            score((keys // 16, queries // 16), (16, 16), (q[b, h], k[b, h], scores, np.int32(keys)))
            softmax((queries // 8,), (32, 8), (scores, np.int32(keys)))
            mix((64 // 16, queries // 16), (16, 16), (scores, v[b, h], out[b, h], np.int32(keys)))
