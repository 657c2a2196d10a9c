#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
__device__ inline float warp_sum(float value) {
    for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(~0u, value, d);
    return value;
}
__device__ inline unsigned scramble(unsigned key) {
    key *= 0x85ebca6bu;
    return (key ^ key >> 13) * 0xc2b2ae35u;
}
// ----
KERNEL bias_relu(const float* x, const float* bias, float* out, int width) {
    int i = THREAD;
    out[i] = fmaxf(x[i] + bias[i % width], 0);
}
// ----
KERNEL bias_relu4(const float4* x, const float4* bias, float4* out, int width) {
    int i = THREAD;
    float4 v = x[i], b = bias[i % (width / 4)];
    out[i] = make_float4(fmaxf(v.x + b.x, 0), fmaxf(v.y + b.y, 0), fmaxf(v.z + b.z, 0), fmaxf(v.w + b.w, 0));
}
// ----
// TEAM threads share a row: one, or a warp.
KERNEL layer_norm(const float* x, const float* gain, float* out, int width) {
    int row = THREAD / TEAM, lane = THREAD % TEAM;
    const float* in = x + row * width;
    float sum = 0, squares = 0;
    for (int i = lane; i < width; i += TEAM) sum += in[i];
    float mean = (TEAM > 1 ? warp_sum(sum) : sum) / width;
    for (int i = lane; i < width; i += TEAM) squares += (in[i] - mean) * (in[i] - mean);
    float scale = rsqrtf((TEAM > 1 ? warp_sum(squares) : squares) / width + 1e-5f);
    for (int i = lane; i < width; i += TEAM) out[row * width + i] = (in[i] - mean) * scale * gain[i];
}
// ----
KERNEL layer_norm_block(const float* x, const float* gain, float* out, int width) {
    __shared__ float sums[32], squares[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
    float value = x[THREAD], part = warp_sum(value);
    if (lane == 0) sums[warp] = part;
    __syncthreads();
    value -= warp_sum(lane < warps ? sums[lane] : 0) / width;
    part = warp_sum(value * value);
    if (lane == 0) squares[warp] = part;
    __syncthreads();
    float variance = warp_sum(lane < warps ? squares[lane] : 0) / width;
    out[THREAD] = value * rsqrtf(variance + 1e-5f) * gain[threadIdx.x];
}
// ----
#include <cuda_fp16.h>
KERNEL dense(const half* x, const half* w, float* out, int width) {
    int col = THREAD, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < width; ++k) sum += __half2float(x[row * width + k]) * __half2float(w[k * width + col]);
    out[row * width + col] = sum;
}
// ----
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL dense_wmma(const half* x, const half* w, float* out, int width) {
    int col = THREAD / 32 * 16, row = blockIdx.y * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    for (int k = 0; k < width; k += 16) {
        load_matrix_sync(a, x + row * width + k, width);
        load_matrix_sync(b, w + k * width + col, width);
        mma_sync(sum, a, b, sum);
    }
    store_matrix_sync(out + row * width + col, sum, width, mem_row_major);
}
// ----
#include <mma.h>
using namespace nvcuda::wmma;
// Four warps, each with a quarter of a 64 x 64 tile.
KERNEL dense_staged(const half* x, const half* w, float* out, int width) {
    __shared__ __align__(32) half xs[64][64 + PAD], ws[64][64 + PAD];
    int top = blockIdx.y * 64, left = blockIdx.x * 64, row = threadIdx.x / 64 * 32, col = threadIdx.x / 32 % 2 * 32;
    fragment<matrix_a, 16, 16, 16, half, row_major> a[2];
    fragment<matrix_b, 16, 16, 16, half, row_major> b[2];
    fragment<accumulator, 16, 16, 16, float> sum[4];
    for (int t = 0; t < 4; ++t) fill_fragment(sum[t], 0);
    for (int first = 0; first < width; first += 64) {
        for (int pass = 0; pass < 4; ++pass) {
            int r = pass * 16 + threadIdx.x / 8, c = threadIdx.x % 8 * 8;
            *(int4*)&xs[r][c] = *(const int4*)&x[(top + r) * width + first + c];
            *(int4*)&ws[r][c] = *(const int4*)&w[(first + r) * width + left + c];
        }
        __syncthreads();
        for (int k = 0; k < 64; k += 16) {
            for (int t = 0; t < 2; ++t) {
                load_matrix_sync(a[t], &xs[row + 16 * t][k], 64 + PAD);
                load_matrix_sync(b[t], &ws[k][col + 16 * t], 64 + PAD);
            }
            for (int t = 0; t < 4; ++t) mma_sync(sum[t], a[t / 2], b[t % 2], sum[t]);
        }
        __syncthreads();
    }
    for (int t = 0; t < 4; ++t)
        store_matrix_sync(out + (top + row + t / 2 * 16) * width + left + col + t % 2 * 16, sum[t], width, mem_row_major);
}
// ----
__device__ float3 position(const float* xyz, int i) {
    if (!PADDED) return make_float3(xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]);
    float4 p = ((const float4*)xyz)[i];
    return make_float3(p.x, p.y, p.z);
}
KERNEL lennard_jones(const float* xyz, const int* neighbours, float* force, int atoms, int each) {
    int i = THREAD;
    float3 p = position(xyz, i), f = {0, 0, 0};
    for (int k = 0; k < each; ++k) {
        float3 q = position(xyz, neighbours[TRANSPOSED ? k * atoms + i : i * each + k]);
        float dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z, r2 = dx * dx + dy * dy + dz * dz;
        if (r2 < 0.6f) {
            float s2 = 0.01f / r2, s6 = s2 * s2 * s2, size = 24 * s2 * s6 * (2 * s6 - 1);
            f.x += size * dx; f.y += size * dy; f.z += size * dz;
        }
    }
    force[i] = f.x; force[atoms + i] = f.y; force[2 * atoms + i] = f.z;
}
// ----
KERNEL coulomb(const float4* atoms, float* map, int count, int side) {
    int col = blockIdx.x * blockDim.x * EACH + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float spacing = 1.0f / side, sum[EACH] = {};
    for (int a = 0; a < count; ++a) {
        float4 atom = atoms[a];
        float dy = row * spacing - atom.y, dz = atom.z + 0.1f;
        for (int k = 0; k < EACH; ++k) {
            float dx = (col + k * blockDim.x) * spacing - atom.x, r2 = dx * dx + dy * dy + dz * dz;
            sum[k] += RSQRT ? atom.w * rsqrtf(r2) : atom.w / sqrtf(r2);
        }
    }
    for (int k = 0; k < EACH; ++k) map[row * side + col + k * blockDim.x] = sum[k];
}
// ----
__device__ TYPE uniform(unsigned& state) {
    state ^= state << 13; state ^= state >> 17; state ^= state << 5;
    return ((state >> 9) + TYPE(0.5)) / 8388608;
}
KERNEL asian(TYPE* payoff, int days) {
    unsigned state = scramble(THREAD) | 1;
    TYPE price = 100, total = 0;
    for (int day = 0; day < days; ++day) {
        TYPE u = uniform(state), angle = TYPE(6.283185307) * uniform(state);
        TYPE normal = sqrt(-2 * (FAST ? __logf(u) : log(u))) * (FAST ? __cosf(angle) : cos(angle));
        TYPE growth = TYPE(0.0001) + TYPE(0.0126) * normal;
        price *= FAST ? __expf(growth) : exp(growth);
        total += price;
    }
    payoff[THREAD] = max(total / days - 100, TYPE(0));
}
// ----
KERNEL join_sorted(const int* wanted, const int* keys, const int* values, int* out, int count) {
    int key = wanted[THREAD], low = 0, high = count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (keys[middle] < key) low = middle + 1; else high = middle;
    }
    out[THREAD] = low < count && keys[low] == key ? values[low] : -1;
}
// ----
// The table ends in an empty slot, so a probe need not wrap round.
KERNEL join_hashed(const int* wanted, const int2* table, int* out, int shift) {
    int key = wanted[THREAD], slot = scramble(key) >> shift;
    int2 entry = table[slot];
    while (entry.x != key && entry.x != -1) entry = table[++slot];
    out[THREAD] = entry.y;
}
// ----
// The row count is a power of two, and the mask keeps a launch in bounds if `count` was not reset.
KERNEL select_rows(const float* price, int* rows, unsigned* count, unsigned mask) {
    if (price[THREAD] < 0.25f) rows[atomicAdd(count, 1) & mask] = THREAD;
}
// ----
KERNEL select_staged(const float* price, int* rows, unsigned* count, unsigned mask) {
    __shared__ int kept[256 * EACH];
    __shared__ unsigned own, start;
    if (threadIdx.x == 0) own = 0;
    __syncthreads();
    for (int k = 0; k < EACH; ++k) {
        int i = (blockIdx.x * EACH + k) * 256 + threadIdx.x;
        if (price[i] < 0.25f) kept[atomicAdd(&own, 1)] = i;
    }
    __syncthreads();
    if (threadIdx.x == 0) start = atomicAdd(count, own);
    __syncthreads();
    for (int i = threadIdx.x; i < own; i += 256) rows[(start + i) & mask] = kept[i];
}
// ----
KERNEL rank_edges(const int* targets, const int* sources, const float* share, float* rank, int edges) {
    int e = THREAD;
    if (e < edges) atomicAdd(&rank[targets[e]], 0.85f * share[sources[e]]);
}
// ----
KERNEL rank_vertices(const int* starts, const int* sources, const float* share, float* rank) {
    int vertex = THREAD / TEAM, lane = THREAD % TEAM;
    float sum = 0;
    for (int e = starts[vertex] + lane; e < starts[vertex + 1]; e += TEAM) sum += share[sources[e]];
    if (TEAM > 1) sum = warp_sum(sum);
    if (lane == 0) rank[vertex] = 0.85f * sum;
}
// ----
KERNEL median(const unsigned char* image, unsigned char* out, int side) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y, window[25];
    #pragma unroll
    for (int k = 0; k < 25; ++k)
        window[k] = image[min(max(y + k / 5 - 2, 0), side - 1) * side + min(max(x + k % 5 - 2, 0), side - 1)];
#if NETWORK
    #pragma unroll
    for (int i = 0; i < 13; ++i)
        #pragma unroll
        for (int j = i + 1; j < 25; ++j) {
            int least = min(window[i], window[j]);
            window[j] = max(window[i], window[j]);
            window[i] = least;
        }
#else
    for (int i = 1; i < 25; ++i) {
        int value = window[i], j = i;
        for (; j > 0 && window[j - 1] > value; --j) window[j] = window[j - 1];
        window[j] = value;
    }
#endif
    out[y * side + x] = window[12];
}
// ----
// Filters with 64 taps and keeps every eighth sample.
KERNEL decimate(const float* signal, const float* taps, float* out) {
    float sum = 0;
    for (int k = 0; k < 64; ++k) sum += taps[k] * signal[THREAD * 8 + k];
    out[THREAD] = sum;
}
// ----
#define AT(i) ((i) + PAD * ((i) / 32))
KERNEL decimate_tiled(const float* signal, const float* taps, float* out) {
    __shared__ float tile[AT(256 * 8 + 64)], weights[64];
    for (unsigned i = threadIdx.x; i < 256 * 8 + 64; i += 256) tile[AT(i)] = signal[blockIdx.x * 256 * 8 + i];
    if (threadIdx.x < 64) weights[threadIdx.x] = taps[threadIdx.x];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 64; ++k) sum += weights[k] * tile[AT(threadIdx.x * 8 + k)];
    out[THREAD] = sum;
}
// ----
// 1024 points for each block of 512 threads.
KERNEL fft_in_place(const float2* frames, float2* out) {
    __shared__ float2 data[1024];
    for (int i = threadIdx.x; i < 1024; i += 512) data[__brev(i) >> 22] = frames[blockIdx.x * 1024 + i];
    __syncthreads();
    for (int span = 1; span < 1024; span *= 2) {
        int k = threadIdx.x % span, i = threadIdx.x / span * 2 * span + k;
        float angle = -3.14159265f * k / span, c = cosf(angle), s = sinf(angle);
        float2 a = data[i], b = data[i + span], t = {b.x * c - b.y * s, b.x * s + b.y * c};
        data[i] = {a.x + t.x, a.y + t.y};
        data[i + span] = {a.x - t.x, a.y - t.y};
        __syncthreads();
    }
    for (int i = threadIdx.x; i < 1024; i += 512) out[blockIdx.x * 1024 + i] = data[i];
}
// ----
KERNEL fft_stockham(const float2* frames, float2* out) {
    __shared__ float2 data[2][1024];
    for (int i = threadIdx.x; i < 1024; i += 512) data[0][i] = frames[blockIdx.x * 1024 + i];
    __syncthreads();
    #pragma unroll
    for (int stage = 0; stage < 10; ++stage) {
        int span = 1 << stage, k = threadIdx.x & (span - 1), i = 2 * threadIdx.x - k, from = stage % 2;
        float c, s;
        __sincosf(-3.14159265f / span * k, &s, &c);
        float2 a = data[from][threadIdx.x], b = data[from][threadIdx.x + 512];
        float2 t = {b.x * c - b.y * s, b.x * s + b.y * c};
        data[1 - from][i] = {a.x + t.x, a.y + t.y};
        data[1 - from][i + span] = {a.x - t.x, a.y - t.y};
        __syncthreads();
    }
    for (int i = threadIdx.x; i < 1024; i += 512) out[blockIdx.x * 1024 + i] = data[0][i];
}
// ----
#define AT(cell, q) (PLANES ? (q) * side * side + (cell) : (cell) * 9 + (q))
KERNEL boltzmann(const double* before, double* after, int side) {
    int x = THREAD, y = blockIdx.y;
    double f[9], density = 0, ux = 0, uy = 0;
    #pragma unroll
    for (int q = 0; q < 9; ++q) {
        int cx = q % 3 - 1, cy = q / 3 - 1;
        f[q] = before[AT((y - cy + side) % side * side + (x - cx + side) % side, q)];
        density += f[q]; ux += cx * f[q]; uy += cy * f[q];
    }
    ux /= density; uy /= density;
    #pragma unroll
    for (int q = 0; q < 9; ++q) {
        int cx = q % 3 - 1, cy = q / 3 - 1;
        double weight = (cx ? 1 : 4) * (cy ? 1 : 4) / 36.0, along = 3 * (cx * ux + cy * uy);
        double settled = weight * density * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy));
        after[AT(y * side + x, q)] = f[q] + 1.2 * (settled - f[q]);
    }
}
// ----
// Reads of at most 64 bases, in blocks of 64 threads.
KERNEL edit_rows(const unsigned char* reads, const unsigned char* references, int* out, int length) {
#if SHARED
    __shared__ int rows[64][65];
    int* row = rows[threadIdx.x];
#else
    int row[65];
#endif
    const unsigned char *a = reads + THREAD * length, *b = references + THREAD * length;
    for (int j = 0; j <= length; ++j) row[j] = j;
    for (int i = 1; i <= length; ++i) {
        int diagonal = row[0], left = row[0] = i;
        for (int j = 1; j <= length; ++j) {
            int above = row[j];
            row[j] = left = min(min(left, above) + 1, diagonal + (a[i - 1] != b[j - 1]));
            diagonal = above;
        }
    }
    out[THREAD] = row[length];
}
// ----
KERNEL edit_myers(const unsigned char* reads, const unsigned char* references, int* out, int length) {
    unsigned long long where[4] = {}, plus = ~0ull, minus = 0;
    for (int i = 0; i < length; ++i) where[reads[THREAD * length + i]] |= 1ull << i;
    int distance = length;
    for (int j = 0; j < length; ++j) {
        unsigned long long same = where[references[THREAD * length + j]], vertical = same | minus;
        unsigned long long across = (((same & plus) + plus) ^ plus) | same;
        unsigned long long up = minus | ~(across | plus), down = plus & across;
        distance += (int)(up >> (length - 1) & 1) - (int)(down >> (length - 1) & 1);
        up = up << 1 | 1;
        plus = down << 1 | ~(vertical | up);
        minus = up & vertical;
    }
    out[THREAD] = distance;
}
// ----
// A field of spheres on a rippled floor.
KERNEL sphere_trace(float* depth, int side) {
    int col = THREAD, row = blockIdx.y * blockDim.y + threadIdx.y;
    float u = 2.0f * col / side - 1, v = 0.6f - 2.0f * row / side, norm = rsqrtf(u * u + v * v + 1), t = 0;
    for (int step = 0; step < 200 && t < 60; ++step) {
        float x = t * u * norm, y = 2 + t * v * norm, z = t * norm;
        float dx = x - floorf(x) - 0.5f, dy = y - 0.4f, dz = z - floorf(z) - 0.5f;
        float gap = fminf(sqrtf(dx * dx + dy * dy + dz * dz) - 0.3f, y + 0.05f * sinf(5 * x) * sinf(5 * z));
        if (gap < 1e-3f) break;
        t += 0.7f * gap;
    }
    depth[row * side + col] = t;
}
