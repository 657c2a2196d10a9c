// What is known of one query's scores so far.
struct Row {
    float largest = -1e30f;
    float total = 0;  // of the weights, each exp(score - largest)
};

// The row's maximum, once these scores are taken in.
template <int COUNT>
__device__ float largest_of(const Row& row, const float (&scores)[COUNT]) {
    // <gap> Return the row's new maximum.
    float largest = row.largest;
    for (int j = 0; j < COUNT; ++j) largest = fmaxf(largest, scores[j]);
    return largest;
    // </gap>
}

// Turn more scores of a row into weights, given its new maximum. Returns the factor by which older weights shrink.
template <int COUNT>
__device__ float update(Row& row, float largest, float (&scores)[COUNT]) {
    // <gap> Bring `row` up to date, and replace the scores by their weights.
    float factor = expf(row.largest - largest);
    row.largest = largest;
    row.total *= factor;
    for (int j = 0; j < COUNT; ++j) {
        scores[j] = expf(scores[j] - largest);
        row.total += scores[j];
    }
    return factor;
    // </gap>
}
