struct __align__(16) Tiles {
    float a[TILE_M][TILE_K];
    float b[TILE_K][TILE_N];
};

// Where in the tile thread t of `threads` has its row or column number i.
__device__ int place(int t, int threads, int i) { return t + threads * i; }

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

__device__ void multiply(Sums& sums, const Tiles& tiles, int ty, int tx) {
    #pragma unroll 4
    for (int p = 0; p < TILE_K; ++p) {
        float a_part[THREAD_M], b_part[THREAD_N];
        // <gap> Read this thread's values of column p of tiles.a, and of row p of tiles.b.
        for (int i = 0; i < THREAD_M; ++i) a_part[i] = tiles.a[place(ty, DOWN, i)][p];
        for (int j = 0; j < THREAD_N; ++j) b_part[j] = tiles.b[p][place(tx, ACROSS, j)];
        // </gap>
        add_outer_product(sums, a_part, b_part);
    }
}
