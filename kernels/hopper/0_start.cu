#include <cuda_fp16.h>

constexpr int TILE_M = 128, TILE_N = 256, TILE_K = 64;  // a block's tile of c, and its step along k
constexpr int PANELS = TILE_N / 64;                     // the tile of b is kept in panels of 64 columns
constexpr int STAGES = 4;
constexpr int WARPS = 8;

struct __align__(1024) Tiles {
    half a[TILE_M][TILE_K];
    half b[PANELS][TILE_K][64];
};
struct Shared {
    Tiles tiles[STAGES];
};
extern __shared__ Shared shared[];  // one of them: the launch gives the size

__device__ unsigned address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void copy8_async(half& to, const half& from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(&to)), "l"(&from) : "memory");
}
__device__ void commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING>
__device__ void wait_for_groups() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

// Where in its row of 64 halves the element [row][col] is kept.
__device__ unsigned swizzled(unsigned row, unsigned col) { return col ^ (row % 8 * 8); }

// Each thread starts 12 copies of 16 bytes. `a` and `b` point to the corners of the two tiles.
__device__ void load(Tiles& tiles, const half* a, const half* b, int n, int k) {
    unsigned r = threadIdx.x / 8, c = threadIdx.x % 8 * 8;
    for (int down = 0; down < TILE_M; down += 4 * WARPS)
        copy8_async(tiles.a[r + down][swizzled(r, c)], a[(r + down) * k + c]);
    for (int panel = 0; panel < PANELS; ++panel)
        for (int down = 0; down < TILE_K; down += 4 * WARPS)
            copy8_async(tiles.b[panel][r + down][swizzled(r, c)], b[(r + down) * n + 64 * panel + c]);
}

__device__ void load_matrices(unsigned (&part)[4], const half& row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3]) : "r"(address(&row)) : "memory");
}
__device__ void load_matrices_transposed(unsigned (&part)[4], const half& row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3]) : "r"(address(&row)) : "memory");
}
__device__ void mma(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// One step for one warp: the 64 rows of `a` from `top` on, times one panel of `b`.
__device__ void multiply(float (&sums)[4][8][4], const Tiles& tiles, int top, int panel) {
    unsigned r = threadIdx.x % 16, c = threadIdx.x % 32 / 16 * 8;
    #pragma unroll
    for (int p = 0; p < TILE_K; p += 16) {
        unsigned a_part[4][4], b_part[4][4];
        for (int i = 0; i < 4; ++i) {
            load_matrices(a_part[i], tiles.a[top + 16 * i + r][swizzled(r, p + c)]);
            load_matrices_transposed(b_part[i], tiles.b[panel][p + r][swizzled(r, 16 * i + c)]);
        }
        for (int i = 0; i < 4; ++i)
            for (int j = 0; j < 4; ++j) {
                mma(sums[i][2 * j], a_part[i], b_part[j][0], b_part[j][1]);
                mma(sums[i][2 * j + 1], a_part[i], b_part[j][2], b_part[j][3]);
            }
    }
}

// A warp stores a row of pieces of 16 x 8 sums. `corner` points to the first element of the first.
template <int PIECES>
__device__ void store(float* corner, const float (&sums)[PIECES][4], int n) {
    int lane = threadIdx.x % 32;
    float* upper = &corner[lane / 4 * n + lane % 4 * 2];
    float* lower = &upper[8 * n];
    #pragma unroll
    for (int j = 0; j < PIECES; ++j) {
        *reinterpret_cast<float2*>(&upper[8 * j]) = make_float2(sums[j][0], sums[j][1]);
        *reinterpret_cast<float2*>(&lower[8 * j]) = make_float2(sums[j][2], sums[j][3]);
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, 1)
matmul_start(const half* a, const half* b, float* c, int n, int k) {
    Tiles* tiles = shared->tiles;
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int warp = threadIdx.x / 32, steps = k / TILE_K;
    int top = warp / PANELS * 64, panel = warp % PANELS;
    auto fetch = [&](int step) {
        int k0 = step * TILE_K;
        if (step < steps) load(tiles[step % STAGES], &a[row0 * k + k0], &b[k0 * n + col0], n, k);
        commit_group();
    };

    float sums[4][8][4] = {};
    for (int step = 0; step < STAGES - 1; ++step) fetch(step);
    for (int step = 0; step < steps; ++step) {
        wait_for_groups<STAGES - 2>();
        __syncthreads();  // this step's stage is full, and nobody is still reading the last step's
        fetch(step + STAGES - 1);
        multiply(sums, tiles[step % STAGES], top, panel);
    }
    #pragma unroll
    for (int i = 0; i < 4; ++i) store(&c[(row0 + top + 16 * i) * n + col0 + 64 * panel], sums[i], n);
}
