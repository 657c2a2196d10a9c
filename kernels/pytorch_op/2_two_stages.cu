// As in lab 08: ask for the memory at this address to be brought into L2. Nobody waits for it.
__device__ void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// <gap> Both kernels. Use `backward_row` from pass 2.
// `partial` has a row for each block.
extern "C" __global__ void __launch_bounds__(1024) rows_per_block(
    const Eight* x, const Eight* weight, const float* rstd, const Eight* dy, Eight* dx, float4* partial,
    int rows, int width) {
    float terms[EIGHTS][8] = {};
    for (int row = blockIdx.x, slot = 0; row < rows; row += gridDim.x, slot ^= 1) {
        if (int next = row + gridDim.x, at = 2 * threadIdx.x; next < rows && at < width)  // once in 32 bytes
            prefetch(&x[next * width + at]), prefetch(&dy[next * width + at]);
        backward_row(terms, x + row * width, weight, rstd[row], dy + row * width, dx + row * width, width, slot);
    }
    for (int e = 0; e < EIGHTS; ++e)
        if (int at = threadIdx.x + e * blockDim.x; at < width) {
            float4* to = &partial[2 * (blockIdx.x * width + at)];
            to[0] = make_float4(terms[e][0], terms[e][1], terms[e][2], terms[e][3]);
            to[1] = make_float4(terms[e][4], terms[e][5], terms[e][6], terms[e][7]);
        }
}

// A block is 32 x 32 threads, and takes 32 columns.
extern "C" __global__ void add_columns(const float* partial, float* dweight, int parts, int cols) {
    __shared__ float sums[32][32];
    int col = 32 * blockIdx.x + threadIdx.x;
    float sum = 0;
    #pragma unroll 8
    for (int part = threadIdx.y; part < parts && col < cols; part += 32) sum += partial[part * cols + col];
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();  // the first warp is about to read them all
    if (threadIdx.y > 0 || col >= cols) return;
    for (int other = 1; other < 32; ++other) sum += sums[other][threadIdx.x];
    dweight[col] = sum;
}
// </gap>
