#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;

// Eight bfloat16, which move in one access. `row[i]` is element i as a float, and `set` rounds a pair.
struct __align__(16) Eight {
    unsigned pairs[4];
    __device__ float operator[](int i) const {
        return __uint_as_float(i % 2 ? pairs[i / 2] & 0xFFFF0000 : pairs[i / 2] << 16);
    }
    __device__ void set(const float (&values)[8]) {
        for (int i = 0; i < 4; ++i) {
            __nv_bfloat162 pair = __floats2bfloat162_rn(values[2 * i], values[2 * i + 1]);
            pairs[i] = reinterpret_cast<unsigned&>(pair);
        }
    }
};

// Load an Eight that nobody will read again, so that it is the first to leave the caches.
__device__ Eight load_once(const Eight* from) {
    uint4 words = __ldcs(reinterpret_cast<const uint4*>(from));
    return {words.x, words.y, words.z, words.w};
}

// Every thread of the block gets the sum of all their values. The block must be whole warps.
// Calls that follow each other must take turns with `slot`, 0 or 1: that saves a second barrier.
__device__ float block_sum(float mine, int slot = 0) {
    __shared__ float of_warps[2][32];
    auto over_warp = [](float part) {
        for (int apart = 16; apart > 0; apart /= 2) part += __shfl_xor_sync(0xFFFFFFFF, part, apart);
        return part;
    };
    mine = over_warp(mine);
    if (threadIdx.x % 32 == 0) of_warps[slot][threadIdx.x / 32] = mine;
    __syncthreads();  // every warp is about to read every warp's sum
    return over_warp(threadIdx.x % 32 < blockDim.x / 32 ? of_warps[slot][threadIdx.x % 32] : 0.0f);
}
