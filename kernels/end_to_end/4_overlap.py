"""Two slots take turns: the host reads into one while the card works on the other."""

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


@lab.answer("overlap")
def overlapped(file, masks, images):
    frames, side, _ = file.shape
    # <gap> Make `staged` and `raw` with a leading axis for the slot, and lists of `streams` and of events.
    staged = lab.scratch((SLOTS, CHUNK, side, side), np.uint16, place="pinned")
    raw = lab.scratch((SLOTS, CHUNK, side, side), np.uint16)
    streams = [cuda.stream() for _ in range(SLOTS)]
    uploaded = [cuda.event() for _ in range(SLOTS)]
    # </gap>
    for turn, first in enumerate(range(0, frames, CHUNK)):
        count, slot = min(CHUNK, frames - first), turn % SLOTS
        stream = streams[slot]
        # <gap> Wait until this slot is free, read into it, queue its upload, and mark when that ends.
        uploaded[slot].synchronize()
        lab.read(file[first : first + count], staged[slot, :count])
        raw[slot, :count].set(staged[slot, :count], stream=stream)
        uploaded[slot].record(stream)
        # </gap>
        detect[(count, len(masks)), THREADS, stream](raw[slot], masks, images[first : first + count])
