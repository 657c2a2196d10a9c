"""Each thread moves 16 bytes with each load and store."""

import cupy as cp
import numpy as np

from kernellab import Lab

lab = Lab("01_saxpy")

# %%
THREADS = 256
SOURCE = r"""
extern "C" __global__ void saxpy_vectors(float a, const float* x, float* y, int n) {
    const float4* x4 = reinterpret_cast<const float4*>(x);
    float4* y4 = reinterpret_cast<float4*>(y);
    // <gap> Set `group` to this thread's number in the grid. It owns elements 4 * group to 4 * group + 3.
    int group = blockIdx.x * blockDim.x + threadIdx.x;
    // </gap>
    if (4 * group + 3 < n) {
        // <gap> Load a float4 from each array, and store the four results as one float4.
        float4 u = x4[group];
        float4 v = y4[group];
        y4[group] = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
        // </gap>
    } else {
        // <gap> The tail: those of the four elements that exist, one by one.
        for (int i = 4 * group; i < n; ++i)
            y[i] = a * x[i] + y[i];
        // </gap>
    }
}
"""
saxpy_vectors = cp.RawKernel(SOURCE, "saxpy_vectors")


@lab.answer("vectorize")
def vectorized(a, x, y):
    # <gap> Set `blocks`, now that each thread covers four elements, and `args` as before.
    blocks = (x.size + 4 * THREADS - 1) // (4 * THREADS)
    args = (np.float32(a), x, y, np.int32(x.size))
    # </gap>
    saxpy_vectors((blocks,), (THREADS,), args)
