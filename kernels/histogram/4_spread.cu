constexpr int BINS = 256;
constexpr int COPIES = 32;

// The place in `bins` of one copy's counter for one key.
__device__ int slot(int key, int copy) {
    // <gap> Return a place whose bank depends on `copy` alone.
    return key * COPIES + copy;
    // </gap>
}

// Counts the four keys that are packed in `word`.
__device__ void count_four(int* bins, unsigned word, int lane) {
    // <gap> As before, but in this lane's copy.
    for (int shift = 0; shift < 32; shift += 8)
        atomicAdd(&bins[slot((word >> shift) & 255, lane)], 1);
    // </gap>
}

extern "C" __global__ void histogram_spread(const unsigned char* x, int* counts, int n) {
    __shared__ int bins[BINS * COPIES];
    const uint4* x16 = reinterpret_cast<const uint4*>(x);
    int t = threadIdx.x;
    int lane = t % 32;
    int first = blockIdx.x * blockDim.x + t;
    int stride = gridDim.x * blockDim.x;

    // <gap> Clear all the copies: there are now more counters than threads. Then wait.
    for (int place = t; place < BINS * COPIES; place += blockDim.x) bins[place] = 0;
    __syncthreads();  // no key is counted in a bin that is yet to be cleared
    // </gap>

    // <gap> Your loop and your tail from the last pass, counting in this lane's copy.
    for (int group = first; group < n / 16; group += stride) {
        uint4 v = x16[group];
        count_four(bins, v.x, lane);
        count_four(bins, v.y, lane);
        count_four(bins, v.z, lane);
        count_four(bins, v.w, lane);
    }
    if (first < n % 16) atomicAdd(&bins[slot(x[n - 1 - first], lane)], 1);
    // </gap>

    // <gap> Wait. Then thread t adds up the copies of bin t, without conflicts, and merges the total.
    __syncthreads();  // no bin is merged while keys are still being counted
    if (t < BINS) {
        int total = 0;
        for (int step = 0; step < COPIES; ++step)
            total += bins[slot(t, (lane + step) % COPIES)];
        atomicAdd(&counts[t], total);
    }
    // </gap>
}
