"""The same kernel in CUDA C, through cupy.RawKernel."""

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("01_saxpy")

# %%
THREADS = 256
BLOCKS_PER_SM = 8
SOURCE = r"""
extern "C" __global__ void saxpy_raw(float a, const float* x, float* y, int n) {
    // <gap> Your grid-stride loop, in C.
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    int stride = gridDim.x * blockDim.x;
    for (int i = first; i < n; i += stride)
        y[i] = a * x[i] + y[i];
    // </gap>
}
"""
saxpy_raw = cp.RawKernel(SOURCE, "saxpy_raw")


@lab.answer("raw")
def raw(a, x, y):
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    # <gap> Set `args`: a tuple with a value of the right type for each parameter.
    args = (np.float32(a), x, y, np.int32(x.size))
    # </gap>
    saxpy_raw((blocks,), (THREADS,), args)
