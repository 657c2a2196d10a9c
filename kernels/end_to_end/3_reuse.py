"""Two buffers, made once, serve every chunk."""

from pathlib import Path
from runpy import run_path

import numpy as np
from numba import cuda

from kernellab import Lab

lab = Lab("18_end_to_end")
given = run_path(str(Path(__file__).with_name("_given.py")))
THREADS, decode, store_block_sum = given["THREADS"], given["decode"], given["store_block_sum"]

# %%
CHUNK = 256  # frames


@cuda.jit
def detect(raw, masks, images):
    frame, detector, bins = cuda.blockIdx.x, cuda.blockIdx.y, masks.shape[1]
    total = 0
    # <gap> Your lines from pass 1.
    for at in range(cuda.threadIdx.x, bins * bins, THREADS):
        row, col = at // bins, at % bins
        if masks[detector, row, col]:
            for r in range(2 * row, 2 * row + 2):
                total += decode(raw[frame, r, 2 * col]) + decode(raw[frame, r, 2 * col + 1])
    # </gap>
    store_block_sum(total, images, frame, detector)


@lab.answer("reuse")
def reused(file, masks, images):
    frames, side, _ = file.shape
    # <gap> Make `staged` and `raw` once, each with room for a whole chunk.
    staged = lab.scratch((CHUNK, side, side), np.uint16, place="pinned")
    raw = lab.scratch((CHUNK, side, side), np.uint16)
    # </gap>
    for first in range(0, frames, CHUNK):
        count = min(CHUNK, frames - first)
        # <gap> Read this chunk and upload it. The last one may not fill the buffers.
        lab.read(file[first : first + count], staged[:count])
        raw[:count].set(staged[:count])
        # </gap>
        detect[(count, len(masks)), THREADS](raw, masks, images[first : first + count])
