// Tell wgmma where a swizzled matrix begins, and how far apart its panels and its groups of 8 rows lie.
__device__ Descriptor describe(const half& first) {
    // <gap> Pack the fields, as in the picture.
    constexpr Descriptor PANEL_BYTES = TILE_K * 128, GROUP_BYTES = 8 * 128, SWIZZLE_128 = 1;
    unsigned start = address(&first) % (1 << 18) / 16;
    return start | PANEL_BYTES / 16 << 16 | GROUP_BYTES / 16 << 32 | SWIZZLE_128 << 62;
    // </gap>
}

// Start one step for one warpgroup: the 64 rows of `a` from `top` on, times the whole tile of `b`.
__device__ void multiply(Accumulators& sums, const Tiles& tiles, int top) {
    // <gap> Start the step's products, as one group. Do not wait for them.
    begin_products();
    for (int p = 0; p < TILE_K; p += 16)
        wgmma(sums, describe(tiles.a[top][p]), describe(tiles.b[0][p][0]));
    commit_products();
    // </gap>
}

// Takes the place of ByWarps. Each warpgroup makes 64 rows of the block's tile, and each of its warps holds 16.
struct ByWarpgroups {
    using Sums = Accumulators;
    int warp = threadIdx.x / 32;
    int top = warp / 4 * 64;

    __device__ void accumulate(Sums& sums, const Tiles& tiles) {
        multiply(sums, tiles, top);
        wait_for_products<0>(sums);
    }
    __device__ void store(float* c, int row0, int col0, int n, const Sums& sums) const {
        store_fragments(&c[(row0 + 16 * warp) * n + col0], sums, n);
    }
};
