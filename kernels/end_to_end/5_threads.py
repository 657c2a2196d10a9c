"""Every read is shared among many cores."""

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
SLOTS = 2
READERS = 16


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


@lab.answer("threads")
def threaded(file, masks, images):
    frames, side, _ = file.shape
    # <gap> Your lines from pass 4.
    staged = lab.scratch((SLOTS, CHUNK, side, side), np.uint16, place="pinned")
    raw = lab.scratch((SLOTS, CHUNK, side, side), np.uint16)
    streams = [cuda.stream() for _ in range(SLOTS)]
    uploaded = [cuda.event() for _ in range(SLOTS)]
    # </gap>
    for turn, first in enumerate(range(0, frames, CHUNK)):
        count, slot = min(CHUNK, frames - first), turn % SLOTS
        stream = streams[slot]
        # <gap> Your lines from pass 4, with READERS threads for the read.
        uploaded[slot].synchronize()
        lab.read(file[first : first + count], staged[slot, :count], threads=READERS)
        raw[slot, :count].set(staged[slot, :count], stream=stream)
        uploaded[slot].record(stream)
        # </gap>
        detect[(count, len(masks)), THREADS, stream](raw[slot], masks, images[first : first + count])
