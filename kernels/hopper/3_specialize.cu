extern "C" __global__ void __launch_bounds__(32 * WARPS + 32, 1)
matmul_specialize(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                  float* c, int n, int k) {
    Ring ring{shared->tiles, shared->full, shared->empty};
    ring.set_up_barriers(WARPS);
    __syncthreads();  // the barriers are ready

    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);  // the shuffle tells the compiler that all lanes agree
    int steps = k / TILE_K;
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    if (warp < WARPS) {
        Accumulators sums = {};
        consume(ring, sums, warp / 4 * 64, 0, steps);
        store_fragments(&c[(row0 + 16 * warp) * n + col0], sums, n);
    } else if (threadIdx.x % 32 == 0) {
        for (int step = 0; step < steps; ++step) produce(ring, step, a, b, row0, col0, step * TILE_K);
    }
}
