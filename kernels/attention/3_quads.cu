__device__ void softmax(Fragments& weights, Accumulators& scores, Accumulators& sums, Rows& rows) {
    __shared__ Tile<QUERIES> detour;  // for the weights alone
    weigh_rows(scores, sums, rows);
    #pragma unroll
    for (int r = 0; r < 4; ++r)
        for (int c = 0; c < 16; c += 2) {
            half* to = &detour.at(warp_top() + row_of(0), col_of(c));  // rows 8 apart are swizzled alike
            reinterpret_cast<unsigned&>(to[8 * r * KEYS]) = pack(scores[r][c], scores[r][c + 1]);
        }
    __syncwarp();  // a warp reads only its own rows
    load_fragments(weights, detour);
}
