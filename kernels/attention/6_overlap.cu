// <gap> The whole kernel, `attention_overlap`, with its struct of tiles.
struct Tiles {
    Tile<QUERIES> q;
    Tile<KEYS> k[2], v[2];
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
attention_overlap(const half* q, const half* k, const half* v, half* out, int queries, int keys) {
    __shared__ Tiles tiles;
    find_rows(q, k, v, out, queries, keys);
    fetch(tiles.k[0], k);
    fetch(tiles.v[0], v);
    Fragments my_q;
    load_queries(my_q, tiles.q, q);

    Accumulators sums = {};
    Rows rows;
    for (int key0 = 0; key0 < keys; key0 += KEYS) {
        int now = key0 / KEYS % 2, next = 1 - now;
        wait_for_copies();
        __syncthreads();  // this step's tiles are full, and nobody is still reading the last step's

        Accumulators scores = {};
        score(scores, my_q, tiles.k[now]);
        int following = key0 + KEYS;
        fetch(tiles.k[next], &k[following * DIM], following < keys);
        fetch(tiles.v[next], &v[following * DIM], following < keys);
        Fragments weights;
        softmax(weights, scores, sums, rows);
        mix(sums, weights, tiles.v[now]);
    }
    store(out, sums, rows);
}
// </gap>
