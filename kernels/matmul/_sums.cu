constexpr int TILE_M = 128, TILE_N = 128, TILE_K = 16;  // a block's tile of c, and its step along k
constexpr int THREAD_M = 8, THREAD_N = 8;               // a thread's share of that tile
constexpr int DOWN = TILE_M / THREAD_M, ACROSS = TILE_N / THREAD_N;  // the block's threads, as a table
constexpr int THREADS = DOWN * ACROSS;
using Sums = float[THREAD_M][THREAD_N];

__device__ void add_outer_product(Sums& sums, const float (&a_part)[THREAD_M], const float (&b_part)[THREAD_N]) {
    // <gap> Add the outer product of a_part and b_part to sums.
    for (int i = 0; i < THREAD_M; ++i)
        for (int j = 0; j < THREAD_N; ++j) sums[i][j] += a_part[i] * b_part[j];
    // </gap>
}
