constexpr int TILE_M = 64, TILE_N = 128, TILE_K = 16, THREAD_M = 8, THREAD_N = 8, BLOCKS_PER_SM = 4;
constexpr int DOWN = TILE_M / THREAD_M, ACROSS = TILE_N / THREAD_N;  // the block's threads, as a table
constexpr int THREADS = DOWN * ACROSS;

struct __align__(16) Tiles {
    float a[TILE_K][TILE_M];
    float b[TILE_K][TILE_N];
};

// The float4 that begins at x, to write or to read.
__device__ float4& four(float& x) { return reinterpret_cast<float4&>(x); }
__device__ const float4& four(const float& x) { return reinterpret_cast<const float4&>(x); }

// Where in the tile thread t of `threads` has its row or column number i. They come in runs of four.
__device__ int place(int t, int threads, int i) { return (i / 4 * threads + t) * 4 + i % 4; }

// Start a copy of 1 float, or of 4, from global to shared memory.
__device__ void copy1_async(float& to, const float& from) {
    unsigned address = __cvta_generic_to_shared(&to);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(&from) : "memory");
}
__device__ void copy4_async(float& to, const float& from) {
    unsigned address = __cvta_generic_to_shared(&to);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(&from) : "memory");
}

// Wait for all the copies that this thread has started.
__device__ void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Fill `packed` with `x`, or with its transpose, and with zeros beyond it. A block of 32 x 4 threads fills
// one square of 32 x 32, and the grid covers `packed` exactly.
extern "C" __global__ void pack(const float* x, float* packed, int rows, int cols, bool transpose) {
    __shared__ float square[32][33];
    int top = 32 * blockIdx.y, left = 32 * blockIdx.x, width = 32 * gridDim.x;  // in `packed`
    int lane = threadIdx.x;
    #pragma unroll
    for (int down = 0; down < 32; down += 4) {
        int r = down + threadIdx.y;
        int row = (transpose ? left : top) + r, col = (transpose ? top : left) + lane;  // in `x`
        // <gap> Start to copy that element of x to square[r][lane]. If there is no such element, put a zero there.
        if (row < rows && col < cols) copy1_async(square[r][lane], x[row * cols + col]);
        else square[r][lane] = 0.0f;
        // </gap>
    }
    wait_for_copies();
    __syncthreads();  // to transpose, a thread reads what others fetched
    #pragma unroll
    for (int down = 0; down < 32; down += 4) {
        int r = down + threadIdx.y;
        packed[(top + r) * width + left + lane] = transpose ? square[lane][r] : square[r][lane];
    }
}

// Start to fill one tile, from `corner` on in a packed matrix whose rows have `width` floats.
template <int COLS>
__device__ void load(float (&tile)[TILE_K][COLS], const float* corner, int width) {
    int r = threadIdx.x / (COLS / 4), c = threadIdx.x % (COLS / 4) * 4;  // this thread's first float4
    corner += r * width + c;
    #pragma unroll
    for (int down = 0; down < TILE_K; down += THREADS / (COLS / 4))
        copy4_async(tile[r + down][c], corner[size_t(width) * down]);
}

__device__ void multiply(float (&sums)[THREAD_M][THREAD_N], const Tiles& tiles, int ty, int tx) {
    #pragma unroll
    for (int p = 0; p < TILE_K; ++p) {
        __align__(16) float a_part[THREAD_M], b_part[THREAD_N];
        // <gap> Your reads of both tiles.
        for (int i = 0; i < THREAD_M; i += 4) four(a_part[i]) = four(tiles.a[p][place(ty, DOWN, i)]);
        for (int j = 0; j < THREAD_N; j += 4) four(b_part[j]) = four(tiles.b[p][place(tx, ACROSS, j)]);
        // </gap>
        #pragma unroll
        for (int j = 0; j < THREAD_N; ++j)
            #pragma unroll
            for (int step = 0; step < THREAD_M; ++step) {
                int i = j % 2 == 1 ? step : THREAD_M - 1 - step;  // up one column, down the next
                sums[i][j] += a_part[i] * b_part[j];
            }
    }
}

// `a` and `b` are packed, so each has a row for every value of k. Only `c` still has edges.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
matmul_packed(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ Tiles tiles[2];
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int a_width = gridDim.y * TILE_M, b_width = gridDim.x * TILE_N;
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int ty = warp / (ACROSS / 8) * 4, tx = warp % (ACROSS / 8) * 8;  // the corner of this warp's 4 x 8 threads
    // <gap> Your layout of the lanes.
    ty += lane / 16 * 2 + lane % 2;
    tx += lane / 2 % 8;
    // </gap>

    auto fetch = [&](Tiles& into, int k0) {  // a function that can use the names above
        load(into.a, &a[k0 * a_width + row0], a_width);
        load(into.b, &b[k0 * b_width + col0], b_width);
    };
    float sums[THREAD_M][THREAD_N] = {};
    fetch(tiles[0], 0);
    for (int k0 = 0, now = 0; k0 < k; k0 += TILE_K, now = 1 - now) {
        // <gap> Your double-buffered step, with `fetch` in place of `load`.
        wait_for_copies();
        __syncthreads();  // this step's tiles are full, and nobody is still reading the other pair
        if (k0 + TILE_K < k) fetch(tiles[1 - now], k0 + TILE_K);
        multiply(sums, tiles[now], ty, tx);
        // </gap>
    }

    #pragma unroll
    for (int i = 0; i < THREAD_M; ++i)
        #pragma unroll
        for (int j = 0; j < THREAD_N; ++j) {
            int row = row0 + place(ty, DOWN, i), col = col0 + place(tx, ACROSS, j);
            if (row < m && col < n) c[row * n + col] = sums[i][j];
        }
}
