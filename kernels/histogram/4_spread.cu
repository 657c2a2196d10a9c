constexpr int COPIES = 32;

// The place in `bins` of one copy's counter for one key.
__device__ int slot(int key, int copy) {
    // <gap> Return a place whose bank depends on `copy` alone.
    return key * COPIES + copy;
    // </gap>
}

__device__ void count(int* bins, int key) {
    // <gap> Add 1 to the key's counter in this lane's copy.
    int t = threadIdx.x;
    atomicAdd(&bins[slot(key, t % 32)], 1);
    // </gap>
}

extern "C" __global__ void histogram_spread(const unsigned char* x, int* counts, int n) {
    __shared__ int bins[BINS * COPIES];
    int t = threadIdx.x;
    int lane = t % 32;

    // <gap> Clear all the copies: there are now more counters than threads. Then wait.
    for (int place = t; place < BINS * COPIES; place += blockDim.x) bins[place] = 0;
    __syncthreads();  // no key is counted in a bin that is yet to be cleared
    // </gap>

    count_share(bins, x, n);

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
