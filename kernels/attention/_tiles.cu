#include <cuda_fp16.h>

constexpr int DIM = 64;                  // the length of a row of q, k, v and out
constexpr int QUERIES = 128, KEYS = 64;  // a block's queries, and its step along the keys
constexpr int THREADS = QUERIES;         // so a warp has 32 queries: two fragments, one above the other
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

// Rows of 64 halves in shared memory, swizzled as in lab 12.
template <int ROWS>
struct __align__(128) Tile {
    half rows[ROWS][64];
    __device__ half& at(unsigned row, unsigned col) { return rows[row][col ^ (row % 8 * 8)]; }
};

// The first of the warp's 32 queries, among the block's.
__device__ unsigned warp_top() { return threadIdx.x / 32 * 32; }

// A lane's part of its warp's 32 x 64 floats. Its [r][c] is the warp's [row_of(r)][col_of(c)].
using Accumulators = float[4][16];
__device__ unsigned row_of(int r) { return 8 * r + threadIdx.x % 32 / 4; }
__device__ unsigned col_of(int c) { return c / 2 * 8 + threadIdx.x % 4 * 2 + c % 2; }

// The warp adds a (16 x 16) times b (16 x 8) to the sums that begin at row 16 * i and column 8 * j.
__device__ void mma(Accumulators& sums, int i, int j, const unsigned (&a)[4], unsigned b0, unsigned b1) {
    float *upper = &sums[2 * i][2 * j], *lower = &sums[2 * i + 1][2 * j];
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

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

// Start a copy of 8 halves, if it is wanted.
__device__ void copy8_async(half& to, const half& from, bool wanted) {
    unsigned address = __cvta_generic_to_shared(&to);
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }"
                 ::"r"(address), "l"(&from), "r"(int(wanted)) : "memory");
}
__device__ void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// The block starts to copy whole rows into a tile, if they are wanted.
template <int ROWS>
__device__ void fetch(Tile<ROWS>& tile, const half* from, bool wanted = true) {
    half* to = &tile.at(threadIdx.x / 8, threadIdx.x % 8 * 8);  // this thread's first chunk
    from += threadIdx.x * 8;
    #pragma unroll
    for (int i = 0; i < ROWS * 64; i += THREADS * 8) copy8_async(to[i], from[i], wanted);
}

// Round two floats to halves, in one register. The first takes the lower 16 bits.
__device__ unsigned pack(float first, float second) {
    half2 pair = __floats2half2_rn(first, second);
    return reinterpret_cast<unsigned&>(pair);
}

// A warp's 32 x 64 halves, as the left side of a product: [i][p] is the fragment at row 16 * i, column 16 * p.
using Fragments = unsigned[2][4][4];

__device__ void load_fragments(Fragments& fragments, Tile<QUERIES>& tile) {
    unsigned top = warp_top(), lane = threadIdx.x % 32, r = lane % 16, c = lane / 16 * 8;
    for (int i = 0; i < 2; ++i)
        for (int p = 0; p < 4; ++p) load_matrices(fragments[i][p], tile.at(top + 16 * i + r, 16 * p + c));
}

// The block brings its queries into registers, by way of a tile. Afterwards all its earlier copies have arrived too.
__device__ void load_queries(Fragments& my_q, Tile<QUERIES>& tile, const half* q) {
    fetch(tile, q);
    wait_for_copies();
    __syncthreads();  // the tile is full
    load_fragments(my_q, tile);
}
