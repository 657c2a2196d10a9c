// sums += weights @ v
__device__ void mix(Accumulators& sums, const Fragments& weights, Tile<KEYS>& v) {
    // <gap> The body of `mix`. The keys are now the rows of the tile and the inner index of the product.
    unsigned lane = threadIdx.x % 32, part[4];
    #pragma unroll
    for (int p = 0; p < 4; ++p)
        #pragma unroll
        for (int j = 0; j < 4; ++j) {
            unsigned r = lane % 16, c = lane / 16 * 8;
            load_matrices_transposed(part, v.at(16 * p + r, 16 * j + c));
            for (int i = 0; i < 2; ++i) {
                mma(sums, i, 2 * j, weights[i][p], part[0], part[1]);
                mma(sums, i, 2 * j + 1, weights[i][p], part[2], part[3]);
            }
        }
    // </gap>
}
