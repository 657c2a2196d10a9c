constexpr int TILE = 64;
constexpr int STRIP = 32;  // the block's 8 x 64 threads cover 32 columns of the tile at a time

// For tiles that hang over an edge, or whose rows are not aligned: the naive way.
__device__ void transpose_slowly(const float* src, float* dst, int rows, int cols, int row0, int col0) {
    for (int row = row0 + threadIdx.y; row < min(row0 + TILE, rows); row += blockDim.y)
        for (int col = col0 + threadIdx.x; col < min(col0 + TILE, cols); col += blockDim.x)
            dst[col * rows + row] = src[row * cols + col];
}

extern "C" __global__ void transpose_vectors(const float* src, float* dst, int rows, int cols) {
    // <gap> Declare `__shared__ float tile[...][...]`, with your cure for bank conflicts.
    __shared__ float tile[TILE][TILE + 1];
    // </gap>
    int row0 = blockIdx.x * TILE;  // blocks that run together write side by side in dst
    int col0 = blockIdx.y * TILE;
    if (rows % 4 != 0 || cols % 4 != 0 || row0 + TILE > rows || col0 + TILE > cols) {
        transpose_slowly(src, dst, rows, cols, row0, col0);
        return;  // the whole block leaves, so no thread is left waiting at the barrier
    }

    int r = threadIdx.y;
    for (int across = 0; across < TILE; across += STRIP) {
        int c = across + 4 * threadIdx.x;
        // <gap> Load row r, columns c to c + 3, of this block's part of src as one float4, into the tile.
        float4 v = *reinterpret_cast<const float4*>(&src[(row0 + r) * cols + col0 + c]);
        tile[r][c] = v.x;
        tile[r][c + 1] = v.y;
        tile[r][c + 2] = v.z;
        tile[r][c + 3] = v.w;
        // </gap>
    }

    __syncthreads();  // the whole tile is filled before any of it is read

    for (int across = 0; across < TILE; across += STRIP) {
        int c = across + 4 * threadIdx.x;
        // <gap> Gather row r, columns c to c + 3, of this block's part of dst, and store them as one float4.
        float4 v = make_float4(tile[c][r], tile[c + 1][r], tile[c + 2][r], tile[c + 3][r]);
        *reinterpret_cast<float4*>(&dst[(col0 + r) * rows + row0 + c]) = v;
        // </gap>
    }
}
