constexpr int TILE_M = 128, TILE_N = 128, TILE_K = 16;  // a block's tile of c, and its step along k
constexpr int THREAD_M = 8, THREAD_N = 8;               // a thread's share of that tile
constexpr int DOWN = TILE_M / THREAD_M, ACROSS = TILE_N / THREAD_N;  // the block's threads, as a table
constexpr int THREADS = DOWN * ACROSS;

struct __align__(16) Tiles {
    float a[TILE_M][TILE_K];
    float b[TILE_K][TILE_N];
};

__device__ void load(Tiles& tiles, const float* __restrict__ a, const float* __restrict__ b,
                     int m, int n, int k, int row0, int col0, int k0) {
    #pragma unroll
    for (int first = 0; first < TILE_M * TILE_K; first += THREADS) {
        int i = first + threadIdx.x, r = i / TILE_K, c = i % TILE_K;
        tiles.a[r][c] = row0 + r < m && k0 + c < k ? a[(row0 + r) * k + k0 + c] : 0.0f;
    }
    #pragma unroll
    for (int first = 0; first < TILE_K * TILE_N; first += THREADS) {
        int i = first + threadIdx.x, r = i / TILE_N, c = i % TILE_N;
        tiles.b[r][c] = k0 + r < k && col0 + c < n ? b[(k0 + r) * n + col0 + c] : 0.0f;
    }
}

__device__ void multiply(float (&sums)[THREAD_M][THREAD_N], const Tiles& tiles, int ty, int tx) {
    #pragma unroll 4
    for (int p = 0; p < TILE_K; ++p) {
        float a_part[THREAD_M], b_part[THREAD_N];
        // <gap> Read this thread's values of column p of tiles.a, and of row p of tiles.b.
        for (int i = 0; i < THREAD_M; ++i) a_part[i] = tiles.a[ty + DOWN * i][p];
        for (int j = 0; j < THREAD_N; ++j) b_part[j] = tiles.b[p][tx + ACROSS * j];
        // </gap>
        // <gap> Add their outer product to sums.
        for (int i = 0; i < THREAD_M; ++i)
            for (int j = 0; j < THREAD_N; ++j) sums[i][j] += a_part[i] * b_part[j];
        // </gap>
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
matmul_registers(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ Tiles tiles;
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int ty = threadIdx.x / ACROSS, tx = threadIdx.x % ACROSS;

    float sums[THREAD_M][THREAD_N] = {};
    for (int k0 = 0; k0 < k; k0 += TILE_K) {
        // <gap> Call load and multiply, with your barriers from the last pass.
        load(tiles, a, b, m, n, k, row0, col0, k0);
        __syncthreads();  // the tiles are full
        multiply(sums, tiles, ty, tx);
        __syncthreads();  // nobody is still reading them
        // </gap>
    }

    #pragma unroll
    for (int i = 0; i < THREAD_M; ++i)
        #pragma unroll
        for (int j = 0; j < THREAD_N; ++j) {
            int row = row0 + ty + DOWN * i, col = col0 + tx + ACROSS * j;
            if (row < m && col < n) c[row * n + col] = sums[i][j];
        }
}
