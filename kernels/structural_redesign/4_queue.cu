extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
multiply(const half* x, const half* w, const int* order, const Tile* tiles, int count, int* taken,
         half* h, int k, int n) {
    for_each_tile(x, w, order, tiles, count, taken, k, n, [&](Sums& sums, auto assignment, int expert, int col0) {
        store_tile(sums, &h[col0], assignment, n);
    });
}
