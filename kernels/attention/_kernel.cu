struct Tiles {
    Tile<QUERIES> q;
    Tile<KEYS> k, v;
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
attention(const half* q, const half* k, const half* v, half* out, int queries, int keys) {
    __shared__ Tiles tiles;
    find_rows(q, k, v, out, queries, keys);
    Fragments my_q;
    load_queries(my_q, tiles.q, q);

    Accumulators sums = {};
    Rows rows;
    for (int key0 = 0; key0 < keys; key0 += KEYS) {
        fetch(tiles.k, &k[key0 * DIM]);
        fetch(tiles.v, &v[key0 * DIM]);
        wait_for_copies();
        __syncthreads();  // the tiles are full

        Accumulators scores = {};
        score(scores, my_q, tiles.k);
        Fragments weights;
        softmax(weights, scores, sums, rows);
        mix(sums, weights, tiles.v);
        __syncthreads();  // nobody is still reading the tiles
    }
    store(out, sums, rows);
}
