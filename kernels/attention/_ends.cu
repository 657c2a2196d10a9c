// Move q and out to the block's first query, and k and v to its head's first key.
__device__ void find_rows(const half*& q, const half*& k, const half*& v, half*& out, int queries, int keys) {
    size_t head = blockIdx.y, query0 = head * queries + blockIdx.x * QUERIES;
    q += query0 * DIM;
    out += query0 * DIM;
    k += head * keys * DIM;
    v += head * keys * DIM;
}

// Each warp divides its 32 rows of sums by their totals, and stores them. `out` is at the block's first query.
__device__ void store(half* out, const Accumulators& sums, const Rows& rows) {
    size_t top = warp_top();
    #pragma unroll
    for (int r = 0; r < 4; ++r) {
        float inverse = 1 / total_of(rows, r);
        half* to = &out[(top + row_of(r)) * DIM];
        for (int c = 0; c < 16; c += 2)
            reinterpret_cast<unsigned&>(to[col_of(c)]) = pack(sums[r][c] * inverse, sums[r][c + 1] * inverse);
    }
}
