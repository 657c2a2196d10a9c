#include <cuda_fp16.h>

constexpr int DIM = 64;                  // the length of a row of q, k, v and out
constexpr int QUERIES = 128, KEYS = 64;  // a block's queries, and its step along the keys
constexpr int THREADS = QUERIES;         // so a warp has 32 queries: two pieces, one above the other
constexpr unsigned ALL_LANES = 0xFFFFFFFF;
constexpr float SCALE = 1.44269504f / 8;  // log2(e) / 8

// Rows of 64 halves in shared memory, swizzled as in lab 12.
template <int ROWS>
struct __align__(128) Tile {
    half rows[ROWS][64];
    __device__ half& at(unsigned row, unsigned col) { return rows[row][col ^ (row % 8 * 8)]; }
};

// A lane's share of its warp's 32 x 64 floats. Its [r][c] is the warp's [row_of(r)][col_of(c)].
using Share = float[4][16];
__device__ unsigned row_of(int r) { return 8 * r + threadIdx.x % 32 / 4; }
__device__ unsigned col_of(int c) { return c / 2 * 8 + threadIdx.x % 4 * 2 + c % 2; }

// The warp adds a (16 x 16) times b (16 x 8) to the sums that begin at row 16 * i and column 8 * j.
__device__ void mma(Share& sums, int i, int j, const unsigned (&a)[4], unsigned b0, unsigned b1) {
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

// A warp's 32 x 64 halves, as the left side of a product: [i][p] is the piece at row 16 * i, column 16 * p.
using Pieces = unsigned[2][4][4];

__device__ void load_pieces(Pieces& pieces, Tile<QUERIES>& tile, unsigned top) {
    unsigned lane = threadIdx.x % 32, r = lane % 16, c = lane / 16 * 8;
    for (int i = 0; i < 2; ++i)
        for (int p = 0; p < 4; ++p) load_matrices(pieces[i][p], tile.at(top + 16 * i + r, 16 * p + c));
}

__device__ void pack_pieces(Pieces& pieces, const Share& weights) {
    for (int i = 0; i < 2; ++i)
        for (int p = 0; p < 4; ++p) {
            // <gap> Your lines from pass 4, unchanged.
            const float *upper = &weights[2 * i][4 * p], *lower = &weights[2 * i + 1][4 * p];
            pieces[i][p][0] = pack(upper[0], upper[1]);
            pieces[i][p][1] = pack(lower[0], lower[1]);
            pieces[i][p][2] = pack(upper[2], upper[3]);
            pieces[i][p][3] = pack(lower[2], lower[3]);
            // </gap>
        }
}

// scores += q @ k.T
__device__ void score(Share& scores, const Pieces& q, Tile<KEYS>& k) {
    unsigned lane = threadIdx.x % 32, part[4];
    #pragma unroll
    for (int p = 0; p < 4; ++p)
        #pragma unroll
        for (int j = 0; j < 4; ++j) {
            // <gap> Your lines from pass 2, unchanged.
            unsigned r = lane % 8 + lane / 16 * 8, c = lane / 8 % 2 * 8;
            load_matrices(part, k.at(16 * j + r, 16 * p + c));
            for (int i = 0; i < 2; ++i) {
                mma(scores, i, 2 * j, q[i][p], part[0], part[1]);
                mma(scores, i, 2 * j + 1, q[i][p], part[2], part[3]);
            }
            // </gap>
        }
}

// sums += weights @ v
__device__ void mix(Share& sums, const Pieces& weights, Tile<KEYS>& v) {
    unsigned lane = threadIdx.x % 32, part[4];
    #pragma unroll
    for (int p = 0; p < 4; ++p)
        #pragma unroll
        for (int j = 0; j < 4; ++j) {
            unsigned r = lane % 16, c = lane / 16 * 8;
            load_matrices_transposed(part, v.at(16 * p + r, 16 * j + c));
            for (int i = 0; i < 2; ++i) {
                mma(sums, i, 2 * j, weights[i][p], part[0], part[1]);
                mma(sums, i, 2 * j + 1, weights[i][p], part[2], part[3]);
            }
        }
}

// The four lanes that share a row are a quad. All four get the result.
__device__ float quad_max(float x) {
    // <gap> Your lines from pass 3, unchanged.
    x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, 1));
    return fmaxf(x, __shfl_xor_sync(ALL_LANES, x, 2));
    // </gap>
}
__device__ float quad_sum(float x) {
    // <gap> Your lines from pass 3, unchanged.
    x += __shfl_xor_sync(ALL_LANES, x, 1);
    return x + __shfl_xor_sync(ALL_LANES, x, 2);
    // </gap>
}

// What is known of one query's scores so far.
struct Row {
    float largest = -1e30f;
    float total = 0;  // of this lane's weights only
};

// Turn this lane's share of a row's next scores into weights. Returns the factor by which older weights shrink.
template <int COUNT>
__device__ float update(Row& row, float (&scores)[COUNT]) {
    // <gap> Your lines from pass 5, unchanged.
    float largest = row.largest;
    for (int j = 0; j < COUNT; ++j) largest = fmaxf(largest, scores[j]);
    largest = quad_max(largest);
    float factor = exp2f((row.largest - largest) * SCALE);
    row.largest = largest;
    row.total *= factor;
    float shift = -largest * SCALE;
    for (int j = 0; j < COUNT; ++j) {
        scores[j] = exp2f(fmaf(scores[j], SCALE, shift));
        row.total += scores[j];
    }
    return factor;
    // </gap>
}

struct Tiles {
    Tile<QUERIES> q;
    Tile<KEYS> k[2], v[2];
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
attention_overlap(const half* q, const half* k, const half* v, half* out, int queries, int keys) {
    __shared__ Tiles tiles;
    unsigned top = threadIdx.x / 32 * 32;  // the warp's first query, among the block's
    size_t head = blockIdx.y, query0 = head * queries + blockIdx.x * QUERIES;
    k += head * keys * DIM;
    v += head * keys * DIM;

    fetch(tiles.q, &q[query0 * DIM]);
    fetch(tiles.k[0], k);
    fetch(tiles.v[0], v);
    wait_for_copies();
    __syncthreads();
    Pieces my_q;
    load_pieces(my_q, tiles.q, top);

    Share sums = {};
    Row rows[4];
    for (int key0 = 0; key0 < keys; key0 += KEYS) {
        int now = key0 / KEYS % 2, next = 1 - now;
        // <gap> See that this step's tiles are full.
        wait_for_copies();
        __syncthreads();  // this step's tiles are full, and nobody is still reading the last step's
        // </gap>

        Share scores = {};
        score(scores, my_q, tiles.k[now]);
        // <gap> Start on the next step's tiles, if there is a next step.
        int following = key0 + KEYS;
        fetch(tiles.k[next], &k[following * DIM], following < keys);
        fetch(tiles.v[next], &v[following * DIM], following < keys);
        // </gap>
        #pragma unroll
        for (int r = 0; r < 4; ++r) {
            float factor = update(rows[r], scores[r]);
            for (int c = 0; c < 16; ++c) sums[r][c] *= factor;
        }
        Pieces weights;
        pack_pieces(weights, scores);
        mix(sums, weights, tiles.v[now]);
    }

    #pragma unroll
    for (int r = 0; r < 4; ++r) {
        float inverse = 1 / quad_sum(rows[r].total);
        half* to = &out[(query0 + top + row_of(r)) * DIM];
        for (int c = 0; c < 16; c += 2)
            reinterpret_cast<unsigned&>(to[col_of(c)]) = pack(sums[r][c] * inverse, sums[r][c + 1] * inverse);
    }
}
