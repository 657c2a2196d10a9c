"""With managed memory no upload is written: the driver moves the pages."""

import numpy as np
from numba import cuda

from kernellab import Lab, earlier_pass

lab = Lab("18_end_to_end")
given = earlier_pass(__file__, "_given.py")
three_kernels = given["three_kernels"]
CHUNK = earlier_pass(__file__, "0_naive.py")["CHUNK"]


# %%
@lab.answer("managed")
def managed(file, masks, images):
    frames, side, _ = file.shape
    raw = lab.scratch((CHUNK, side, side), np.uint16, place="managed")
    decoded = lab.scratch((CHUNK, side, side), np.uint32)
    binned = lab.scratch((CHUNK, side // 2, side // 2), np.uint32)
    for first in range(0, frames, CHUNK):
        count = min(CHUNK, frames - first)
        cuda.synchronize()  # the kernels of the last chunk may still be reading `raw`
        lab.read(file[first : first + count], raw[:count])
        three_kernels(raw[:count], decoded, binned[:count], masks, images[first : first + count])
