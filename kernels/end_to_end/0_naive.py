"""Each chunk is read, uploaded and put through three kernels, in memory of its own."""

import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("18_end_to_end")
given = earlier_pass(__file__, "_given.py")
three_kernels = given["three_kernels"]

# %%
CHUNK = 256  # frames


def chunk_by_chunk(file, masks, images, process, place):
    """Read each chunk into host memory of the kind `place`, upload it, and have `process` launch its kernels."""
    frames, side, _ = file.shape
    for first in range(0, frames, CHUNK):
        count = min(CHUNK, frames - first)
        staged = lab.allocate((count, side, side), np.uint16, place=place)
        raw = lab.allocate((count, side, side), np.uint16)
        lab.read(file[first : first + count], staged)
        raw.set(staged)
        process(raw, masks, images[first : first + count])
        lab.free(staged)
        lab.free(raw)


def process_in_stages(raw, masks, images):
    count, side, _ = raw.shape
    decoded = lab.allocate((count, side, side), np.uint32)
    binned = lab.allocate((count, side // 2, side // 2), np.uint32)
    three_kernels(raw, decoded, binned, masks, images)
    lab.free(decoded)
    lab.free(binned)


@lab.answer("naive")
def one_stage_at_a_time(file, masks, images):
    chunk_by_chunk(file, masks, images, process_in_stages, place="pageable")
