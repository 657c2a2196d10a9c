extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
layer(const half* x, const half* w, const int* order, const Tile* tiles, int count, int* taken,
      const half* __restrict__ gates, half* y, int k, int n) {
    for_each_tile(x, w, order, tiles, count, taken, k, n, [&](Sums& sums, auto assignment, int expert, int col0) {
        for_each_two(sums, assignment, [&](int number, int col, float u, float v) {
            add_to_token(y, gates, n, number, col0, col, u, v);
        });
    });
}
