// A row of the host's list: the visits from order[first] on, but not from order[end] on, in 128 columns.
struct __align__(16) Tile { int expert, first, end, col0; };

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
multiply(const half* x, const half* w, const int* order, const Tile* tiles, int count, int* taken,
         half* h, int k, int n) {
    __shared__ int ticket;
    while (true) {
        // <gap> Take the next ticket for the whole block, and return if the list has no such tile.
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
        store_tile(sums, &h[col0], visit, n);
    }
}
