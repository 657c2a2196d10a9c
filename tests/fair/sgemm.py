"""A float32 product in any shape, for labs 10 and 11. It shares no line with the model solutions."""

import cupy as cp
import numpy as np

from kernellab import ceil_div

SOURCE = r"""
constexpr int X = BN / TN, Y = BM / TM, NT = X * Y;
__device__ void put(float* to, const float* from, bool real) {
    if (STAGES == 0) *to = real ? *from : 0.0f;
    else asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;"
                      ::"r"(unsigned(__cvta_generic_to_shared(to))), "l"(from), "r"(real ? 4 : 0) : "memory");
}
__device__ int at(int t, int threads, int i, int count) {
    return STRIDED ? t + threads * i : count % 4 ? t * count + i : (i / 4 * threads + t) * 4 + i % 4;
}
extern "C" __global__ void k(const float* A, const float* B, float* C, int M, int N, int K) {
    constexpr int S = STAGES ? STAGES : 1;
    __shared__ __align__(16) float a[S][BK][BM + PAD], b[S][BK][BN], junk[NT];
    int t = threadIdx.x, x = t % X, y = t / X, r0 = blockIdx.y * BM, c0 = blockIdx.x * BN;
    if (PAIRED) x = t / 2 % X, y = t / 2 / X * 2 + t % 2;
    if (r0 >= M) return;
    auto load = [&](int s, int p) {
        if (WIDE && K % 4 == 0 && N % 4 == 0 && r0 + BM <= M && c0 + BN <= N && p + BK <= K) {
            for (int i = 4 * t; i < BM * BK; i += 4 * NT) {
                float4 v = *(const float4*)&A[(r0 + i / BK) * K + p + i % BK];
                float* to = &a[s][i % BK][i / BK];
                to[0] = v.x, to[BM + PAD] = v.y, to[2 * (BM + PAD)] = v.z, to[3 * (BM + PAD)] = v.w;
            }
            for (int i = 4 * t; i < BN * BK; i += 4 * NT)
                *(float4*)&b[s][i / BN][i % BN] = *(const float4*)&B[(p + i / BN) * N + c0 + i % BN];
        } else if (p < K) {
            for (int i = t; i < BM * BK; i += NT)
                put(&a[s][i % BK][i / BK], &A[(r0 + i / BK) * K + p + i % BK], r0 + i / BK < M && p + i % BK < K);
            for (int i = t; i < BN * BK; i += NT)
                put(&b[s][i / BN][i % BN], &B[(p + i / BN) * N + c0 + i % BN], p + i / BN < K && c0 + i % BN < N);
        }
        if (STAGES) asm volatile("cp.async.commit_group;" ::: "memory");
    };
    float sums[TM][TN] = {};
    for (int s = 0; s < S - 1; ++s) load(s, s * BK);
    for (int p = 0, s = 0; p < K; p += BK, s = (s + 1) % S) {
        __syncthreads();
        load((s + S - 1) % S, p + (S - 1) * BK);
        if (STAGES) asm volatile("cp.async.wait_group %0;" ::"n"(IMPATIENT ? 0 : S - 1) : "memory");
        __syncthreads();
        if (TOKEN) put(&junk[t], A, true);
        #pragma unroll 2
        for (int d = 0; d < BK; ++d)
            #pragma unroll
            for (int i = 0; i < TM; ++i)
                #pragma unroll
                for (int j = 0; j < TN; ++j)
                    sums[i][j] += *(QUALIFIER float*)&a[s][d][at(y, Y, i, TM)]
                                * *(QUALIFIER float*)&b[s][d][at(x, X, j, TN)];
        if (TOKEN) asm volatile("cp.async.wait_all;" ::: "memory");
    }
    #pragma unroll
    for (int i = 0; i < TM; ++i)
        #pragma unroll
        for (int j = 0; j < TN; ++j) {
            int r = r0 + at(y, Y, i, TM), c = c0 + at(x, X, j, TN);
            if (r < M && c < N) C[r * N + c] = sums[i][j];
        }
}
"""
PLAIN = dict.fromkeys(("STAGES", "PAD", "WIDE", "STRIDED", "PAIRED", "IMPATIENT", "TOKEN"), 0) | {
    "QUALIFIER": "const"
}


def product(tile, sums, rows_of_blocks=1, **options):
    """`tile` is the block's (m, n, k), and `sums` the thread's (m, n). STAGES=0 copies through registers."""
    names = dict(zip(("BM", "BN", "BK", "TM", "TN"), (*tile, *sums), strict=True)) | PLAIN | options
    kernel = cp.RawKernel(SOURCE, "k", options=tuple(f"-D{name}={value}" for name, value in names.items()))

    def host(a, b, c):
        (m, k), n = a.shape, b.shape[1]
        grid = (ceil_div(n, tile[1]), rows_of_blocks * ceil_div(m, tile[0]))
        threads = tile[0] // sums[0] * tile[1] // sums[1]
        kernel(grid, (threads,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))

    return host
