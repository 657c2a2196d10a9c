#include <cuda_fp16.h>

extern "C" __global__ void matmul_naive(const half* a, const half* b, float* c, int n, int k) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    float total = 0;
    for (int p = 0; p < k; ++p) total += __half2float(a[row * k + p]) * __half2float(b[p * n + col]);
    c[row * n + col] = total;
}
