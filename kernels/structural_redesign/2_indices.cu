// The grid is (tiles across, tiles down, experts), and each expert has gridDim.y * TILE_M rows of h.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
multiply(const half* x, const half* w, const int* order, const int* starts, half* h, int k, int n) {
    int expert = blockIdx.z, col0 = blockIdx.x * TILE_N;
    int first = starts[expert] + blockIdx.y * TILE_M, end = starts[expert + 1];  // places in `order`
    auto token = [&](int r) {
        // <gap> Return the token whose row of x is row r of this tile, or NONE if row r is padding.
        return first + r < end ? order[first + r] / 2 : NONE;
        // </gap>
    };
    auto row = [&](int r) { return int(expert * gridDim.y + blockIdx.y) * TILE_M + r; };
    Sums sums = {};
    multiply_tile(sums, x, token, &w[size_t(expert) * k * n + col0], k, n);
    store_tile(sums, &h[col0], row, n);
}
