extern "C" __global__ void __launch_bounds__(THREADS, 2)
matmul_registers(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ Tiles tiles;
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int ty = threadIdx.x / ACROSS, tx = threadIdx.x % ACROSS;

    Sums sums = {};
    for (int k0 = 0; k0 < k; k0 += TILE_K) {
        // <gap> Call load and multiply. Put a barrier wherever one is needed.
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
            int row = row0 + place(ty, DOWN, i), col = col0 + place(tx, ACROSS, j);
            if (row < m && col < n) c[row * n + col] = sums[i][j];
        }
}
