#include <cuda_fp16.h>

constexpr int TILE_M = ROWS, TILE_N = 128, TILE_K = 64;  // `tile_kernel`, below, sets ROWS
constexpr int WARP_M = TILE_M / 2, WARP_N = TILE_N / 2, THREADS = 128, STAGES = 3;
constexpr int DOWN = WARP_M / 16, ACROSS = WARP_N / 16;  // a warp's share, in pieces of 16 x 16
constexpr int BLOCKS_PER_SM = TILE_M == 64 ? 3 : 2;      // on an H100
constexpr int NONE = -1;

using Sums = float[DOWN][2 * ACROSS][4];

template <class Weight>
struct __align__(128) Stage {
    half a[TILE_M][TILE_K];
    Weight b[TILE_K][TILE_N];
};

// Where the element [row][col] of a staged tile is kept.
template <class T, int COLS>
__device__ T* swizzled(T (*tile)[COLS], unsigned row, unsigned col) {
    return &tile[row][col ^ (row % 8 * 16 / sizeof(T))];
}

// Start a copy of 16 bytes, if it is wanted. If they are not `real`, it writes zeros and reads nothing.
__device__ void copy_async(void* to, const void* from, bool wanted, bool real = true) {
    unsigned address = __cvta_generic_to_shared(to);
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16, %3; }"
                 ::"r"(address), "l"(from), "r"(int(wanted)), "r"(real ? 16 : 0) : "memory");
}

__device__ void wait_for_oldest_stage() {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();  // that stage is full, and nobody is still reading the one before
}

__device__ void load_matrices(unsigned (&part)[4], const void* row) {
    unsigned address = __cvta_generic_to_shared(row);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3]) : "r"(address) : "memory");
}
__device__ void load_matrices_transposed(unsigned (&part)[4], const void* row) {
    unsigned address = __cvta_generic_to_shared(row);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3]) : "r"(address) : "memory");
}
__device__ void mma(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Where this warp's share of the tile begins.
__device__ int warp_top() { return threadIdx.x / 64 * WARP_M; }
__device__ int warp_left() { return threadIdx.x / 32 % 2 * WARP_N; }

__device__ void read_weights(unsigned (&b_part)[ACROSS][4], Stage<half>& stage, int p) {
    unsigned lane = threadIdx.x % 32;
    for (int j = 0; j < ACROSS; ++j)
        load_matrices_transposed(b_part[j], swizzled(stage.b, p + lane % 16, warp_left() + 16 * j + lane / 16 * 8));
}

// A warp's pieces of both tiles, for 16 values of k.
struct Slice {
    unsigned a_part[DOWN][4], b_part[ACROSS][4];

    template <class Weight>
    __device__ void read(Stage<Weight>& stage, int p) {
        unsigned lane = threadIdx.x % 32;
        for (int i = 0; i < DOWN; ++i)
            load_matrices(a_part[i], swizzled(stage.a, warp_top() + 16 * i + lane % 16, p + lane / 16 * 8));
        read_weights(b_part, stage, p);
    }
    __device__ void multiply_into(Sums& sums) const {
        #pragma unroll
        for (int i = 0; i < DOWN; ++i)
            #pragma unroll
            for (int j = 0; j < 2 * ACROSS; ++j)
                mma(sums[i][j], a_part[i], b_part[j / 2][j % 2 * 2], b_part[j / 2][j % 2 * 2 + 1]);
    }
};

// The main loop of lab 12, for the whole block. Row r of the tile is row `source(r)` of `a`, or zeros if
// that is NONE. `b` points to the first of the tile's columns, in a matrix of k x n.
template <class Source, class Weight>
__device__ void multiply_tile(Sums& sums, const half* a, Source source, const Weight* b, int k, int n) {
    // The copies are much slower unless the stages begin at a multiple of 128 bytes. Behind a kernel's own
    // __shared__ variables, not every linker sees to that.
    extern __shared__ __align__(16) char memory[];
    auto* stages = reinterpret_cast<Stage<Weight>*>(memory + (-unsigned(__cvta_generic_to_shared(memory)) & 112));
    constexpr int A_ACROSS = TILE_K / 8, A_DOWN = THREADS / A_ACROSS;  // in chunks of 16 bytes
    constexpr int B_ACROSS = TILE_N * sizeof(Weight) / 16, B_DOWN = THREADS / B_ACROSS;
    unsigned a_row = threadIdx.x / A_ACROSS, a_col = threadIdx.x % A_ACROSS * 8;
    unsigned b_row = threadIdx.x / B_ACROSS, b_col = threadIdx.x % B_ACROSS * (TILE_N / B_ACROSS);
    int rows[TILE_M / A_DOWN], steps = k / TILE_K;
    #pragma unroll
    for (int i = 0; i < TILE_M / A_DOWN; ++i) rows[i] = source(a_row + i * A_DOWN);
    a += a_col;
    b += b_row * n + b_col;

    auto fetch = [&](int step) {
        Stage<Weight>& stage = stages[step % STAGES];
        #pragma unroll
        for (int i = 0; i < TILE_M / A_DOWN; ++i) {
            const half* from = a + step * TILE_K + unsigned(max(rows[i], 0) * k);
            copy_async(swizzled(stage.a, a_row + i * A_DOWN, a_col), from, step < steps, rows[i] != NONE);
        }
        #pragma unroll
        for (int down = 0; down < TILE_K; down += B_DOWN)
            copy_async(swizzled(stage.b, b_row + down, b_col), b + step * TILE_K * n + size_t(n) * down, step < steps);
        asm volatile("cp.async.commit_group;" ::: "memory");
    };
    for (int step = 0; step < STAGES - 1; ++step) fetch(step);
    wait_for_oldest_stage();
    Slice now, next;
    now.read(stages[0], 0);
    for (int step = 0; step < steps; ++step) {
        fetch(step + STAGES - 1);
        #pragma unroll
        for (int p = 16; p < TILE_K; p += 16) {
            next.read(stages[step % STAGES], p);
            now.multiply_into(sums);
            now = next;
        }
        wait_for_oldest_stage();
        next.read(stages[min(step + 1, steps - 1) % STAGES], 0);
        now.multiply_into(sums);
        now = next;
    }
    __syncthreads();  // the stages are free for another tile
}

// Calls finish(place(r), col, u, v) for this thread's sums, u at [r][col] of the tile and v beside it.
// Rows whose place is NONE are left out.
template <class Place, class Finish>
__device__ void for_each_two(const Sums& sums, Place place, Finish finish) {
    int lane = threadIdx.x % 32, places[2 * DOWN];
    #pragma unroll
    for (int i = 0; i < 2 * DOWN; ++i) places[i] = place(warp_top() + 8 * i + lane / 4);
    #pragma unroll
    for (int i = 0; i < 2 * DOWN; ++i) {
        if (places[i] == NONE) continue;
        #pragma unroll
        for (int j = 0; j < 2 * ACROSS; ++j) {
            const float* two = &sums[i / 2][j][i % 2 * 2];
            finish(places[i], warp_left() + 8 * j + lane % 4 * 2, two[0], two[1]);
        }
    }
}

// Row r of the tile goes to row `place(r)` of a matrix with n columns. `h` points to the tile's first column.
template <class Place>
__device__ void store_tile(const Sums& sums, half* h, Place place, int n) {
    for_each_two(sums, place, [&](int row, int col, float u, float v) {
        *reinterpret_cast<half2*>(&h[size_t(row) * n + col]) = __floats2half2_rn(u, v);
    });
}

// Atomically add u to the half at `to`, and v to the next. `red` is an atomic that returns nothing.
__device__ void add_two(half* to, float u, float v) {
    half2 two = __floats2half2_rn(u, v);
    asm volatile("red.global.add.noftz.f16x2 [%0], %1;" ::"l"(to), "r"(reinterpret_cast<unsigned&>(two)));
}

__device__ float silu(float z) { return __fdividef(z, 1 + __expf(-z)); }
