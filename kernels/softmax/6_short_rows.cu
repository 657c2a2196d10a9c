#define MINUS_INFINITY __int_as_float(0xFF800000)
constexpr int VECTORS = 4;  // float4 in each thread
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

// This thread's vector number k, with `padding` for any element that lies past the end. In a row that is not
// aligned its four elements lie blockDim.x apart, so that neighbouring lanes still read neighbouring floats.
__device__ float4 load4(const float* row, int k, int cols, float padding) {
    int start = 4 * k * blockDim.x;
    if (cols % 4 == 0) {
        int col = start + 4 * threadIdx.x;
        if (col < cols) return *reinterpret_cast<const float4*>(&row[col]);
        return make_float4(padding, padding, padding, padding);
    }
    float parts[4];
    for (int i = 0; i < 4; ++i) {
        int col = start + i * blockDim.x + threadIdx.x;
        parts[i] = col < cols ? row[col] : padding;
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
    // <gap> Your butterfly, without the steps that would reach into another row.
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

// For a row that has the whole block. Lane w of every warp gets warp w's value, or `neutral` if there is
// no such warp.
__device__ float from_each_warp(float value, float slots[32], float neutral) {
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (lane == 0) slots[warp] = value;
    __syncthreads();  // every warp is about to read every slot
    return lane < blockDim.x / 32 ? slots[lane] : neutral;
}

// A row has blockDim.x threads, and a block has blockDim.y rows.
extern "C" __global__ void __launch_bounds__(1024) softmax_any_length(const float* x, float* y, int rows, int cols) {
    __shared__ float maxima[32], sums[32];
    size_t row = size_t(blockIdx.x) * blockDim.y + threadIdx.y;
    const float* x_row = x + row * cols;
    float* y_row = y + row * cols;
    if (row >= rows) cols = 0;  // these lanes must still shuffle, so give them an empty row

    float4 v[VECTORS];
    // <gap> Your loads. `load4` now takes k, and works out the columns itself.
    for (int k = 0; k < VECTORS; ++k) v[k] = load4(x_row, k, cols, MINUS_INFINITY);
    // </gap>

    float largest = MINUS_INFINITY;
    for (int k = 0; k < VECTORS; ++k)
        largest = fmaxf(largest, fmaxf(fmaxf(v[k].x, v[k].y), fmaxf(v[k].z, v[k].w)));
    largest = lanes_max(largest);
    if (blockDim.x > 32) largest = lanes_max(from_each_warp(largest, maxima, MINUS_INFINITY));

    float total = 0.0f;
    // <gap> Your exponentials. Set `total` to their sum over the row, in the way of `largest`.
    for (int k = 0; k < VECTORS; ++k) {
        v[k].x = expf(v[k].x - largest);
        v[k].y = expf(v[k].y - largest);
        v[k].z = expf(v[k].z - largest);
        v[k].w = expf(v[k].w - largest);
        total += (v[k].x + v[k].y) + (v[k].z + v[k].w);
    }
    total = lanes_sum(total);
    if (blockDim.x > 32) total = lanes_sum(from_each_warp(total, sums, 0.0f));
    // </gap>

    float scale = 1.0f / total;
    for (int k = 0; k < VECTORS; ++k)
        store4(y_row, k, cols, make_float4(v[k].x * scale, v[k].y * scale, v[k].z * scale, v[k].w * scale));
}
