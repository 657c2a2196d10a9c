// <gap> The whole kernel. Use `add_chunks` and `ROWS` from pass 3.
constexpr int MOST_WARPS = 16;

extern "C" __global__ void __launch_bounds__(32 * MOST_WARPS, 1)
split_k(const uint4* x, const uint4* w, const bf16* scales, float* y, int groups) {
    __shared__ float partial[MOST_WARPS][ROWS];
    int row0 = blockIdx.x * ROWS;
    float totals[ROWS] = {};
    add_chunks(totals, x, w, scales, groups, row0, threadIdx.x, blockDim.x);
    for (int r = 0; r < ROWS; ++r) {
        float of_warp = sum_over<32>(totals[r]);
        if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32][r] = of_warp;
    }
    __syncthreads();  // the first threads are about to read every warp's sums
    if (threadIdx.x >= ROWS) return;
    float total = 0;
    for (int warp = 0; warp < blockDim.x / 32; ++warp) total += partial[warp][threadIdx.x];
    y[row0 + threadIdx.x] = total;
}
// </gap>
