#include <cuda_fp16.h>

constexpr int TILE_M = 128, TILE_N = 256, TILE_K = 64;  // a block's tile of c, and its step along k
constexpr int PANELS = TILE_N / 64;                     // the tile of b is kept in panels of 64 columns
constexpr int STAGES = 4;
constexpr int WARPS = 8;

struct __align__(1024) Tiles {
    half a[TILE_M][TILE_K];
    half b[PANELS][TILE_K][64];
};
struct __align__(64) TensorMap { char bytes[128]; };
using Barrier = unsigned long long;
struct Shared {
    Tiles tiles[STAGES];
    Barrier full[STAGES];
};
extern __shared__ Shared shared[];  // one of them: the launch gives the size

__device__ unsigned address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Each round of this barrier will end after so many arrivals, once all the expected bytes have landed.
__device__ void set_up(Barrier& barrier, int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(&barrier)), "r"(arrivals) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");  // lets the TMA see it
}
__device__ void arrive_and_expect(Barrier& barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 ::"r"(address(&barrier)), "r"(bytes) : "memory");
}
// Wait for the end of a round. The first is round 0.
__device__ void wait(Barrier& barrier, unsigned round) {
    asm volatile("{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1;"
                 "  @!over bra again; }" ::"r"(address(&barrier)), "r"(round % 2) : "memory");
}

// Start a copy of the box whose corner is [row][col]. Its bytes count towards `barrier` as they land.
__device__ void copy_box(void* to, const TensorMap& from, int row, int col, Barrier& barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(address(to)), "l"(&from), "r"(col), "r"(row), "r"(address(&barrier)) : "memory");
}

// One thread starts to fill a stage: with `a` from [row0][k0] on, and `b` from [k0][col0] on.
__device__ void load(Tiles& tiles, Barrier& full, const TensorMap& a, const TensorMap& b,
                     int row0, int col0, int k0) {
    // <gap> Say how many bytes will come. Then copy one box of `a`, and one of `b` for each panel.
    arrive_and_expect(full, sizeof(Tiles));
    copy_box(tiles.a, a, row0, k0, full);
    for (int panel = 0; panel < PANELS; ++panel)
        copy_box(tiles.b[panel], b, k0, col0 + 64 * panel, full);
    // </gap>
}

// Where in its row of 64 halves the element [row][col] is kept.
__device__ unsigned swizzled(unsigned row, unsigned col) { return col ^ (row % 8 * 8); }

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
matmul_tma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
           float* c, int n, int k) {
    Tiles* tiles = shared->tiles;
    Barrier* full = shared->full;
    if (threadIdx.x == 0)
        for (int stage = 0; stage < STAGES; ++stage) set_up(full[stage], 1);
    __syncthreads();

    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int warp = threadIdx.x / 32, steps = k / TILE_K;
    int top = warp / PANELS * 64, panel = warp % PANELS;
    auto fetch = [&](int step) {
        if (threadIdx.x == 0 && step < steps)
            load(tiles[step % STAGES], full[step % STAGES], a, b, row0, col0, step * TILE_K);
    };

    float sums[4][8][4] = {};
    for (int step = 0; step < STAGES - 1; ++step) fetch(step);
    for (int step = 0; step < steps; ++step) {
        __syncthreads();  // nobody is still reading the last step's stage
        fetch(step + STAGES - 1);
        // <gap> Wait until this step's stage is full.
        wait(full[step % STAGES], step / STAGES);
        // </gap>
        multiply(sums, tiles[step % STAGES], top, panel);
    }
    #pragma unroll
    for (int i = 0; i < 4; ++i) store(&c[(row0 + top + 16 * i) * n + col0 + 64 * panel], sums[i], n);
}
