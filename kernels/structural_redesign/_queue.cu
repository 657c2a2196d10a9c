// A row of the host's list: the assignments from order[first] on, but not from order[end] on, in 128 columns.
struct __align__(16) Tile { int expert, first, end, col0; };

// The whole block calls this. `ticket` is in shared memory. Returns whether the list has a tile of that number.
__device__ bool take_ticket(int& ticket, int* taken, int count) {
    // <gap> Take the next ticket for the whole block.
    if (threadIdx.x == 0) ticket = atomicAdd(taken, 1);
    __syncthreads();  // everyone sees the ticket; the barriers of the main loop keep the next one off it
    return ticket < count;
    // </gap>
}

// <gap> Your two small functions, for row r of a tile: `token_of` and `assignment_of`. The loop below shows their use.
__device__ int token_of(const Tile& tile, const int* order, int r) {
    return tile.first + r < tile.end ? order[tile.first + r] / 2 : NONE;
}
__device__ int assignment_of(const Tile& tile, const int* order, int r) {
    return tile.first + r < tile.end ? order[tile.first + r] : NONE;
}
// </gap>

// The block multiplies tiles until none is left, and hands the sums of each to `epilogue`.
template <class Weight, class Epilogue>
__device__ void for_each_tile(const half* x, const Weight* w, const int* order, const Tile* tiles, int count,
                              int* taken, int k, int n, Epilogue epilogue) {
    __shared__ int ticket;
    while (take_ticket(ticket, taken, count)) {
        Tile tile = tiles[ticket];
        int expert = tile.expert, col0 = tile.col0;
        auto token = [&](int r) { return token_of(tile, order, r); };
        auto assignment = [&](int r) { return assignment_of(tile, order, r); };
        Sums sums = {};
        multiply_tile(sums, x, token, &w[size_t(expert) * k * n + col0], k, n);
        epilogue(sums, assignment, expert, col0);
    }
}
