constexpr int BINS = 256;

// Counts one key. Each pass gives this function a body of its own.
__device__ void count(int* bins, int key);

// Counts the four keys that are packed in `word`.
__device__ void count_four(int* bins, unsigned word) {
    // <gap> Cut out each byte in turn, and `count` it.
    for (int shift = 0; shift < 32; shift += 8)
        count(bins, (word >> shift) & 255);
    // </gap>
}

// Counts all the keys that fall to this thread.
__device__ void count_share(int* bins, const unsigned char* x, int n) {
    const uint4* x16 = reinterpret_cast<const uint4*>(x);
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    int stride = gridDim.x * blockDim.x;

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
    if (first < n % 16) count(bins, x[n - 1 - first]);
    // </gap>
}
