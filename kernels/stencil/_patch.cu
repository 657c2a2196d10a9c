constexpr int STRIP = 4;  // a thread finds STRIP rows of 4 pixels
using Patch = float[STRIP + 2][6];  // those pixels, and their halo

__device__ int clamp(int index, int size) { return min(max(index, 0), size - 1); }

// The strength at p[r][c].
__device__ float sobel(const Patch& p, int r, int c) {
    float gx = (p[r - 1][c + 1] - p[r - 1][c - 1]) + 2 * (p[r][c + 1] - p[r][c - 1])
             + (p[r + 1][c + 1] - p[r + 1][c - 1]);
    float gy = (p[r + 1][c - 1] + 2 * p[r + 1][c] + p[r + 1][c + 1])
             - (p[r - 1][c - 1] + 2 * p[r - 1][c] + p[r - 1][c + 1]);
    return gx * gx + gy * gy;
}

// Fills the patch, so that patch[1][1] is image[row0, col0].
__device__ void load_patch(Patch& patch, const float* image, int row0, int col0, int rows, int cols) {
    if (cols % 4 != 0) {  // the rows are not aligned: one float at a time
        for (int r = 0; r < STRIP + 2; ++r)
            for (int c = 0; c < 6; ++c)
                patch[r][c] = image[clamp(row0 + r - 1, rows) * cols + clamp(col0 + c - 1, cols)];
        return;
    }
    for (int r = 0; r < STRIP + 2; ++r) {
        const float* line = &image[clamp(row0 + r - 1, rows) * cols];
        // <gap> Fill patch[r]: four pixels of `line` with one load, and the neighbour on each side.
        float4 v = *reinterpret_cast<const float4*>(&line[col0]);
        patch[r][0] = line[clamp(col0 - 1, cols)];
        patch[r][1] = v.x;
        patch[r][2] = v.y;
        patch[r][3] = v.z;
        patch[r][4] = v.w;
        patch[r][5] = line[clamp(col0 + 4, cols)];
        // </gap>
    }
}

// Finds the strengths of this thread's pixels, and hands them to the epilogue: four at a time if it can.
template <typename Epilogue>
__device__ void sobel_patch(const float* image, int rows, int cols, Epilogue epilogue) {
    int col0 = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    int row0 = blockIdx.y * STRIP;
    if (col0 >= cols) return;
    Patch patch;
    load_patch(patch, image, row0, col0, rows, cols);

    #pragma unroll
    for (int r = 0; r < STRIP; ++r) {
        int at = (row0 + r) * cols + col0;
        float s[4];
        for (int c = 0; c < 4; ++c) s[c] = sobel(patch, r + 1, c + 1);
        if (row0 + r < rows && cols % 4 == 0) {
            epilogue.store4(at, make_float4(s[0], s[1], s[2], s[3]));
        } else if (row0 + r < rows) {
            for (int c = 0; c < 4; ++c)
                if (col0 + c < cols) epilogue.store(at + c, s[c]);
        }
    }
}
