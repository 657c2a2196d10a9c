__device__ void softmax(Fragments& weights, Accumulators& scores, Accumulators& sums, Rows& rows) {
    // <gap> The body of `softmax`. No weights go through shared memory now.
    weigh_rows(scores, sums, rows);
    pack_fragments(weights, scores);
    // </gap>
}
