// One block works out 128 x 64 scores.
extern "C" __global__ void only_scores(const half* q, const half* k, float* out) {
    __shared__ Tile<QUERIES> q_tile;
    __shared__ Tile<KEYS> k_tile;
    fetch(k_tile, k);
    Fragments my_q;
    load_queries(my_q, q_tile, q);

    Accumulators scores = {};
    score(scores, my_q, k_tile);
    // <gap> Store this lane's 4 x 16 scores. `out` has a row of KEYS floats for each query.
    for (int r = 0; r < 4; ++r)
        for (int c = 0; c < 16; ++c) out[(warp_top() + row_of(r)) * KEYS + col_of(c)] = scores[r][c];
    // </gap>
}
