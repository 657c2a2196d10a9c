#include <cuda_fp16.h>

constexpr int TILE_M = 128, TILE_N = 128, TILE_K = 64;  // a block's tile of c, and its step along k
constexpr int WARP_M = 64, WARP_N = 64;                 // a warp's share of that tile
constexpr int DOWN = WARP_M / 16, ACROSS = WARP_N / 16;  // the same, in pieces of 16 x 16
constexpr int THREADS = 32 * (TILE_M / WARP_M) * (TILE_N / WARP_N);
constexpr int STAGES = 3;

struct __align__(128) Tiles {
    half a[TILE_M][TILE_K];
    half b[TILE_K][TILE_N];
};

// Where in its row of a tile the element [row][col] is kept.
__device__ unsigned swizzled(unsigned row, unsigned col) {
    // <gap> Your swizzle.
    return col ^ (row % 8 * 8);
    // </gap>
}

// Start a copy of 8 halves, if it is wanted. `@p` puts the test in the instruction, so there is no branch.
__device__ void copy8_async(half& to, const half& from, bool wanted) {
    unsigned address = __cvta_generic_to_shared(&to);
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }"
                 ::"r"(address), "l"(&from), "r"(int(wanted)) : "memory");
}

// Make one group of the copies that this thread has started since its last group. It may be empty.
__device__ void commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Wait for all of this thread's groups but the newest PENDING.
template <int PENDING>
__device__ void wait_for_groups() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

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
__device__ void load(Tiles& tiles, const half* a, const half* b, int n, int k, bool wanted) {
    unsigned r = threadIdx.x / (TILE_K / 8), c = threadIdx.x % (TILE_K / 8) * 8;  // this thread's first chunk
    a += r * k + c;
    #pragma unroll
    for (int down = 0; down < TILE_M; down += THREADS / (TILE_K / 8))
        copy8_async(tiles.a[r + down][swizzled(r + down, c)], a[size_t(k) * down], wanted);

    r = threadIdx.x / (TILE_N / 8), c = threadIdx.x % (TILE_N / 8) * 8;
    b += r * n + c;
    #pragma unroll
    for (int down = 0; down < TILE_K; down += THREADS / (TILE_N / 8))
        copy8_async(tiles.b[r + down][swizzled(r + down, c)], b[size_t(n) * down], wanted);
}

// A warp's pieces of both tiles, for 16 values of k.
struct Slice {
    unsigned a_part[DOWN][4], b_part[ACROSS][4];
};

// The warp's tile begins at row `top` and column `left` of the block's.
__device__ void read(Slice& slice, const Tiles& tiles, int top, int left, int p) {
    unsigned lane = threadIdx.x % 32;
    auto& [a_part, b_part] = slice;
    // <gap> Your loads.
    unsigned r = lane % 16, c = lane / 16 * 8;
    for (int i = 0; i < DOWN; ++i)
        load_matrices(a_part[i], tiles.a[top + 16 * i + r][swizzled(r, p + c)]);
    for (int j = 0; j < ACROSS; ++j)
        load_matrices_transposed(b_part[j], tiles.b[p + r][swizzled(r, left + 16 * j + c)]);
    // </gap>
}

__device__ void multiply(float (&sums)[DOWN][2 * ACROSS][4], const Slice& slice) {
    auto& [a_part, b_part] = slice;
    #pragma unroll
    for (int i = 0; i < DOWN; ++i)
        #pragma unroll
        for (int j = 0; j < ACROSS; ++j) {
            mma(sums[i][2 * j], a_part[i], b_part[j][0], b_part[j][1]);
            mma(sums[i][2 * j + 1], a_part[i], b_part[j][2], b_part[j][3]);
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
matmul_prefetch(const half* a, const half* b, float* c, int n, int k) {
    extern __shared__ Tiles tiles[];  // STAGES of them: the launch gives the size
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int warp = threadIdx.x / 32;
    int top = warp / (TILE_N / WARP_N) * WARP_M, left = warp % (TILE_N / WARP_N) * WARP_N;
    a += row0 * k;
    b += col0;
    c += (row0 + top) * n + col0 + left;

    float sums[DOWN][2 * ACROSS][4] = {};
    int steps = k / TILE_K;
    auto fetch = [&](int step) {  // start on that step's tiles, if there is such a step
        load(tiles[step % STAGES], &a[step * TILE_K], &b[step * TILE_K * n], n, k, step < steps);
        commit_group();
    };
    for (int step = 0; step < STAGES - 1; ++step) fetch(step);
    // <gap> Your lines that see that the oldest tiles in flight are full.
    wait_for_groups<STAGES - 2>();
    __syncthreads();
    // </gap>
    Slice now, next;
    read(now, tiles[0], top, left, 0);
    for (int step = 0; step < steps; ++step) {
        // <gap> Your fetch.
        fetch(step + STAGES - 1);
        // </gap>
        #pragma unroll
        for (int p = 16; p < TILE_K; p += 16) {
            read(next, tiles[step % STAGES], top, left, p);
            multiply(sums, now);
            now = next;
        }
        int following = min(step + 1, steps - 1);  // at the very end, a spare read saves a branch
        // <gap> `now` is this step's last slice. Before you multiply it, read the first of the step `following`.
        wait_for_groups<STAGES - 2>();
        __syncthreads();  // the next step's tiles are full, and nobody is still reading this step's
        read(next, tiles[following % STAGES], top, left, 0);
        multiply(sums, now);
        now = next;
        // </gap>
    }

    #pragma unroll
    for (int i = 0; i < DOWN; ++i)
        #pragma unroll
        for (int j = 0; j < 2 * ACROSS; ++j) store(&c[16 * i * n + 8 * j], sums[i][j], n);
}
