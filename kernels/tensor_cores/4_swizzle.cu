#include <cuda_fp16.h>

constexpr int TILE_M = 128, TILE_N = 128, TILE_K = 64;  // a block's tile of c, and its step along k
constexpr int WARP_M = 64, WARP_N = 64;                 // a warp's share of that tile
constexpr int DOWN = WARP_M / 16, ACROSS = WARP_N / 16;  // the same, in pieces of 16 x 16
constexpr int THREADS = 32 * (TILE_M / WARP_M) * (TILE_N / WARP_N);

struct __align__(128) Tiles {
    half a[TILE_M][TILE_K];
    half b[TILE_K][TILE_N];
};

// Where in its row of a tile the element [row][col] is kept.
__device__ unsigned swizzled(unsigned row, unsigned col) {
    // <gap> Reorder the row's chunks of 8 halves, differently in each of 8 neighbouring rows.
    return col ^ (row % 8 * 8);
    // </gap>
}

// Start a copy of 8 halves from global to shared memory.
__device__ void copy8_async(half& to, const half& from) {
    unsigned address = __cvta_generic_to_shared(&to);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(&from) : "memory");
}

// Wait for all the copies that this thread has started.
__device__ void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// The warp loads four 8 x 8 matrices. Each lane names the start of one of their 32 rows.
__device__ void load_matrices(unsigned (&part)[4], const half& row) {
    unsigned address = __cvta_generic_to_shared(&row);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3]) : "r"(address) : "memory");
}
__device__ void load_matrices_transposed(unsigned (&part)[4], const half& row) {
    unsigned address = __cvta_generic_to_shared(&row);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3]) : "r"(address) : "memory");
}

// The warp adds a (16 x 16) times b (16 x 8) to sum (16 x 8).
__device__ void mma(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// `a` and `b` point to the corners of the two tiles in global memory.
__device__ void load(Tiles& tiles, const half* a, const half* b, int n, int k) {
    unsigned r = threadIdx.x / (TILE_K / 8), c = threadIdx.x % (TILE_K / 8) * 8;  // this thread's first chunk
    a += r * k + c;
    #pragma unroll
    for (int down = 0; down < TILE_M; down += THREADS / (TILE_K / 8))
        copy8_async(tiles.a[r + down][swizzled(r + down, c)], a[size_t(k) * down]);

    r = threadIdx.x / (TILE_N / 8), c = threadIdx.x % (TILE_N / 8) * 8;
    b += r * n + c;
    #pragma unroll
    for (int down = 0; down < TILE_K; down += THREADS / (TILE_N / 8))
        copy8_async(tiles.b[r + down][swizzled(r + down, c)], b[size_t(n) * down]);
}

// The warp's tile begins at row `top` and column `left` of the block's.
__device__ void multiply(float (&sums)[DOWN][2 * ACROSS][4], const Tiles& tiles, int top, int left) {
    unsigned lane = threadIdx.x % 32;
    #pragma unroll
    for (int p = 0; p < TILE_K; p += 16) {
        unsigned a_part[DOWN][4], b_part[ACROSS][4];
        // <gap> Your loads, from where the elements are now kept.
        unsigned r = lane % 16, c = lane / 16 * 8;
        for (int i = 0; i < DOWN; ++i)
            load_matrices(a_part[i], tiles.a[top + 16 * i + r][swizzled(r, p + c)]);
        for (int j = 0; j < ACROSS; ++j)
            load_matrices_transposed(b_part[j], tiles.b[p + r][swizzled(r, left + 16 * j + c)]);
        // </gap>
        #pragma unroll
        for (int i = 0; i < DOWN; ++i)
            #pragma unroll
            for (int j = 0; j < ACROSS; ++j) {
                mma(sums[i][2 * j], a_part[i], b_part[j][0], b_part[j][1]);
                mma(sums[i][2 * j + 1], a_part[i], b_part[j][2], b_part[j][3]);
            }
    }
}

// Store one 16 x 8 piece of c, whose first element `corner` points to.
__device__ void store(float* corner, const float (&sum)[4], int n) {
    int lane = threadIdx.x % 32;
    // <gap> Your row and column.
    int row = lane / 4, col = lane % 4 * 2;
    // </gap>
    *reinterpret_cast<float2*>(&corner[row * n + col]) = make_float2(sum[0], sum[1]);
    *reinterpret_cast<float2*>(&corner[(row + 8) * n + col]) = make_float2(sum[2], sum[3]);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
matmul_swizzled(const half* a, const half* b, float* c, int n, int k) {
    __shared__ Tiles tiles;
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int warp = threadIdx.x / 32;
    int top = warp / (TILE_N / WARP_N) * WARP_M, left = warp % (TILE_N / WARP_N) * WARP_N;
    a += row0 * k;
    b += col0;
    c += (row0 + top) * n + col0 + left;

    float sums[DOWN][2 * ACROSS][4] = {};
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
        for (int j = 0; j < 2 * ACROSS; ++j) store(&c[16 * i * n + 8 * j], sums[i][j], n);
}
