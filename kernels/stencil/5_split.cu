// The epilogue that stores the strengths as they are.
struct StoreStrengths {
    float* strength;

    // <gap> Its two methods. Four strengths go out as one float4.
    __device__ void store(int at, float s) { strength[at] = s; }
    __device__ void store4(int at, float4 s) { *reinterpret_cast<float4*>(&strength[at]) = s; }
    // </gap>
};

extern "C" __global__ void sobel_vectors(const float* image, float* strength, int rows, int cols) {
    sobel_patch(image, rows, cols, StoreStrengths{strength});
}

// This stage needs no neighbours, so it treats the image as one row of n pixels.
extern "C" __global__ void threshold_vectors(
    const float* strength, float threshold, unsigned char* edges, int n) {
    StoreEdges epilogue{threshold, edges};
    int at = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (at + 4 <= n) {
        // <gap> Load four strengths as one float4, and hand them to the epilogue.
        float4 s = *reinterpret_cast<const float4*>(&strength[at]);
        epilogue.store4(at, s);
        // </gap>
    } else {
        for (int i = at; i < n; ++i) epilogue.store(i, strength[i]);
    }
}
