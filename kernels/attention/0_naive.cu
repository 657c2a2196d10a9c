#include <cuda_fp16.h>

constexpr int DIM = 64;  // the length of a row of q, k, v and out
constexpr int TILE = 16;

// scores = q @ k.T / 8
extern "C" __global__ void score(const half* q, const half* k, float* scores, int keys) {
    __shared__ float q_tile[TILE][DIM + 1], k_tile[TILE][DIM + 1];
    int x = threadIdx.x, y = threadIdx.y;
    int query0 = blockIdx.y * TILE, key0 = blockIdx.x * TILE;
    for (int d = x; d < DIM; d += TILE) {
        q_tile[y][d] = q[(query0 + y) * DIM + d];
        k_tile[y][d] = k[(key0 + y) * DIM + d];
    }
    __syncthreads();
    float sum = 0;
    for (int d = 0; d < DIM; ++d) sum += q_tile[y][d] * k_tile[x][d];
    scores[(query0 + y) * keys + key0 + x] = sum / 8;
}

// Each warp turns one row of scores into weights, in place.
extern "C" __global__ void softmax(float* scores, int keys) {
    float* row = &scores[(blockIdx.x * blockDim.y + threadIdx.y) * keys];
    float largest = -1e30f, total = 0;
    for (int key = threadIdx.x; key < keys; key += 32) largest = fmaxf(largest, row[key]);
    for (int far = 16; far > 0; far /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, far));
    for (int key = threadIdx.x; key < keys; key += 32) total += expf(row[key] - largest);
    for (int far = 16; far > 0; far /= 2) total += __shfl_xor_sync(~0u, total, far);
    for (int key = threadIdx.x; key < keys; key += 32) row[key] = expf(row[key] - largest) / total;
}

// out = weights @ v
extern "C" __global__ void mix(const float* weights, const half* v, half* out, int keys) {
    __shared__ float w_tile[TILE][TILE], v_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int query = blockIdx.y * TILE + y, d = blockIdx.x * TILE + x;
    float sum = 0;
    for (int key0 = 0; key0 < keys; key0 += TILE) {
        w_tile[y][x] = weights[query * keys + key0 + x];
        v_tile[y][x] = v[(key0 + y) * DIM + d];
        __syncthreads();
        for (int j = 0; j < TILE; ++j) sum += w_tile[y][j] * v_tile[j][x];
        __syncthreads();  // nobody is still reading the tiles
    }
    out[query * DIM + d] = sum;
}
