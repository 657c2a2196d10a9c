// TILE_M, TILE_N, TILE_K, THREAD_M, THREAD_N and BLOCKS_PER_SM come from `build`, below.
constexpr int DOWN = TILE_M / THREAD_M, ACROSS = TILE_N / THREAD_N;  // the block's threads, as a table
constexpr int THREADS = DOWN * ACROSS;

struct __align__(16) Tiles {
    float a[TILE_K][TILE_M + 4];  // transposed, and padded by one float4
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

__device__ void load(Tiles& tiles, const float* __restrict__ a, const float* __restrict__ b,
                     int m, int n, int k, int row0, int col0, int k0) {
    if (n % 4 != 0 || row0 + TILE_M > m || col0 + TILE_N > n || k0 + TILE_K > k) {
        // Over an edge, or not aligned: one guarded float at a time.
        #pragma unroll 1
        for (int i = threadIdx.x; i < TILE_M * TILE_K; i += THREADS) {
            int r = i / TILE_K, c = i % TILE_K;
            tiles.a[c][r] = row0 + r < m && k0 + c < k ? a[(row0 + r) * k + k0 + c] : 0.0f;
        }
        #pragma unroll 1
        for (int i = threadIdx.x; i < TILE_K * TILE_N; i += THREADS) {
            int r = i / TILE_N, c = i % TILE_N;
            tiles.b[r][c] = k0 + r < k && col0 + c < n ? b[(k0 + r) * n + col0 + c] : 0.0f;
        }
        return;
    }
    #pragma unroll
    for (int down = 0; down < TILE_M; down += THREADS / 8) {
        int r = down + threadIdx.x / 8;  // eight lanes share a sector
        const float* a_row = &a[(row0 + r) * k + k0];
        #pragma unroll
        for (int across = 0; across < TILE_K; across += 8) {
            int c = across + threadIdx.x % 8;
            // <gap> Your copy from a.
            copy1_async(tiles.a[c][r], a_row[c]);
            // </gap>
        }
    }
    #pragma unroll
    for (int down = 0; down < TILE_K; down += THREADS / (TILE_N / 4)) {
        int r = down + threadIdx.x / (TILE_N / 4);
        int c = threadIdx.x % (TILE_N / 4) * 4;
        // <gap> Your copy from b.
        copy4_async(tiles.b[r][c], b[(k0 + r) * n + col0 + c]);
        // </gap>
    }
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

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
matmul(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ Tiles tiles[2];
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int ty = warp / (ACROSS / 8) * 4, tx = warp % (ACROSS / 8) * 8;  // the corner of this warp's 4 x 8 threads
    // <gap> Your layout of the lanes.
    ty += lane / 16 * 2 + lane % 2;
    tx += lane / 2 % 8;
    // </gap>

    float sums[THREAD_M][THREAD_N] = {};
    load(tiles[0], a, b, m, n, k, row0, col0, 0);
    for (int k0 = 0, now = 0; k0 < k; k0 += TILE_K, now = 1 - now) {
        // <gap> Your double-buffered step.
        wait_for_copies();
        __syncthreads();  // this step's tiles are full, and nobody is still reading the other pair
        if (k0 + TILE_K < k) load(tiles[1 - now], a, b, m, n, k, row0, col0, k0 + TILE_K);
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
