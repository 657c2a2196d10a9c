"""Copy a window out of an array. The broken kernel loads a float4 from wherever the window starts."""

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("05_debugging")

# %%
SOURCE = r"""
extern "C" __global__ void crop(const float* x, float* window, int start, int length) {
    int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    // <mend> i is a multiple of 4, so x[start + i] is aligned exactly when start is one too.
    if (i + 4 <= length && start % 4 == 0) {
    // <was>
    // if (i + 4 <= length) {
    // </mend>
        float4 v = *reinterpret_cast<const float4*>(&x[start + i]);
        *reinterpret_cast<float4*>(&window[i]) = v;
    } else {
        for (int k = i; k < i + 4 && k < length; ++k)
            window[k] = x[start + k];
    }
}
"""
crop = cp.RawKernel(SOURCE, "crop")


@lab.answer("misalignment")
def misalignment(x, start, window):
    blocks = ceil_div(window.size, 4 * 256)
    crop((blocks,), (256,), (x, window, np.int32(start), np.int32(window.size)))
