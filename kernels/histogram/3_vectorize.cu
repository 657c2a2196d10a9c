__device__ void count(int* bins, int key) {
    // <gap> Add 1 to the key's bin.
    atomicAdd(&bins[key], 1);
    // </gap>
}

extern "C" __global__ void histogram_vectors(const unsigned char* x, int* counts, int n) {
    __shared__ int bins[BINS];
    int t = threadIdx.x;

    // <gap> Clear and wait, in C.
    if (t < BINS) bins[t] = 0;
    __syncthreads();  // no key is counted in a bin that is yet to be cleared
    // </gap>

    count_share(bins, x, n);

    // <gap> Wait and merge, in C.
    __syncthreads();  // no bin is merged while keys are still being counted
    if (t < BINS) atomicAdd(&counts[t], bins[t]);
    // </gap>
}
