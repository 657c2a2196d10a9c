"""Count the positive values. In the broken kernel, the blocks race to add their counts to the total."""

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("05_debugging")

# %%
SOURCE = r"""
extern "C" __global__ void count_positive(const float* x, int* count, int n) {
    __shared__ int in_block;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) in_block = 0;
    __syncthreads();  // the zero is there before anyone adds to it
    if (i < n && x[i] > 0) atomicAdd(&in_block, 1);
    __syncthreads();  // everyone has added before the count is read
    // <mend> Every block has a thread 0, and they all add to the same element.
    if (threadIdx.x == 0) atomicAdd(count, in_block);
    // <was>
    // if (threadIdx.x == 0) count[0] += in_block;
    // </mend>
}
"""
count_positive = cp.RawKernel(SOURCE, "count_positive")


@lab.answer("lost_update")
def lost_update(x, count):
    count.fill(0)
    count_positive((ceil_div(x.size, 256),), (256,), (x, count, np.int32(x.size)))
