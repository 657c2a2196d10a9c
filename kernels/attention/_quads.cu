// The four lanes that share a row are a quad. All four get the result.
__device__ float quad_max(float x) {
    // <gap> Return the largest of the quad's four values.
    x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, 1));
    return fmaxf(x, __shfl_xor_sync(ALL_LANES, x, 2));
    // </gap>
}
__device__ float quad_sum(float x) {
    // <gap> Return the sum of the quad's four values.
    x += __shfl_xor_sync(ALL_LANES, x, 1);
    return x + __shfl_xor_sync(ALL_LANES, x, 2);
    // </gap>
}

using Rows = Row[4];  // each lane looks after its part of four queries
__device__ float total_of(const Rows& rows, int r) { return quad_sum(rows[r].total); }
