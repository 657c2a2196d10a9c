__device__ void softmax(Fragments& weights, Accumulators& scores, Accumulators& sums, Rows& rows) {
    // <gap> The whole body. No weights go through shared memory now.
    weigh_rows(scores, sums, rows);
    pack_fragments(weights, scores);
    // </gap>
}
