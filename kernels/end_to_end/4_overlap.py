"""Two slots take turns: the host reads into one while the card works on the other."""

import numpy as np
from numba import cuda

from kernellab import Lab, earlier_pass

lab = Lab("18_end_to_end")
detect = earlier_pass(__file__, "1_fuse.py")["detect"]
THREADS = earlier_pass(__file__, "_given.py")["THREADS"]
CHUNK = earlier_pass(__file__, "0_naive.py")["CHUNK"]

# %%
SLOTS = 2


def slot_by_slot(file, masks, images, read):
    """`read(source, target)` fills a buffer from the file, as `lab.read` does."""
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
        # <gap> Wait until this slot is free, fill it with `read`, queue its upload, and mark when that ends.
        uploaded[slot].synchronize()
        read(file[first : first + count], staged[slot, :count])
        raw[slot, :count].set(staged[slot, :count], stream=stream)
        uploaded[slot].record(stream)
        # </gap>
        detect[(count, len(masks)), THREADS, stream](raw[slot], masks, images[first : first + count])


@lab.answer("overlap")
def overlapped(file, masks, images):
    slot_by_slot(file, masks, images, lab.read)
