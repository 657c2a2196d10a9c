// <gap> Paste your source from pass 5.
constexpr int THREADS = 256;
constexpr int PER_THREAD = 4;
constexpr int TILE = THREADS * PER_THREAD;
constexpr int LONG_ROW = 32;  // a row with more slots than this gets the whole warp
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

// Called by a whole warp together. Each lane gets the sum of its own range of slots.
__device__ float sum_ranges(const float* products, int begin, int end) {
    int lane = threadIdx.x % 32;
    bool is_long = end - begin > LONG_ROW;
    float total = 0.0f;
    if (!is_long)
        for (int slot = begin; slot < end; ++slot) total += products[slot];

    unsigned waiting = __ballot_sync(ALL_LANES, is_long);
    while (waiting) {
        int owner = __ffs(waiting) - 1;
        int owner_begin = __shfl_sync(ALL_LANES, begin, owner);
        int owner_end = __shfl_sync(ALL_LANES, end, owner);
        float part = 0.0f;
        for (int slot = owner_begin + lane; slot < owner_end; slot += 32) part += products[slot];
        part = warp_sum(part);
        if (lane == owner) total = part;
        waiting &= waiting - 1;  // clears the lowest bit that is set
    }
    return total;
}

// y += A x
extern "C" __global__ void add_product(const int* offsets, const int* columns, const float* values,
                                       const float* x, float* y, const int* first_rows, int nonzeros) {
    __shared__ float products[TILE];
    int thread = threadIdx.x, lane = thread % 32;
    int start = blockIdx.x * TILE;
    int first = first_rows[blockIdx.x], last = first_rows[blockIdx.x + 1];

    // Ask for all of this thread's nonzeros before waiting for any. __ldcs says that they are read only once.
    int column[PER_THREAD];
    float value[PER_THREAD];
    for (int j = 0; j < PER_THREAD; ++j) {
        int k = start + j * THREADS + thread;
        column[j] = k < nonzeros ? __ldcs(&columns[k]) : 0;
        value[j] = k < nonzeros ? __ldcs(&values[k]) : 0.0f;
    }
    for (int j = 0; j < PER_THREAD; ++j) products[j * THREADS + thread] = value[j] * x[column[j]];
    __syncthreads();  // a row's products were made by other threads

    // The loop tests lane 0's row, so that a warp stays together. A lane with no row has an empty range.
    for (int row = first + thread; row - lane <= last; row += THREADS) {
        int begin = 0, end = 0;
        if (row <= last) {
            begin = max(offsets[row] - start, 0);
            end = min(offsets[row + 1] - start, TILE);
        }
        float total = sum_ranges(products, begin, end);
        if (begin < end) atomicAdd(&y[row], total);
    }
}

extern "C" __global__ void start_ranks(float* rank, int nodes) {
    int node = blockIdx.x * THREADS + threadIdx.x;
    if (node < nodes) rank[node] = 1.0f / nodes;
}

extern "C" __global__ void add_lost(const unsigned char* dangling, const float* rank, float* lost, int nodes) {
    float total = 0.0f;
    for (int node = blockIdx.x * THREADS + threadIdx.x; node < nodes; node += gridDim.x * THREADS)
        if (dangling[node]) total += rank[node];
    total = warp_sum(total);
    if (threadIdx.x % 32 == 0 && total != 0.0f) atomicAdd(lost, total);
}

extern "C" __global__ void update_ranks(float* sums, const float* lost, float* rank, float damping, int nodes) {
    int node = blockIdx.x * THREADS + threadIdx.x;
    if (node >= nodes) return;
    rank[node] = damping * (sums[node] + *lost / nodes) + (1.0f - damping) / nodes;
    sums[node] = 0.0f;
}
// </gap>
