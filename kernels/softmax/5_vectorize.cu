// row[col] to row[col + 3], with PADDING for any that lie past the end.
__device__ float4 load4(const float* row, int col, int cols) {
    if (cols % 4 == 0 && col < cols) return *reinterpret_cast<const float4*>(&row[col]);
    return make_float4(col < cols ? row[col] : PADDING, col + 1 < cols ? row[col + 1] : PADDING,
                       col + 2 < cols ? row[col + 2] : PADDING, col + 3 < cols ? row[col + 3] : PADDING);
}

__device__ void store4(float* row, int col, int cols, float4 v) {
    if (cols % 4 == 0 && col < cols) {
        *reinterpret_cast<float4*>(&row[col]) = v;
    } else {
        if (col < cols) row[col] = v.x;
        if (col + 1 < cols) row[col + 1] = v.y;
        if (col + 2 < cols) row[col + 2] = v.z;
        if (col + 3 < cols) row[col + 3] = v.w;
    }
}

__device__ float warp_max(float value) {
    // <gap> Your butterfly, in C.
    for (int distance = 16; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    // </gap>
    return value;
}

__device__ float warp_sum(float value) {
    // <gap> And the other one.
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    // </gap>
    return value;
}

// The launch bounds tell the compiler to use so few registers that a block of 1,024 threads still fits.
extern "C" __global__ void __launch_bounds__(1024) softmax_in_registers(const float* x, float* y, int cols) {
    __shared__ float maxima[32], sums[32];
    const float* x_row = x + size_t(blockIdx.x) * cols;
    float* y_row = y + size_t(blockIdx.x) * cols;
    int first = 4 * threadIdx.x, stride = 4 * blockDim.x;

    float4 v[VECTORS];
    for (int k = 0; k < VECTORS; ++k) v[k] = load4(x_row, first + k * stride, cols);

    float largest = largest_of(v);
    largest = warp_max(from_each_warp(warp_max(largest), maxima, MINUS_INFINITY));

    float total = exponentiate(v, largest);
    // <gap> That is this thread's sum. Make it the whole block's.
    total = warp_sum(from_each_warp(warp_sum(total), sums, 0.0f));
    // </gap>

    float scale = 1.0f / total;  // a division takes several instructions, so do just one
    for (int k = 0; k < VECTORS; ++k) store4(y_row, first + k * stride, cols, times(v[k], scale));
}
