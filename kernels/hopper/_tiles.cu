#include <cuda_fp16.h>

// `launch` sets TILE_N, the width of a block's tile of c, and STAGES, the length of the ring.
constexpr int TILE_M = 128, TILE_K = 64;  // the height of that tile, and the step along k
constexpr int PANELS = TILE_N / 64;       // the tile of b is kept in panels of 64 columns
constexpr int WARPS = 8;                  // that multiply

// One stage of the ring.
struct __align__(1024) Tiles {
    half a[TILE_M][TILE_K];
    half b[PANELS][TILE_K][64];
};

// An address in shared memory, in the 32 bits that PTX wants.
__device__ unsigned address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// A warp stores a row of 16 x 8 accumulator fragments. `corner` points to the first element of the first.
template <int FRAGMENTS>
__device__ void store_fragments(float* corner, const float (&sums)[FRAGMENTS][4], int n) {
    int lane = threadIdx.x % 32;
    float* upper = &corner[lane / 4 * n + lane % 4 * 2];
    float* lower = &upper[8 * n];
    #pragma unroll
    for (int j = 0; j < FRAGMENTS; ++j) {
        *reinterpret_cast<float2*>(&upper[8 * j]) = make_float2(sums[j][0], sums[j][1]);
        *reinterpret_cast<float2*>(&lower[8 * j]) = make_float2(sums[j][2], sums[j][3]);
    }
}
