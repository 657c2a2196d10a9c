#include <mma.h>
namespace wmma = nvcuda::wmma;

constexpr int TILE_M = 128, TILE_N = 128, TILE_K = 64;  // a block's tile of c, and its step along k
constexpr int WARP_M = 64, WARP_N = 64;                 // a warp's share of that tile
constexpr int DOWN = WARP_M / 16, ACROSS = WARP_N / 16;  // the same, in pieces of 16 x 16
constexpr int THREADS = 32 * (TILE_M / WARP_M) * (TILE_N / WARP_N);

using PieceOfA = wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major>;
using PieceOfB = wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major>;
using Sums = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

struct __align__(128) Tiles {
    half a[TILE_M][TILE_K];
    half b[TILE_K][TILE_N];
};

// Start a copy of 8 halves from global to shared memory.
__device__ void copy8_async(half& to, const half& from) {
    unsigned address = __cvta_generic_to_shared(&to);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(&from) : "memory");
}

// Wait for all the copies that this thread has started.
__device__ void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// `a` and `b` point to the corners of the two tiles in global memory.
__device__ void load(Tiles& tiles, const half* a, const half* b, int n, int k) {
    unsigned r = threadIdx.x / (TILE_K / 8), c = threadIdx.x % (TILE_K / 8) * 8;  // this thread's first chunk
    a += r * k + c;
    #pragma unroll
    for (int down = 0; down < TILE_M; down += THREADS / (TILE_K / 8))
        copy8_async(tiles.a[r + down][c], a[size_t(k) * down]);

    r = threadIdx.x / (TILE_N / 8), c = threadIdx.x % (TILE_N / 8) * 8;
    b += r * n + c;
    #pragma unroll
    for (int down = 0; down < TILE_K; down += THREADS / (TILE_N / 8))
        copy8_async(tiles.b[r + down][c], b[size_t(n) * down]);
}

// The warp's tile begins at row `top` and column `left` of the block's.
__device__ void multiply(Sums (&sums)[DOWN][ACROSS], const Tiles& tiles, int top, int left) {
    #pragma unroll
    for (int p = 0; p < TILE_K; p += 16) {
        PieceOfA a_part[DOWN];
        PieceOfB b_part[ACROSS];
        // <gap> Load the warp's pieces of both tiles, each once, and add their outer product to the sums.
        for (int i = 0; i < DOWN; ++i) wmma::load_matrix_sync(a_part[i], &tiles.a[top + 16 * i][p], TILE_K);
        for (int j = 0; j < ACROSS; ++j) wmma::load_matrix_sync(b_part[j], &tiles.b[p][left + 16 * j], TILE_N);
        for (int i = 0; i < DOWN; ++i)
            for (int j = 0; j < ACROSS; ++j) wmma::mma_sync(sums[i][j], a_part[i], b_part[j], sums[i][j]);
        // </gap>
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
matmul_staged(const half* a, const half* b, float* c, int n, int k) {
    __shared__ Tiles tiles;
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int warp = threadIdx.x / 32;
    int top = warp / (TILE_N / WARP_N) * WARP_M, left = warp % (TILE_N / WARP_N) * WARP_N;
    a += row0 * k;
    b += col0;
    c += (row0 + top) * n + col0 + left;

    Sums sums[DOWN][ACROSS];
    for (int i = 0; i < DOWN; ++i)
        for (int j = 0; j < ACROSS; ++j) wmma::fill_fragment(sums[i][j], 0.0f);
    for (int k0 = 0; k0 < k; k0 += TILE_K) {
        load(tiles, &a[k0], &b[k0 * n], n, k);
        wait_for_copies();
        __syncthreads();  // the tiles are full
        multiply(sums, tiles, top, left);
        __syncthreads();  // nobody is still reading them
    }

    #pragma unroll
    for (int i = 0; i < DOWN; ++i)
        #pragma unroll
        for (int j = 0; j < ACROSS; ++j)
            wmma::store_matrix_sync(&c[16 * i * n + 16 * j], sums[i][j], n, wmma::mem_row_major);
}
