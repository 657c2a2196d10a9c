// The grid is (tiles across, tiles down, experts), and each expert has gridDim.y * TILE_M rows.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
multiply(const half* padded, const half* w, half* h, int k, int n) {
    int expert = blockIdx.z, col0 = blockIdx.x * TILE_N;
    auto row = [&](int r) { return int(expert * gridDim.y + blockIdx.y) * TILE_M + r; };
    Sums sums = {};
    multiply_tile(sums, padded, row, &w[size_t(expert) * k * n + col0], k, n);
    store_tile(sums, &h[col0], row, n);
}
