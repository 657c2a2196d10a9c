#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define EACH(i, n) for (int i = THREAD; i < n; i += gridDim.x * blockDim.x)
// ----
KERNEL triad(const float* a, const float* b, float* c, int n) {
    int i = THREAD;
    if (i < n) c[i] = a[i] + 3 * b[i];
}
// ----
KERNEL triad_loop(const float* a, const float* b, float* c, int n) { EACH(i, n) c[i] = a[i] + 3 * b[i]; }
// ----
KERNEL triad_chunks(const float* a, const float* b, float* c, int n) {
    int each = n / (gridDim.x * blockDim.x);
    for (int i = THREAD * each; i < (THREAD + 1) * each; ++i) c[i] = a[i] + 3 * b[i];
}
// ----
KERNEL copy(const TYPE* a, TYPE* b, int n) { EACH(i, n) b[i] = a[i]; }
// ----
KERNEL fill(float* a, int n, int stride) { EACH(i, n) a[(size_t)i * stride] = i; }
// ----
KERNEL strided(const float* a, float* b, int n, int stride) { EACH(i, n) b[i] = a[(size_t)i * stride]; }
// ----
KERNEL gather(const float* a, const int* at, float* b, int n) { EACH(i, n) b[i] = a[at[i]]; }
// ----
KERNEL scatter(const float* a, const int* at, float* b, int n) { EACH(i, n) b[at[i]] = a[i]; }
// ----
KERNEL tally(const int* at, TYPE* bins, int n) { EACH(i, n) atomicAdd(&bins[at[i]], (TYPE)1); }
// ----
KERNEL tally_shared(const int* at, TYPE* bins, int n, int count) {
    __shared__ TYPE own[4096];
    for (int k = threadIdx.x; k < count; k += blockDim.x) own[k] = 0;
    __syncthreads();
    EACH(i, n) atomicAdd(&own[at[i]], (TYPE)1);
    __syncthreads();
    for (int k = threadIdx.x; k < count; k += blockDim.x) atomicAdd(&bins[k], own[k]);
}
// ----
KERNEL compact(const float* a, float* kept, int* count, int n) {
    EACH(i, n) if (a[i] < 0.3f) kept[atomicAdd(count, 1)] = a[i];
}
// ----
KERNEL dot(const float* a, const float* b, float* total, int n) {
    __shared__ float part[1024];
    float sum = 0;
    EACH(i, n) sum += a[i] * b[i];
#if WAY == 0
    atomicAdd(total, sum);
#elif WAY == 1
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
#else
    part[threadIdx.x] = sum;
    for (int d = blockDim.x / 2; d; d /= 2) {
        __syncthreads();
        if (threadIdx.x < d) part[threadIdx.x] += part[threadIdx.x + d];
    }
    if (threadIdx.x == 0) atomicAdd(total, part[0]);
#endif
}
// ----
KERNEL horner(const TYPE* a, TYPE* b, int n, int terms) {
    EACH(i, n) {
        TYPE x = a[i], y = 0;
        for (int k = 0; k < terms; ++k) y = y * x + (TYPE)0.37;
        b[i] = y;
    }
}
// ----
KERNEL repeat(const TYPE* a, TYPE* b, int n, int times) {
    EACH(i, n) {
        TYPE x = a[i];
        for (int k = 0; k < times; ++k) x = STEP;
        b[i] = x;
    }
}
// ----
KERNEL follow(const int* next, int* out, int steps) {
    int at = THREAD;
    for (int k = 0; k < steps; ++k) at = next[at];
    out[THREAD] = at;
}
// ----
KERNEL branches(const float* a, float* b, int n, int shift) {
    int i = THREAD;
    float x = a[i];
    switch (i >> shift & 3) {
        case 0: for (int k = 0; k < n; ++k) x = x * x + 0.1f; break;
        case 1: for (int k = 0; k < n; ++k) x = x * 0.9f + 0.2f; break;
        case 2: for (int k = 0; k < n; ++k) x = fmaxf(x * 0.7f, 0.3f); break;
        default: for (int k = 0; k < n; ++k) x = 1 - x * x;
    }
    b[i] = x;
}
// ----
KERNEL mandelbrot(int* out, int side, int most) {
    int col = THREAD, row = blockIdx.y * blockDim.y + threadIdx.y, k = 0;
    TYPE a = 3.0f * col / side - 2, b = 3.0f * row / side - 1.5f, x = 0, y = 0;
    for (; k < most && x * x + y * y < 4; ++k) {
        TYPE t = x * x - y * y + a;
        y = 2 * x * y + b;
        x = t;
    }
    out[row * side + col] = k;
}
// ----
KERNEL private_table(const int* at, float* out, int rounds) {
    float own[SIZE];
    for (int k = 0; k < SIZE; ++k) own[k] = k;
    unsigned state = at[THREAD / SHARING];
    for (int k = 0; k < rounds; ++k) {
        state = state * 1664525 + 1013904223;
        own[(state >> 16) % SIZE] += k;
    }
    out[THREAD] = own[state % SIZE];
}
// ----
KERNEL banks(float* out, int stride, int rounds) {
    __shared__ TYPE cells[2048];
    for (int k = threadIdx.x; k < 2048; k += blockDim.x) cells[k] = k;
    __syncthreads();
    TYPE sum = 0;
    for (int k = 0; k < rounds; ++k) sum += cells[(threadIdx.x * stride + k) % 2048];
    out[THREAD] = sum;
}
// ----
KERNEL heat(const float* a, float* b, int n) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    for (int z = blockIdx.z * DEPTH; z < (blockIdx.z + 1) * DEPTH; ++z) {
        if (x < 1 || y < 1 || z < 1 || x > n - 2 || y > n - 2 || z > n - 2) continue;
        int i = (z * n + y) * n + x;
        b[i] = a[i] + 0.1f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - n * n] + a[i + n * n]);
    }
}
// ----
KERNEL convolve(const float* a, const float* weights, float* b, int n, int radius) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int j = -RADIUS; j <= RADIUS; ++j)
        for (int i = -RADIUS; i <= RADIUS; ++i)
            sum += weights[(j + RADIUS) * 16 + i + RADIUS] * a[min(max(y + j, 0), n - 1) * n + min(max(x + i, 0), n - 1)];
    b[y * n + x] = sum;
}
// ----
KERNEL product(const TYPE* a, const TYPE* b, TYPE* c, int n) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y, row = SWAP ? x : y, col = SWAP ? y : x;
    TYPE sum = 0;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}
// ----
KERNEL product_tiled(const float* a, const float* b, float* c, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + col];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + col] = sum;
}
// ----
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL product_wmma(const half* a, const half* b, float* c, int n) {
    int row = (blockIdx.y * blockDim.y + threadIdx.y) * 16 * TILES, col = THREAD / 32 * 16 * TILES;
    fragment<matrix_a, 16, 16, 16, half, row_major> left[TILES];
    fragment<matrix_b, 16, 16, 16, half, col_major> right[TILES];
    fragment<accumulator, 16, 16, 16, float> sums[TILES][TILES];
    for (int i = 0; i < TILES * TILES; ++i) fill_fragment(sums[i / TILES][i % TILES], 0);
    for (int k = 0; k < n; k += 16) {
        for (int i = 0; i < TILES; ++i) {
            load_matrix_sync(left[i], a + (row + 16 * i) * n + k, n);
            load_matrix_sync(right[i], b + (col + 16 * i) * n + k, n);
        }
        #pragma unroll
        for (int i = 0; i < TILES * TILES; ++i)
            mma_sync(sums[i / TILES][i % TILES], left[i / TILES], right[i % TILES], sums[i / TILES][i % TILES]);
    }
    #pragma unroll
    for (int i = 0; i < TILES * TILES; ++i)
        store_matrix_sync(c + (row + i / TILES * 16) * n + col + i % TILES * 16, sums[i / TILES][i % TILES], n, mem_row_major);
}
// ----
KERNEL matvec_threads(const float* a, const float* x, float* y, int n, int down, int across) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[THREAD * down + k * across] * x[k];
    y[THREAD] = sum;
}
// ----
KERNEL matvec_warps(const float* a, const float* x, float* y, int n) {
    float sum = 0;
    for (int k = threadIdx.x % 32; k < n; k += 32) sum += a[THREAD / 32 * n + k] * x[k];
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x % 32 == 0) y[THREAD / 32] = sum;
}
// ----
KERNEL bodies(const float4* p, float* out, int n) {
    __shared__ float4 tile[256];
    float4 me = p[THREAD];
    float pull = 0;
    for (int start = 0; start < n; start += 256) {
        if (TILED) { __syncthreads(); tile[threadIdx.x] = p[start + threadIdx.x]; __syncthreads(); }
        for (int k = 0; k < 256; ++k) {
            float4 q = TILED ? tile[k] : p[start + k];
            float x = q.x - me.x, y = q.y - me.y, z = q.z - me.z, d = x * x + y * y + z * z + 0.01f;
            pull += q.w * x * INVERSE;
        }
    }
    out[THREAD] = pull;
}
// ----
KERNEL search(const int* sorted, const int* wanted, int* out, int size) {
    int low = 0, high = size, key = wanted[THREAD];
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1; else high = middle;
    }
    out[THREAD] = low;
}
// ----
KERNEL bitonic(const float* a, float* b) {
    __shared__ float s[1024];
    int t = threadIdx.x;
    s[t] = a[THREAD];
    __syncthreads();
    for (int k = 2; k <= blockDim.x; k *= 2)
        for (int j = k / 2; j; j /= 2) {
            int u = t ^ j;
            if (u > t && (s[t] > s[u]) == !(t & k)) { float v = s[t]; s[t] = s[u]; s[u] = v; }
            __syncthreads();
        }
    b[THREAD] = s[t];
}
// ----
KERNEL particles(float* p, int n, int apart, int next) {
    EACH(i, n) for (int k = 0; k < 3; ++k) p[i * next + k * apart] += 0.1f * p[i * next + (k + 3) * apart];
}
// ----
KERNEL triangle(const float* a, float* b) {
    float sum = 0;
    for (int k = 0; k < THREAD; ++k) sum += fabsf(a[k] - a[THREAD]);
    b[THREAD] = sum;
}
// ----
// Each thread walks a stretch of its own. These show how many lines each cache keeps.
KERNEL own_stretch(const float* a, float* b, int length) {
    float sum = 0;
    #pragma unroll 1
    for (int i = THREAD * length; i < (THREAD + 1) * length; ++i) {
        sum += a[i];
        if (WRITES) b[i] = sum;
    }
    if (sum < 0) *b = sum;
}
