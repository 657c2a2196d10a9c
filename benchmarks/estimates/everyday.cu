#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
__device__ inline float warp_sum(float value) {
    for (int d = 16; d > 0; d /= 2) value += __shfl_down_sync(~0u, value, d);
    return value;
}
__device__ inline signed char to_int8(float value) {
    return max(-127, min(127, __float2int_rn(value)));
}
// ----
KERNEL quantize(const float* x, signed char* out, float scale, int n) {
    int i = THREAD;
    if (i < n) out[i] = to_int8(x[i] * scale);
}
// ----
KERNEL quantize4(const float4* x, char4* out, float scale, int n) {
    int i = THREAD;
    if (i >= n / 4) return;
    float4 v = x[i];
    out[i] = make_char4(to_int8(v.x * scale), to_int8(v.y * scale), to_int8(v.z * scale), to_int8(v.w * scale));
}
// ----
KERNEL to_nhwc(const float* maps, float* out, int channels, int pixels) {
    int i = THREAD, pixel = i % pixels, channel = i / pixels % channels, image = i / (pixels * channels);
    out[(image * pixels + pixel) * channels + channel] = maps[i];
}
// ----
KERNEL to_nhwc_tiled(const float* maps, float* out, int channels, int pixels) {
    __shared__ float tile[32][32 + PAD];
    int pixel = blockIdx.x * 32, channel = blockIdx.y * 32, image = blockIdx.z, t = threadIdx.x;
    for (int j = threadIdx.y; j < 32; j += 8) tile[j][t] = maps[(image * channels + channel + j) * pixels + pixel + t];
    __syncthreads();
    for (int j = threadIdx.y; j < 32; j += 8) out[(image * pixels + pixel + j) * channels + channel + t] = tile[t][j];
}
// ----
KERNEL error_by_warp(const float* guess, const float* truth, double* total, int n) {
    int i = THREAD;
    float gap = i < n ? guess[i] - truth[i] : 0, sum = warp_sum(gap * gap);
    if (threadIdx.x % 32 == 0) atomicAdd(total, (double)sum);
}
// ----
KERNEL error_by_tree(const float* guess, const float* truth, double* total, int n) {
    __shared__ float sums[512];
    int i = THREAD;
    float gap = i < n ? guess[i] - truth[i] : 0;
    sums[threadIdx.x] = gap * gap;
    __syncthreads();
    for (int span = 1; span < blockDim.x; span *= 2) {
        int j = 2 * span * threadIdx.x;
        if (j < blockDim.x) sums[j] += sums[j + span];
        __syncthreads();
    }
    if (threadIdx.x == 0) atomicAdd(total, (double)sums[0]);
}
// ----
KERNEL error_by_loop(const float* guess, const float* truth, double* total, int n) {
    float sum = 0;
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) {
        float gap = guess[i] - truth[i];
        sum += gap * gap;
    }
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) atomicAdd(total, (double)sum);
}
// ----
#include <cuda_fp16.h>
KERNEL scores_tiled(const half* queries, const half* keys, float* scores, int tokens) {
    __shared__ float q[16][64], k[16][64];
    int x = threadIdx.x, y = threadIdx.y, first = blockIdx.z * tokens, row = first + blockIdx.y * 16 + y;
    for (int d = x; d < 64; d += 16) {
        q[y][d] = __half2float(queries[row * 64 + d]);
        k[y][d] = __half2float(keys[(first + blockIdx.x * 16 + y) * 64 + d]);
    }
    __syncthreads();
    float sum = 0;
    for (int d = 0; d < 64; ++d) sum += q[y][d] * k[x][d];
    scores[row * tokens + THREAD] = sum * 0.125f;
}
// ----
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL scores_wmma(const half* queries, const half* keys, float* scores, int tokens) {
    int first = blockIdx.z * tokens, row = first + blockIdx.y * 16, col = THREAD / 32 * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> q;
    fragment<matrix_b, 16, 16, 16, half, col_major> k;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    for (int d = 0; d < 64; d += 16) {
        load_matrix_sync(q, queries + row * 64 + d, 64);
        load_matrix_sync(k, keys + (first + col) * 64 + d, 64);
        mma_sync(sum, q, k, sum);
    }
    for (int i = 0; i < sum.num_elements; ++i) sum.x[i] *= 0.125f;
    store_matrix_sync(scores + row * tokens + col, sum, tokens, mem_row_major);
}
// ----
#include <cuda_fp16.h>
// A warp keeps 16 queries in registers and goes through the block's 64 keys.
KERNEL scores_mma(const half* queries, const half* keys, float* scores, int tokens) {
    __shared__ unsigned k[64][36];
    int first = blockIdx.z * tokens, left = blockIdx.x * 64, group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4;
    int row = first + blockIdx.y * 64 + threadIdx.x / 32 * 16 + group;
    const unsigned* own_keys = (const unsigned*)(keys + (first + left) * 64);
    const unsigned* own_query = (const unsigned*)(queries + row * 64);
    for (int i = threadIdx.x; i < 64 * 32; i += 128) k[i / 32][i % 32] = own_keys[i];
    unsigned q[4][4];
    for (int d = 0; d < 4; ++d)
        for (int r = 0; r < 4; ++r) q[d][r] = own_query[r % 2 * 8 * 32 + d * 8 + r / 2 * 4 + pair];
    __syncthreads();
    for (int col = 0; col < 64; col += 8) {
        float s[4] = {};
        #pragma unroll
        for (int d = 0; d < 4; ++d)
            asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
                : "r"(q[d][0]), "r"(q[d][1]), "r"(q[d][2]), "r"(q[d][3]),
                  "r"(k[col + group][d * 8 + pair]), "r"(k[col + group][d * 8 + 4 + pair]));
        float* out = scores + row * tokens + left + col + 2 * pair;
        *(float2*)out = make_float2(s[0] * 0.125f, s[1] * 0.125f);
        *(float2*)(out + 8 * tokens) = make_float2(s[2] * 0.125f, s[3] * 0.125f);
    }
}
// ----
#include <mma.h>
using namespace nvcuda::wmma;
// 3 x 3 filters on a padded image with its channels last. A warp takes 16 pixels of a row.
KERNEL convolve(const half* image, const half* filters, float* out, int side, int channels) {
    int x = THREAD / 32 * 16, y = blockIdx.y, filter = blockIdx.z * 16 * TILES;
    fragment<matrix_a, 16, 16, 16, half, row_major> pixels;
    fragment<matrix_b, 16, 16, 16, half, row_major> weights;
    fragment<accumulator, 16, 16, 16, float> sum[TILES];
    for (int t = 0; t < TILES; ++t) fill_fragment(sum[t], 0);
    for (int tap = 0; tap < 9; ++tap)
        for (int k = 0; k < channels; k += 16) {
            load_matrix_sync(pixels, image + ((y + tap / 3) * (side + 2) + x + tap % 3) * channels + k, channels);
            for (int t = 0; t < TILES; ++t) {
                load_matrix_sync(weights, filters + (tap * channels + k) * channels + filter + 16 * t, channels);
                mma_sync(sum[t], pixels, weights, sum[t]);
            }
        }
    for (int t = 0; t < TILES; ++t)
        store_matrix_sync(out + (y * side + x) * channels + filter + 16 * t, sum[t], channels, mem_row_major);
}
// ----
KERNEL crc_bytes(const unsigned char* packets, const unsigned* table, unsigned* out, int length) {
    const unsigned char* packet = packets + THREAD * length;
    unsigned crc = ~0u;
    for (int i = 0; i < length; ++i) {
        crc ^= packet[i];
#if TABLE
        crc = table[crc & 255] ^ crc >> 8;
#else
        for (int bit = 0; bit < 8; ++bit) crc = crc & 1 ? crc >> 1 ^ 0xedb88320u : crc >> 1;
#endif
    }
    out[THREAD] = ~crc;
}
// ----
KERNEL crc_words(const unsigned char* packets, const unsigned* table, unsigned* out, int length) {
    __shared__ unsigned near[256];
    for (int i = threadIdx.x; i < 256; i += blockDim.x) near[i] = table[i];
    __syncthreads();
    const unsigned* words = (const unsigned*)(packets + THREAD * length);
    unsigned crc = ~0u;
    for (int i = 0; i < length / 4; ++i) {
        crc ^= words[i];
        for (int byte = 0; byte < 4; ++byte) crc = near[crc & 255] ^ crc >> 8;
    }
    out[THREAD] = ~crc;
}
// ----
// Full trees, stored as heaps. A node holds a feature and a threshold, and a leaf its prediction.
struct __align__(8) Node { int feature; float value; };
__device__ float predict(const Node* tree, const float* row, int depth) {
    int at = 1;
    for (int level = 0; level < depth; ++level) {
        Node node = tree[at];
        at = 2 * at + (row[node.feature] > node.value);
    }
    return tree[at].value;
}
KERNEL forest(const float* rows, const Node* nodes, float* out, int trees, int depth) {
#if STAGED
    __shared__ float tile[128][33];
    for (int i = threadIdx.x; i < 128 * 32; i += 128) tile[i / 32][i % 32] = rows[blockIdx.x * 128 * 32 + i];
    __syncthreads();
    const float* row = tile[threadIdx.x];
#else
    const float* row = rows + THREAD * 32;
#endif
    float sum = 0;
    for (int t = 0; t < trees; ++t) sum += predict(nodes + (t << (depth + 1)), row, depth);
    out[THREAD] = sum / trees;
}
KERNEL forest_by_warp(const float* rows, const Node* nodes, float* out, int trees, int depth) {
    int row = THREAD / 32, lane = THREAD % 32;
    float sum = 0;
    for (int t = lane; t < trees; t += 32) sum += predict(nodes + (t << (depth + 1)), rows + row * 32, depth);
    sum = warp_sum(sum);
    if (lane == 0) out[row] = sum / trees;
}
// ----
// An eighth-order Laplacian, in a cube with a border of four cells.
#define WEIGHTS {-8.541667f, 1.6f, -0.2f, 0.025397f, -0.001786f}
KERNEL stencil(const float* pressure, const float* speed, float* out, int side) {
    const float weights[5] = WEIGHTS;
    int y = blockIdx.y * blockDim.y + threadIdx.y + 4, z = blockIdx.z * blockDim.z + threadIdx.z + 4;
    int plane = side * side, i = z * plane + y * side + THREAD + 4;
    float sum = weights[0] * pressure[i];
    for (int r = 1; r <= 4; ++r) {
        float level = pressure[i - r] + pressure[i + r] + pressure[i - r * side] + pressure[i + r * side];
        sum += weights[r] * (level + pressure[i - r * plane] + pressure[i + r * plane]);
    }
    out[i] = speed[i] * speed[i] * sum;
}
KERNEL stencil_marching(const float* pressure, const float* speed, float* out, int side) {
    const float weights[5] = WEIGHTS;
    int plane = side * side, foot = (blockIdx.y * blockDim.y + threadIdx.y + 4) * side + THREAD + 4;
    float column[9];
    for (int z = 0; z < 8; ++z) column[z + 1] = pressure[z * plane + foot];
    for (int z = 4; z < side - 4; ++z) {
        int i = z * plane + foot;
        for (int j = 0; j < 8; ++j) column[j] = column[j + 1];
        column[8] = pressure[i + 4 * plane];
        float sum = weights[0] * column[4];
        for (int r = 1; r <= 4; ++r) {
            float level = pressure[i - r] + pressure[i + r] + pressure[i - r * side] + pressure[i + r * side];
            sum += weights[r] * (level + column[4 - r] + column[4 + r]);
        }
        out[i] = speed[i] * speed[i] * sum;
    }
}
// ----
// Scores are not negative, and k is at most 32.
KERNEL top_by_thread(const float* scores, float* out, int items, int k) {
    float best[32];
    for (int j = 0; j < k; ++j) best[j] = -1;
    for (int i = 0; i < items; ++i) {
        float score = scores[THREAD * items + i];
        if (score <= best[k - 1]) continue;
        int j = k - 1;
        for (; j > 0 && best[j - 1] < score; --j) best[j] = best[j - 1];
        best[j] = score;
    }
    for (int j = 0; j < k; ++j) out[THREAD * k + j] = best[j];
}
// ----
// At most 4096 items, in blocks of 256 threads.
KERNEL top_by_block(const float* scores, float* out, int items, int k) {
    __shared__ float row[4096], best[256];
    __shared__ int where[256];
    int t = threadIdx.x;
    for (int i = t; i < items; i += 256) row[i] = scores[blockIdx.x * items + i];
    for (int j = 0; j < k; ++j) {
        float top = -1;
        int at = 0;
        for (int i = t; i < items; i += 256)
            if (row[i] > top) {
                top = row[i];
                at = i;
            }
        best[t] = top;
        where[t] = at;
        __syncthreads();
        for (int span = 128; span > 0; span /= 2) {
            if (t < span && best[t + span] > best[t]) {
                best[t] = best[t + span];
                where[t] = where[t + span];
            }
            __syncthreads();
        }
        if (t == 0) {
            out[blockIdx.x * k + j] = best[0];
            row[where[0]] = -1;
        }
        __syncthreads();
    }
}
// ----
// Elimination with partial pivoting, one matrix for each thread.
KERNEL determinant(const double* matrices, double* out) {
#if SHARED
    __shared__ double tile[32][SIZE * SIZE + 1];
    for (int i = threadIdx.x; i < 32 * SIZE * SIZE; i += 32)
        tile[i / (SIZE * SIZE)][i % (SIZE * SIZE)] = matrices[blockIdx.x * 32 * SIZE * SIZE + i];
    __syncthreads();
    double* a = tile[threadIdx.x];
#else
    double a[SIZE * SIZE];
    for (int i = 0; i < SIZE * SIZE; ++i) a[i] = matrices[THREAD * SIZE * SIZE + i];
#endif
    double product = 1;
    for (int k = 0; k < SIZE; ++k) {
        int pivot = k;
        for (int i = k + 1; i < SIZE; ++i)
            if (fabs(a[i * SIZE + k]) > fabs(a[pivot * SIZE + k])) pivot = i;
        if (pivot != k) {
            product = -product;
            for (int j = k; j < SIZE; ++j) {
                double held = a[k * SIZE + j];
                a[k * SIZE + j] = a[pivot * SIZE + j];
                a[pivot * SIZE + j] = held;
            }
        }
        product *= a[k * SIZE + k];
        for (int i = k + 1; i < SIZE; ++i) {
            double factor = a[i * SIZE + k] / a[k * SIZE + k];
            for (int j = k + 1; j < SIZE; ++j) a[i * SIZE + j] -= factor * a[k * SIZE + j];
        }
    }
    out[THREAD] = product;
}
// ----
KERNEL power(const unsigned* bases, const unsigned* exponents, unsigned* out, unsigned modulus) {
    unsigned long long base = bases[THREAD], result = 1;
    for (unsigned exponent = exponents[THREAD]; exponent > 0; exponent /= 2) {
        if (exponent & 1) result = result * base % MODULUS;
        base = base * base % MODULUS;
    }
    out[THREAD] = result;
}
// ----
// Each vertex follows four bones, and a bone is a 3 x 4 matrix.
KERNEL skin(const float* rest, const unsigned char* joints, const float* weights, const float* bones, float* out) {
    int i = THREAD;
    float x = rest[3 * i], y = rest[3 * i + 1], z = rest[3 * i + 2], moved[3] = {};
    for (int j = 0; j < 4; ++j)
        for (int axis = 0; axis < 3; ++axis) {
            const float* row = bones + joints[4 * i + j] * 12 + axis * 4;
            moved[axis] += weights[4 * i + j] * (row[0] * x + row[1] * y + row[2] * z + row[3]);
        }
    for (int axis = 0; axis < 3; ++axis) out[3 * i + axis] = moved[axis];
}
// ----
__device__ void follow(float3& moved, float3 p, const float4* bone, float weight) {
    float4 a = bone[0], b = bone[1], c = bone[2];
    moved.x += weight * (a.x * p.x + a.y * p.y + a.z * p.z + a.w);
    moved.y += weight * (b.x * p.x + b.y * p.y + b.z * p.z + b.w);
    moved.z += weight * (c.x * p.x + c.y * p.y + c.z * p.z + c.w);
}
KERNEL skin4(const float3* rest, const uchar4* joints, const float4* weights, const float4* bones, float3* out) {
    float3 p = rest[THREAD], moved = {0, 0, 0};
    uchar4 joint = joints[THREAD];
    float4 weight = weights[THREAD];
    follow(moved, p, bones + 3 * joint.x, weight.x);
    follow(moved, p, bones + 3 * joint.y, weight.y);
    follow(moved, p, bones + 3 * joint.z, weight.z);
    follow(moved, p, bones + 3 * joint.w, weight.w);
    out[THREAD] = moved;
}
