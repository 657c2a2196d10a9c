// One thread starts to fill a stage: with `a` from [row0][k0] on, and `b` from [k0][col0] on.
__device__ void load(Tiles& tiles, Barrier& full, const TensorMap& a, const TensorMap& b,
                     int row0, int col0, int k0) {
    // <gap> Say how many bytes will come. Then copy one box of `a`, and one of `b` for each panel.
    arrive_and_expect(full, sizeof(Tiles));
    copy_box(tiles.a, a, row0, k0, full);
    for (int panel = 0; panel < PANELS; ++panel)
        copy_box(tiles.b[panel], b, k0, col0 + 64 * panel, full);
    // </gap>
}

template <class Multiplier>
__global__ void __launch_bounds__(32 * WARPS, 1)
matmul_tma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, float* c, int n, int k) {
    Tiles* tiles = shared->tiles;
    Barrier* full = shared->full;
    if (threadIdx.x == 0)
        for (int stage = 0; stage < STAGES; ++stage) set_up(full[stage], 1);
    __syncthreads();  // the barriers are ready

    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int steps = k / TILE_K;
    Multiplier multiplier;
    auto fetch = [&](int step) {
        if (threadIdx.x == 0 && step < steps)
            load(tiles[step % STAGES], full[step % STAGES], a, b, row0, col0, step * TILE_K);
    };

    typename Multiplier::Sums sums = {};
    for (int step = 0; step < STAGES - 1; ++step) fetch(step);
    for (int step = 0; step < steps; ++step) {
        // <gap> Refill the stage that has come free. Multiply this step's, once it is full.
        __syncthreads();  // nobody is still reading the last step's stage
        fetch(step + STAGES - 1);
        wait(full[step % STAGES], step / STAGES);
        multiplier.accumulate(sums, tiles[step % STAGES]);
        // </gap>
    }
    multiplier.store(c, row0, col0, n, sums);
}
