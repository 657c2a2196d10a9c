struct __align__(16) Tiles {
    float a[TILE_K][TILE_M + 4];  // transposed, and padded by one float4
    float b[TILE_K][TILE_N];
};

// The float4 that begins at x, to write or to read.
__device__ float4& four(float& x) { return reinterpret_cast<float4&>(x); }
__device__ const float4& four(const float& x) { return reinterpret_cast<const float4&>(x); }

// A thread's rows, and its columns, now come in runs of four.
__device__ int place(int t, int threads, int i) { return (i / 4 * threads + t) * 4 + i % 4; }

__device__ void load(Tiles& tiles, const float* __restrict__ a, const float* __restrict__ b,
                     int m, int n, int k, int row0, int col0, int k0) {
    if (k % 4 != 0 || n % 4 != 0 || row0 + TILE_M > m || col0 + TILE_N > n || k0 + TILE_K > k) {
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
    for (int down = 0; down < TILE_M; down += THREADS / 2) {
        int r = down + threadIdx.x / 2;  // two lanes share a sector
        const float* a_row = &a[(row0 + r) * k + k0];
        #pragma unroll
        for (int across = 0; across < TILE_K; across += 8) {
            int c = across + threadIdx.x % 2 * 4;
            // <gap> Load a_row[c] to a_row[c + 3] as one float4, and store them down column r of tiles.a.
            float4 v = four(a_row[c]);
            tiles.a[c][r] = v.x;
            tiles.a[c + 1][r] = v.y;
            tiles.a[c + 2][r] = v.z;
            tiles.a[c + 3][r] = v.w;
            // </gap>
        }
    }
    #pragma unroll
    for (int down = 0; down < TILE_K; down += THREADS / (TILE_N / 4)) {
        int r = down + threadIdx.x / (TILE_N / 4);
        int c = threadIdx.x % (TILE_N / 4) * 4;
        // <gap> Copy four floats of b to tiles.b[r][c] and onward, as one float4.
        four(tiles.b[r][c]) = four(b[(k0 + r) * n + col0 + c]);
        // </gap>
    }
}

__device__ void multiply(Sums& sums, const Tiles& tiles, int ty, int tx) {
    #pragma unroll
    for (int p = 0; p < TILE_K; ++p) {
        __align__(16) float a_part[THREAD_M], b_part[THREAD_N];
        // <gap> Fill a_part and b_part from row p of each tile, a float4 at a time.
        for (int i = 0; i < THREAD_M; i += 4) four(a_part[i]) = four(tiles.a[p][place(ty, DOWN, i)]);
        for (int j = 0; j < THREAD_N; j += 4) four(b_part[j]) = four(tiles.b[p][place(tx, ACROSS, j)]);
        // </gap>
        add_outer_product(sums, a_part, b_part);
    }
}
