"""Keep a Python float from dragging the arithmetic up to float64."""

from operator import itemgetter

import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("01_saxpy")
THREADS, BLOCKS_PER_SM, saxpy_strided = itemgetter("THREADS", "BLOCKS_PER_SM", "saxpy_strided")(
    earlier_pass(__file__, "2_stride.py")
)


# %%
@lab.answer("float32")
def single(a, x, y):
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    # <gap> Launch your `saxpy_strided`, with `a` as a 32-bit float.
    saxpy_strided[blocks, THREADS](np.float32(a), x, y)
    # </gap>
