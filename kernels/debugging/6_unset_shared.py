"""The largest of every eight values. The broken kernel reads slots past the end of x that it never set."""

import numpy as np
from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("05_debugging")

# %%
THREADS = 256
GROUP = 8


@cuda.jit
def group_peaks(x, peaks):
    staged = cuda.shared.array(THREADS, float32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    if i < x.size:
        staged[t] = x[i]
    # <mend> A slot past the end gets a value that changes no maximum.
    else:
        staged[t] = -np.inf
    # </mend>
    cuda.syncthreads()  # a group is read by one thread, and was written by eight
    if t % GROUP == 0 and i < x.size:
        peak = staged[t]
        for k in range(1, GROUP):
            peak = max(peak, staged[t + k])
        peaks[i // GROUP] = peak


@lab.answer("unset_shared")
def unset_shared(x, peaks):
    group_peaks[ceil_div(x.size, THREADS), THREADS](x, peaks)
