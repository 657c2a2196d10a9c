struct __align__(16) Tile { int expert, first, end, col0; };

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
layer(const half* x, const half* w, const int* order, const Tile* tiles, int count, int* taken,
      const half* __restrict__ gates, half* y, int k, int n) {
    __shared__ int ticket;
    while (true) {
        // <gap> Your ticket.
        if (threadIdx.x == 0) ticket = atomicAdd(taken, 1);
        __syncthreads();  // everyone sees the ticket; the barriers of the main loop keep the next one off it
        if (ticket >= count) return;
        // </gap>
        Tile tile = tiles[ticket];
        int expert = tile.expert, first = tile.first, end = tile.end, col0 = tile.col0;
        // <gap> Your `token` and `visit`.
        auto token = [&](int r) { return first + r < end ? order[first + r] / 2 : NONE; };
        auto visit = [&](int r) { return first + r < end ? order[first + r] : NONE; };
        // </gap>
        Sums sums = {};
        multiply_tile(sums, x, token, &w[size_t(expert) * k * n + col0], k, n);
        for_each_two(sums, visit, [&](int this_visit, int col, float u, float v) {
            // <gap> Activate u and v, weigh them by the visit's gate, and add them to its token's row of y.
            float gate = gates[this_visit];
            add_two(&y[this_visit / 2 * n + col0 + col], gate * silu(u), gate * silu(v));
            // </gap>
        });
    }
}
