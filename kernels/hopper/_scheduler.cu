constexpr int BAND = 2048;  // rows of c

// Where tile number `tile` begins. The numbers run down each column of a band, and then on to the next band.
struct Corner { int row0, col0; };
__device__ Corner corner_of(int tile, int m, int n) {
    // <gap> Find the band, and then the tile's place in it. The last band may be short.
    int per_band = BAND / TILE_M * (n / TILE_N);
    int band_top = tile / per_band * BAND, in_band = tile % per_band;
    int height = min(BAND, m - band_top) / TILE_M;  // in tiles
    return {band_top + in_band % height * TILE_M, in_band / height * TILE_N};
    // </gap>
}

// The epilogue so far: each lane stores its accumulators straight to c.
struct DirectEpilogue {
    float* c;
    int n;

    // A consumer warp calls it after each tile. The block's tile begins at c[row0][col0].
    __device__ void store(int warp, int row0, int col0, const Accumulators& sums) {
        store_fragments(&c[(row0 + 16 * warp) * n + col0], sums, n);
    }
    // A consumer warp calls it after its last tile.
    __device__ void finish() {}
};

// The steps along k that this block takes for each of its tiles. Until pass 7, that is all of them.
struct Steps { int first, count; };
__device__ Steps all_of(int k) { return {0, k / TILE_K}; }

// Every thread calls it, to take the block through all its tiles.
template <auto steps_of = all_of, class AnyRing, class Epilogue>
__device__ void run_tiles(AnyRing& ring, Epilogue epilogue, const TensorMap& a, const TensorMap& b,
                          int m, int n, int k) {
    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    auto [first_step, steps] = steps_of(k);
    // <gap> The two roles of pass 3's kernel, each in a loop over this block's tiles.
    int tile_count = m / TILE_M * (n / TILE_N);
    unsigned turn = 0;
    if (warp < WARPS) {
        for (int tile = blockIdx.x; tile < tile_count; tile += gridDim.x) {
            auto [row0, col0] = corner_of(tile, m, n);
            Accumulators sums = {};
            consume(ring, sums, warp / 4 * 64, turn, steps);
            turn += steps;
            epilogue.store(warp, row0, col0, sums);
        }
        epilogue.finish();
    } else if (threadIdx.x % 32 == 0) {
        for (int tile = blockIdx.x; tile < tile_count; tile += gridDim.x) {
            auto [row0, col0] = corner_of(tile, m, n);
            for (int step = first_step; step < first_step + steps; ++step)
                produce(ring, turn++, a, b, row0, col0, step * TILE_K);
        }
    }
    // </gap>
}
