extern "C" __global__ void __launch_bounds__(32 * WARPS + 32, 1)
matmul_persistent(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                  float* c, int m, int n, int k) {
    Ring ring{shared->tiles, shared->full, shared->empty};
    ring.set_up_barriers(WARPS);
    __syncthreads();  // the barriers are ready
    run_tiles(ring, DirectEpilogue{c, n}, a, b, m, n, k);
}
