#define KERNEL extern "C" __global__ void
#define THREAD(axis) int(blockIdx.axis * blockDim.axis + threadIdx.axis)
__device__ inline float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline float3 operator*(float s, float3 a) { return {s * a.x, s * a.y, s * a.z}; }
__device__ inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline float3 cross(float3 a, float3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
__device__ inline float basis(int frequency, int place) {
    return (frequency ? 0.5f : 0.35355339f) * cosf((2 * place + 1) * frequency * 0.19634954f);
}
// ----
KERNEL dct_direct(const float* image, float* out, int wide) {
    const float* patch = image + blockIdx.y * 8 * wide + blockIdx.x * 8;
    float sum = 0;
    for (int y = 0; y < 8; ++y)
        for (int x = 0; x < 8; ++x) sum += patch[y * wide + x] * basis(threadIdx.y, y) * basis(threadIdx.x, x);
    out[THREAD(y) * wide + THREAD(x)] = sum;
}
// ----
KERNEL dct_shared(const float* image, float* out, int wide) {
    __shared__ float table[8][8], tile[8][32], rows[8][32];
    int x = threadIdx.x, y = threadIdx.y, i = THREAD(y) * wide + THREAD(x);
    if (x < 8) table[y][x] = basis(y, x);
    tile[y][x] = image[i];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 8; ++k) sum += tile[y][x / 8 * 8 + k] * table[x % 8][k];
    rows[y][x] = sum;
    __syncthreads();
    sum = 0;
    for (int k = 0; k < 8; ++k) sum += rows[k][x] * table[y][k];
    out[i] = sum;
}
// ----
KERNEL dct_patch(const float* image, float* out, int wide) {
    __shared__ float table[8][8];
    int t = threadIdx.y * 32 + threadIdx.x, corner = THREAD(y) * 8 * wide + THREAD(x) * 8;
    if (t < 64) table[t / 8][t % 8] = basis(t / 8, t % 8);
    __syncthreads();
    float rows[8][8] = {};
    for (int y = 0; y < 8; ++y)
        for (int x = 0; x < 8; ++x)
            for (int u = 0; u < 8; ++u) rows[y][u] += image[corner + y * wide + x] * table[u][x];
    for (int v = 0; v < 8; ++v)
        for (int u = 0; u < 8; ++u) {
            float sum = 0;
            for (int y = 0; y < 8; ++y) sum += rows[y][u] * table[v][y];
            out[corner + v * wide + u] = sum;
        }
}
// ----
#include <cuda_fp16.h>
KERNEL mel(const half* power, const half* filters, float* out, int bins) {
    int frame = blockIdx.x, band = threadIdx.x;
    float sum = 0;
    for (int k = 0; k < bins; ++k) sum += __half2float(power[frame * bins + k]) * __half2float(filters[k * 128 + band]);
    out[frame * 128 + band] = log10f(sum + 1e-6f);
}
// ----
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL mel_wmma(const half* power, const half* filters, float* out, int bins) {
    int frame = blockIdx.x * 16, band = threadIdx.x / 32 * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> spectra;
    fragment<matrix_b, 16, 16, 16, half, row_major> weights;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    for (int k = 0; k < bins; k += 16) {
        load_matrix_sync(spectra, power + frame * bins + k, bins);
        load_matrix_sync(weights, filters + k * 128 + band, 128);
        mma_sync(sum, spectra, weights, sum);
    }
    for (int i = 0; i < sum.num_elements; ++i) sum.x[i] = log10f(sum.x[i] + 1e-6f);
    store_matrix_sync(out + frame * 128 + band, sum, 128, mem_row_major);
}
// ----
#include <mma.h>
using namespace nvcuda::wmma;
// A block takes 128 frames, and each of its warps 32 frames by 64 bands.
KERNEL mel_staged(const half* power, const half* filters, float* out, int bins) {
    __shared__ __align__(32) half power_tile[128][40], filter_tile[32][136];
    int first = blockIdx.x * 128, warp = threadIdx.x / 32, frame = warp / 2 * 32, band = warp % 2 * 64;
    fragment<matrix_a, 16, 16, 16, half, row_major> spectra[2];
    fragment<matrix_b, 16, 16, 16, half, row_major> weights;
    fragment<accumulator, 16, 16, 16, float> sums[8];
    for (int s = 0; s < 8; ++s) fill_fragment(sums[s], 0);
    for (int bin = 0; bin < bins; bin += 32) {
        for (int i = threadIdx.x; i < 512; i += 256) {
            *(uint4*)&power_tile[i / 4][i % 4 * 8] = *(const uint4*)&power[(first + i / 4) * bins + bin + i % 4 * 8];
            *(uint4*)&filter_tile[i / 16][i % 16 * 8] = *(const uint4*)&filters[bin * 128 + i * 8];
        }
        __syncthreads();
        for (int k = 0; k < 32; k += 16) {
            for (int i = 0; i < 2; ++i) load_matrix_sync(spectra[i], &power_tile[frame + 16 * i][k], 40);
            for (int j = 0; j < 4; ++j) {
                load_matrix_sync(weights, &filter_tile[k][band + 16 * j], 136);
                for (int i = 0; i < 2; ++i) mma_sync(sums[4 * i + j], spectra[i], weights, sums[4 * i + j]);
            }
        }
        __syncthreads();
    }
    #pragma unroll
    for (int s = 0; s < 8; ++s) {
        for (int i = 0; i < sums[s].num_elements; ++i) sums[s].x[i] = log10f(sums[s].x[i] + 1e-6f);
        store_matrix_sync(out + (first + frame + s / 4 * 16) * 128 + band + s % 4 * 16, sums[s], 128, mem_row_major);
    }
}
// ----
// A descriptor is 128 signed bytes, read as 32 words. Its score is its largest product with a known one.
KERNEL match_by_thread(const int* queries, const int* known, int* scores, int count) {
    int query = THREAD(x), own[32], best = 0;
    for (int k = 0; k < 32; ++k) own[k] = queries[query * 32 + k];
    for (int j = 0; j < count; ++j) {
        int product = 0;
        for (int k = 0; k < 32; ++k) product = __dp4a(own[k], known[j * 32 + k], product);
        best = max(best, product);
    }
    scores[query] = best;
}
// ----
KERNEL match_by_warp(const int* queries, const int* known, int* scores, int count) {
    int lane = threadIdx.x % 32, own = queries[THREAD(x)], best = 0;
    for (int j = 0; j < count; ++j) {
        int product = __dp4a(own, known[j * 32 + lane], 0);
        for (int d = 16; d > 0; d /= 2) product += __shfl_xor_sync(~0u, product, d);
        best = max(best, product);
    }
    if (lane == 0) scores[THREAD(x) / 32] = best;
}
// ----
// A warp keeps 16 queries in registers.
KERNEL match_mma(const int* queries, const int* known, int* scores, int count) {
    int group = threadIdx.x % 32 / 4, word = threadIdx.x % 4, query = THREAD(x) / 32 * 16 + group;
    int own[4][4], upper = 0, lower = 0;
    for (int k = 0; k < 4; ++k)
        for (int r = 0; r < 4; ++r) own[k][r] = queries[(query + r % 2 * 8) * 32 + k * 8 + r / 2 * 4 + word];
    for (int j = 0; j < count; j += 8) {
        const int* other = known + (j + group) * 32 + word;
        int p[4] = {};
        #pragma unroll
        for (int k = 0; k < 4; ++k)
            asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                : "+r"(p[0]), "+r"(p[1]), "+r"(p[2]), "+r"(p[3])
                : "r"(own[k][0]), "r"(own[k][1]), "r"(own[k][2]), "r"(own[k][3]),
                  "r"(other[k * 8]), "r"(other[k * 8 + 4]));
        upper = max(upper, max(p[0], p[1]));
        lower = max(lower, max(p[2], p[3]));
    }
    for (int d = 1; d < 4; d *= 2) {
        upper = max(upper, __shfl_xor_sync(~0u, upper, d));
        lower = max(lower, __shfl_xor_sync(~0u, lower, d));
    }
    if (word == 0) {
        scores[query] = upper;
        scores[query + 8] = lower;
    }
}
// ----
KERNEL add_normals(const float3* vertices, const int* faces, float3* normals, int count) {
    int face = THREAD(x);
    if (face >= count) return;
    const int* corners = faces + 3 * face;
    float3 origin = vertices[corners[0]];
    float3 normal = cross(vertices[corners[1]] - origin, vertices[corners[2]] - origin);
    for (int k = 0; k < 3; ++k) {
        float3* sum = normals + corners[k];
        atomicAdd(&sum->x, normal.x);
        atomicAdd(&sum->y, normal.y);
        atomicAdd(&sum->z, normal.z);
    }
}
// ----
KERNEL hadamard_pairs(const float* signals, float* out) {
    __shared__ float own[1024];
    int t = threadIdx.x, first = blockIdx.x * 1024;
    for (int i = t; i < 1024; i += 512) own[i] = signals[first + i];
    __syncthreads();
    for (int span = 1; span < 1024; span *= 2) {
        int i = t / span * 2 * span + t % span;
        float a = own[i], b = own[i + span];
        own[i] = a + b;
        own[i + span] = a - b;
        __syncthreads();
    }
    for (int i = t; i < 1024; i += 512) out[first + i] = own[i];
}
// ----
KERNEL hadamard_shuffles(const float* signals, float* out) {
    __shared__ float tile[2][32][32];
    int x = threadIdx.x, y = threadIdx.y, i = blockIdx.x * 1024 + y * 32 + x;
    float value = signals[i];
    for (int pass = 0; pass < 2; ++pass) {
        for (int span = 1; span < 32; span *= 2) {
            float other = __shfl_xor_sync(~0u, value, span);
            value = x & span ? other - value : other + value;
        }
        tile[pass][y][x] = value;
        __syncthreads();
        value = tile[pass][x][y];
    }
    out[i] = value;
}
// ----
KERNEL hadamard_registers(const float* signals, float* out) {
    int lane = threadIdx.x % 32, first = THREAD(x) / 32 * 1024 + lane;
    float own[32];
    for (int k = 0; k < 32; ++k) own[k] = signals[first + 32 * k];
    #pragma unroll
    for (int span = 1; span < 32; span *= 2) {
        for (int k = 0; k < 32; ++k) {
            float other = __shfl_xor_sync(~0u, own[k], span);
            own[k] = lane & span ? other - own[k] : other + own[k];
        }
        for (int k = 0; k < 32; ++k) {
            if (k & span) continue;
            float a = own[k], b = own[k | span];
            own[k] = a + b;
            own[k | span] = a - b;
        }
    }
    for (int k = 0; k < 32; ++k) out[first + 32 * k] = own[k];
}
// ----
__device__ inline void update(const double* e, double* h, double rate, int side, int x, int y, int z) {
    if (x >= side - 1 || y >= side - 1 || z >= side - 1) return;
    int plane = side * side, cells = plane * side, i = z * plane + y * side + x;
    const double *ex = e + i, *ey = ex + cells, *ez = ey + cells;
    h[i] -= rate * (ez[side] - ez[0] - ey[plane] + ey[0]);
    h[i + cells] -= rate * (ex[plane] - ex[0] - ez[1] + ez[0]);
    h[i + 2 * cells] -= rate * (ey[1] - ey[0] - ex[side] + ex[0]);
}
KERNEL curl(const double* e, double* h, double rate, int side) {
    update(e, h, rate, side, THREAD(x), THREAD(y), THREAD(z));
}
KERNEL curl_swapped(const double* e, double* h, double rate, int side) {
    update(e, h, rate, side, THREAD(z), THREAD(y), THREAD(x));
}
KERNEL curl_columns(const double* e, double* h, double rate, int side) {
    for (int z = 0; z < side; ++z) update(e, h, rate, side, THREAD(x), THREAD(y), z);
}
// ----
constexpr float FAR = 100;
__device__ inline float3 pixel_ray() {
    return {(THREAD(x) + 0.5f) / (gridDim.x * 16) - 0.5f, (THREAD(y) + 0.5f) / (gridDim.y * 16) - 0.5f, 1};
}
// Moller-Trumbore, for a ray from the origin.
__device__ inline float distance_to(const float3* corners, float3 ray) {
    float3 first = corners[1] - corners[0], second = corners[2] - corners[0], back = -1 * corners[0];
    float3 p = cross(ray, second);
    float inverse = 1 / dot(first, p), u = dot(back, p) * inverse;
    if (EARLY && (u < 0 || u > 1)) return FAR;
    float3 q = cross(back, first);
    float v = dot(ray, q) * inverse;
    if (EARLY && (v < 0 || u + v > 1)) return FAR;
    float t = dot(second, q) * inverse;
    return (u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0) ? t : FAR;
}
KERNEL cast(const float3* corners, float* depths, int count) {
    float3 ray = pixel_ray();
    float nearest = FAR;
    for (int j = 0; j < count; ++j) nearest = fminf(nearest, distance_to(corners + 3 * j, ray));
    depths[THREAD(y) * gridDim.x * 16 + THREAD(x)] = nearest;
}
KERNEL cast_staged(const float3* corners, float* depths, int count) {
    __shared__ float3 tile[3 * 256];
    float3 ray = pixel_ray();
    float nearest = FAR;
    for (int first = 0; first < count; first += 256) {
        for (int i = threadIdx.y * 16 + threadIdx.x; i < 3 * 256; i += 256) tile[i] = corners[3 * first + i];
        __syncthreads();
        for (int j = 0; j < 256; ++j) nearest = fminf(nearest, distance_to(tile + 3 * j, ray));
        __syncthreads();
    }
    depths[THREAD(y) * gridDim.x * 16 + THREAD(x)] = nearest;
}
// ----
// Front to back, until the ray leaves the volume or is opaque.
KERNEL march(const unsigned char* voxels, const float4* palette, float4* image, int side, int dx, int dy, int dz) {
    int pixels = gridDim.x * blockDim.x;
    float u = (THREAD(x) + 0.5f) / pixels - 0.5f, v = (THREAD(y) + 0.5f) / pixels - 0.5f, clear = 1;
    float3 colour = {0, 0, 0};
    for (int z = 0; z < side && clear > 0.02f; ++z) {
        float spread = 0.8f * side + 0.5f * z, x = 0.5f * side + u * spread, y = 0.5f * side + v * spread;
        if (x < 0 || y < 0 || x >= side || y >= side) break;
        float4 matter = palette[voxels[int(x) * dx + int(y) * dy + z * dz]];
        float opacity = 0.025f * matter.w;
        colour = colour + clear * opacity * make_float3(matter.x, matter.y, matter.z);
        clear *= 1 - opacity;
    }
    image[THREAD(y) * pixels + THREAD(x)] = make_float4(colour.x, colour.y, colour.z, 1 - clear);
}
// ----
__device__ inline float3 wind_at(const float* wind, int cell, int cells) {
    if (!PACKED) return {wind[cell], wind[cell + cells], wind[cell + 2 * cells]};
    float4 packed = ((const float4*)wind)[cell];
    return {packed.x, packed.y, packed.z};
}
KERNEL advect(const float* wind, const float3* places, float3* out, int side) {
    float3 place = places[THREAD(x)], speed = {0, 0, 0};
    int x = place.x, y = place.y, z = place.z;
    float3 share = place - make_float3(x, y, z);
    for (int corner = 0; corner < 8; ++corner) {
        int i = corner & 1, j = corner >> 1 & 1, k = corner >> 2;
        float weight = (i ? share.x : 1 - share.x) * (j ? share.y : 1 - share.y) * (k ? share.z : 1 - share.z);
        speed = speed + weight * wind_at(wind, ((z + k) * side + y + j) * side + x + i, side * side * side);
    }
    out[THREAD(x)] = place + 0.5f * speed;
}
// ----
// A box is its three lowest coordinates, then its three highest.
KERNEL boxes_by_point(const int* points, const int* labels, int* boxes) {
    int i = THREAD(x), *box = boxes + 6 * labels[i];
    for (int axis = 0; axis < 3; ++axis) {
        int value = points[3 * i + axis];
        atomicMin(box + axis, value);
        atomicMax(box + 3 + axis, value);
    }
}
// ----
KERNEL boxes_by_warp(const int* points, const int* labels, int* boxes) {
    int i = THREAD(x), label = labels[i], *box = boxes + 6 * label;
    unsigned peers = __match_any_sync(~0u, label);
    for (int axis = 0; axis < 3; ++axis) {
        int value = points[3 * i + axis];
        int low = __reduce_min_sync(peers, value), high = __reduce_max_sync(peers, value);
        if (threadIdx.x % 32 == __ffs(peers) - 1) {
            atomicMin(box + axis, low);
            atomicMax(box + 3 + axis, high);
        }
    }
}
// ----
KERNEL boxes_by_block(const int* points, const int* labels, int* boxes) {
    __shared__ int own[6 * OBJECTS];
    int i = THREAD(x), t = threadIdx.x, *box = own + 6 * labels[i];
    int empty = t % 6 < 3 ? 1 << 30 : 0;
    if (t < 6 * OBJECTS) own[t] = empty;
    __syncthreads();
    for (int axis = 0; axis < 3; ++axis) {
        int value = points[3 * i + axis];
        atomicMin(box + axis, value);
        atomicMax(box + 3 + axis, value);
    }
    __syncthreads();
    if (t >= 6 * OBJECTS || own[t] == empty) return;
    if (t % 6 < 3) atomicMin(boxes + t, own[t]);
    else atomicMax(boxes + t, own[t]);
}
// ----
// Of 32 grey levels in a 9 x 9 window, on an image with a border of four pixels.
KERNEL entropy(const unsigned char* image, float* out) {
    int x = THREAD(x), y = THREAD(y), wide = gridDim.x * blockDim.x;
#if SHARED
    __shared__ int histograms[128][33];
    int* counts = histograms[threadIdx.y * 32 + threadIdx.x];
#else
    int counts[32];
#endif
    for (int level = 0; level < 32; ++level) counts[level] = 0;
    for (int j = 0; j < 9; ++j)
        for (int i = 0; i < 9; ++i) ++counts[image[(y + j) * (wide + 8) + x + i] / 8];
    float bits = 0;
    for (int level = 0; level < 32; ++level) {
        float share = counts[level] / 81.0f;
        if (share > 0) bits -= share * log2f(share);
    }
    out[y * wide + x] = bits;
}
