// The epilogue that compares each strength with the threshold.
struct StoreEdges {
    float threshold;
    unsigned char* edges;

    __device__ void store(int at, float s) { edges[at] = s > threshold; }

    __device__ void store4(int at, float4 s) {
        // <gap> Compare the four strengths, and store the results at edges[at] as one uchar4.
        uchar4 found = make_uchar4(s.x > threshold, s.y > threshold, s.z > threshold, s.w > threshold);
        *reinterpret_cast<uchar4*>(&edges[at]) = found;
        // </gap>
    }
};

extern "C" __global__ void edges_vectors(
    const float* image, float threshold, unsigned char* edges, int rows, int cols) {
    sobel_patch(image, rows, cols, StoreEdges{threshold, edges});
}
