constexpr int BINS = 256;

// Counts the four keys that are packed in `word`.
__device__ void count_four(int* bins, unsigned word) {
    // <gap> Cut out each byte in turn, and add 1 to its bin.
    for (int shift = 0; shift < 32; shift += 8)
        atomicAdd(&bins[(word >> shift) & 255], 1);
    // </gap>
}

extern "C" __global__ void histogram_vectors(const unsigned char* x, int* counts, int n) {
    __shared__ int bins[BINS];
    const uint4* x16 = reinterpret_cast<const uint4*>(x);
    int t = threadIdx.x;
    int first = blockIdx.x * blockDim.x + t;
    int stride = gridDim.x * blockDim.x;

    // <gap> Clear and wait, as before.
    if (t < BINS) bins[t] = 0;
    __syncthreads();  // no key is counted in a bin that is yet to be cleared
    // </gap>

    for (int group = first; group < n / 16; group += stride) {
        // <gap> Load one uint4, and count its four words.
        uint4 v = x16[group];
        count_four(bins, v.x);
        count_four(bins, v.y);
        count_four(bins, v.z);
        count_four(bins, v.w);
        // </gap>
    }

    // <gap> The tail: the first n % 16 threads of the grid each count one of the keys that are left.
    if (first < n % 16) atomicAdd(&bins[x[n - 1 - first]], 1);
    // </gap>

    // <gap> Wait and merge, as before.
    __syncthreads();  // no bin is merged while keys are still being counted
    if (t < BINS) atomicAdd(&counts[t], bins[t]);
    // </gap>
}
