__device__ void copy8_async(half& to, const half& from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(&to)), "l"(&from) : "memory");
}
__device__ void commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING>
__device__ void wait_for_groups() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

// Each thread starts 12 copies of 16 bytes. `a` and `b` point to the corners of the two tiles.
__device__ void load_by_threads(Tiles& tiles, const half* a, const half* b, int n, int k) {
    unsigned r = threadIdx.x / 8, c = threadIdx.x % 8 * 8;
    for (int down = 0; down < TILE_M; down += 4 * WARPS)
        copy8_async(tiles.a[r + down][place(r, c)], a[(r + down) * k + c]);
    for (int panel = 0; panel < PANELS; ++panel)
        for (int down = 0; down < TILE_K; down += 4 * WARPS)
            copy8_async(tiles.b[panel][r + down][place(r, c)], b[(r + down) * n + 64 * panel + c]);
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, 1)
matmul_start(const half* a, const half* b, float* c, int n, int k) {
    extern __shared__ Tiles tiles[];  // STAGES of them: the launch gives the size
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    int steps = k / TILE_K;
    ByWarps multiplier;
    auto fetch = [&](int step) {
        int k0 = step * TILE_K;
        if (step < steps) load_by_threads(tiles[step % STAGES], &a[row0 * k + k0], &b[k0 * n + col0], n, k);
        commit_group();
    };

    ByWarps::Sums sums = {};
    for (int step = 0; step < STAGES - 1; ++step) fetch(step);
    for (int step = 0; step < steps; ++step) {
        // <gap> From lab 12: your step of the ring, with `multiplier.accumulate` to do the multiplying.
        wait_for_groups<STAGES - 2>();
        __syncthreads();  // this step's stage is full, and nobody is still reading the last step's
        fetch(step + STAGES - 1);
        multiplier.accumulate(sums, tiles[step % STAGES]);
        // </gap>
    }
    multiplier.store(c, row0, col0, n, sums);
}
