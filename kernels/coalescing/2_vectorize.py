"""Each thread adds four neighbouring columns, as float4 where the rows are aligned."""

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("02_coalescing")

# %%
SOURCE = r"""
extern "C" __global__ void add_bias_vectors(const float* x, const float* bias, float* out, int rows, int cols) {
    // <gap> Set `row`, and `col`: the first of this thread's four columns.
    int col = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    // </gap>
    if (row >= rows || col >= cols) return;
    int at = row * cols + col;

    // <gap> Set `bool aligned`: is the address of every thread's first element a multiple of 16?
    bool aligned = cols % 4 == 0;
    // </gap>
    if (aligned) {
        // <gap> Two float4 loads and one float4 store.
        float4 v = *reinterpret_cast<const float4*>(&x[at]);
        float4 b = *reinterpret_cast<const float4*>(&bias[col]);
        *reinterpret_cast<float4*>(&out[at]) = make_float4(v.x + b.x, v.y + b.y, v.z + b.z, v.w + b.w);
        // </gap>
    } else {
        for (int k = 0; k < 4 && col + k < cols; ++k)
            out[at + k] = x[at + k] + bias[col + k];
    }
}
"""
add_bias_vectors = cp.RawKernel(SOURCE, "add_bias_vectors")


@lab.answer("vectorize")
def vectorized(x, bias, out):
    rows, cols = x.shape
    block = (32, 8)
    # <gap> Set `grid`: a block now covers 128 columns of 8 rows.
    grid = (ceil_div(cols, 128), ceil_div(rows, 8))
    # </gap>
    add_bias_vectors(grid, block, (x, bias, out, np.int32(rows), np.int32(cols)))
