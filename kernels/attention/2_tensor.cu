struct Detour {
    Tile<QUERIES> weights;
    float scores[KEYS][QUERIES + 4];  // transposed and padded, so that no banks conflict
};

using Rows = Row;  // each lane looks after one of the warp's 32 queries
__device__ float total_of(const Rows& row, int r) { return __shfl_sync(ALL_LANES, row.total, row_of(r)); }

__device__ void softmax(Fragments& weights, Accumulators& scores, Accumulators& sums, Rows& row) {
    extern __shared__ Detour memory[];  // the launch gives the size
    Detour& detour = memory[0];

    // Each lane collects the scores of its query, and puts their weights in a tile.
    for (int r = 0; r < 4; ++r)
        for (int c = 0; c < 16; ++c) detour.scores[col_of(c)][warp_top() + row_of(r)] = scores[r][c] / 8;
    __syncwarp();  // a warp reads only its own rows
    float mine[KEYS];
    for (int j = 0; j < KEYS; ++j) mine[j] = detour.scores[j][threadIdx.x];
    float my_factor = update(row, largest_of(row, mine), mine);
    #pragma unroll
    for (int j = 0; j < KEYS; j += 8)
        reinterpret_cast<uint4&>(detour.weights.at(threadIdx.x, j)) = {
            pack(mine[j], mine[j + 1]), pack(mine[j + 2], mine[j + 3]),
            pack(mine[j + 4], mine[j + 5]), pack(mine[j + 6], mine[j + 7])};
    __syncwarp();  // the warp's weights are all there

    #pragma unroll
    for (int r = 0; r < 4; ++r) {
        float factor = __shfl_sync(ALL_LANES, my_factor, row_of(r));  // from the lane with that query
        for (int c = 0; c < 16; ++c) sums[r][c] *= factor;
    }
    load_fragments(weights, detour.weights);
}
