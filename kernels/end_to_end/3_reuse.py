"""Two buffers, made once, serve every chunk."""

import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("18_end_to_end")
CHUNK = earlier_pass(__file__, "0_naive.py")["CHUNK"]
process_fused = earlier_pass(__file__, "1_fuse.py")["process_fused"]


# %%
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
        process_fused(raw, masks, images[first : first + count])
