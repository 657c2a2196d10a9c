// This thread's vector number k, with PADDING for any element that lies past the end. In a row that is not
// aligned its four elements lie blockDim.x apart, so that neighbouring lanes still read neighbouring floats.
__device__ float4 load4(const float* row, int k, int cols) {
    int start = 4 * k * blockDim.x;
    if (cols % 4 == 0) {
        int col = start + 4 * threadIdx.x;
        if (col < cols) return *reinterpret_cast<const float4*>(&row[col]);
        return make_float4(PADDING, PADDING, PADDING, PADDING);
    }
    float parts[4];
    for (int i = 0; i < 4; ++i) {
        int col = start + i * blockDim.x + threadIdx.x;
        parts[i] = col < cols ? row[col] : PADDING;
    }
    return make_float4(parts[0], parts[1], parts[2], parts[3]);
}

__device__ void store4(float* row, int k, int cols, float4 v) {
    int start = 4 * k * blockDim.x;
    if (cols % 4 == 0) {
        int col = start + 4 * threadIdx.x;
        if (col < cols) *reinterpret_cast<float4*>(&row[col]) = v;
        return;
    }
    float parts[4] = {v.x, v.y, v.z, v.w};
    for (int i = 0; i < 4; ++i) {
        int col = start + i * blockDim.x + threadIdx.x;
        if (col < cols) row[col] = parts[i];
    }
}

// Over those lanes of the warp that share this thread's row.
__device__ float lanes_max(float value) {
    // <gap> A butterfly without the steps that would reach into another row.
    for (int distance = 16; distance > 0; distance /= 2)
        if (distance < blockDim.x) value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    // </gap>
    return value;
}

__device__ float lanes_sum(float value) {
    // <gap> And the other one.
    for (int distance = 16; distance > 0; distance /= 2)
        if (distance < blockDim.x) value += __shfl_xor_sync(ALL_LANES, value, distance);
    // </gap>
    return value;
}

// A row has blockDim.x threads, and a block has blockDim.y rows.
extern "C" __global__ void __launch_bounds__(1024) softmax_any_length(const float* x, float* y, int rows, int cols) {
    __shared__ float maxima[32], sums[32];
    size_t row = size_t(blockIdx.x) * blockDim.y + threadIdx.y;
    const float* x_row = x + row * cols;
    float* y_row = y + row * cols;
    if (row >= rows) cols = 0;  // these lanes must still shuffle, so give them an empty row

    float4 v[VECTORS];
    for (int k = 0; k < VECTORS; ++k) v[k] = load4(x_row, k, cols);

    // <gap> Declare the row's `largest`, exponentiate v, and declare the row's `total`. A row may span several warps.
    float largest = lanes_max(largest_of(v));
    if (blockDim.x > 32) largest = lanes_max(from_each_warp(largest, maxima, MINUS_INFINITY));
    float total = lanes_sum(exponentiate(v, largest));
    if (blockDim.x > 32) total = lanes_sum(from_each_warp(total, sums, 0.0f));
    // </gap>

    float scale = 1.0f / total;
    for (int k = 0; k < VECTORS; ++k) store4(y_row, k, cols, times(v[k], scale));
}
