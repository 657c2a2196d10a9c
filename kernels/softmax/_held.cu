#define MINUS_INFINITY __int_as_float(0xFF800000)
constexpr int VECTORS = 4;  // float4 in each thread
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

// <gap> #define PADDING, the value of a place past the end of a row. It must change neither maximum nor sum.
#define PADDING MINUS_INFINITY
// </gap>

// The largest of this thread's values.
__device__ float largest_of(const float4 v[VECTORS]) {
    float largest = MINUS_INFINITY;
    for (int k = 0; k < VECTORS; ++k)
        largest = fmaxf(largest, fmaxf(fmaxf(v[k].x, v[k].y), fmaxf(v[k].z, v[k].w)));
    return largest;
}

// `largest` is the maximum of the whole row.
__device__ float exponentiate(float4 v[VECTORS], float largest) {
    // <gap> Replace each of this thread's values by its safe exponential, and return their sum.
    float total = 0.0f;
    for (int k = 0; k < VECTORS; ++k) {
        v[k].x = expf(v[k].x - largest);
        v[k].y = expf(v[k].y - largest);
        v[k].z = expf(v[k].z - largest);
        v[k].w = expf(v[k].w - largest);
        total += (v[k].x + v[k].y) + (v[k].z + v[k].w);
    }
    return total;
    // </gap>
}

__device__ float4 times(float4 v, float a) { return make_float4(v.x * a, v.y * a, v.z * a, v.w * a); }

// Called by all of a block that holds one row. Lane w of every warp gets warp w's value, or `neutral` if
// there is no such warp.
__device__ float from_each_warp(float value, float slots[32], float neutral) {
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (lane == 0) slots[warp] = value;
    __syncthreads();  // every warp is about to read every slot
    return lane < blockDim.x / 32 ? slots[lane] : neutral;
}
