#define MINUS_INFINITY __int_as_float(0xFF800000)
constexpr int VECTORS = 4;  // float4 in each thread
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

// row[col] to row[col + 3], with `padding` for any that lie past the end.
__device__ float4 load4(const float* row, int col, int cols, float padding) {
    if (cols % 4 == 0 && col < cols) return *reinterpret_cast<const float4*>(&row[col]);
    return make_float4(col < cols ? row[col] : padding, col + 1 < cols ? row[col + 1] : padding,
                       col + 2 < cols ? row[col + 2] : padding, col + 3 < cols ? row[col + 3] : padding);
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

// Called by the whole block together. Lane w of every warp gets warp w's value, or `neutral` if there is
// no such warp.
__device__ float from_each_warp(float value, float slots[32], float neutral) {
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (lane == 0) slots[warp] = value;
    __syncthreads();  // every warp is about to read every slot
    return lane < blockDim.x / 32 ? slots[lane] : neutral;
}

// The launch bounds tell the compiler to use so few registers that a block of 1,024 threads still fits.
extern "C" __global__ void __launch_bounds__(1024) softmax_in_registers(const float* x, float* y, int cols) {
    __shared__ float maxima[32], sums[32];
    const float* x_row = x + size_t(blockIdx.x) * cols;
    float* y_row = y + size_t(blockIdx.x) * cols;
    int first = 4 * threadIdx.x, stride = 4 * blockDim.x;

    float4 v[VECTORS];
    // <gap> Load v[k] from column first + k * stride. Which padding changes neither maximum nor sum?
    for (int k = 0; k < VECTORS; ++k) v[k] = load4(x_row, first + k * stride, cols, MINUS_INFINITY);
    // </gap>

    float largest = MINUS_INFINITY;
    for (int k = 0; k < VECTORS; ++k)
        largest = fmaxf(largest, fmaxf(fmaxf(v[k].x, v[k].y), fmaxf(v[k].z, v[k].w)));
    largest = warp_max(from_each_warp(warp_max(largest), maxima, MINUS_INFINITY));

    float total = 0.0f;
    // <gap> Replace each value in v by its exponential. Set `total` to their sum over the whole block.
    for (int k = 0; k < VECTORS; ++k) {
        v[k].x = expf(v[k].x - largest);
        v[k].y = expf(v[k].y - largest);
        v[k].z = expf(v[k].z - largest);
        v[k].w = expf(v[k].w - largest);
        total += (v[k].x + v[k].y) + (v[k].z + v[k].w);
    }
    total = warp_sum(from_each_warp(warp_sum(total), sums, 0.0f));
    // </gap>

    float scale = 1.0f / total;  // a division takes several instructions, so do just one
    for (int k = 0; k < VECTORS; ++k) {
        float4 result = make_float4(v[k].x * scale, v[k].y * scale, v[k].z * scale, v[k].w * scale);
        store4(y_row, first + k * stride, cols, result);
    }
}
