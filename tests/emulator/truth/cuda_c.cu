#define KERNEL extern "C" __global__ void
#define TID threadIdx.x
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
#define STRIDE (gridDim.x * blockDim.x)
constexpr unsigned ALL = 0xffffffff;
typedef unsigned long long u64;

template <class T> __device__ T warp_sum(T v) {
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(ALL, v, d);
    return v;
}

// The inclusive scan of a block of 128.
__device__ inline int block_scan(int v) {
    __shared__ int totals[4];
    for (int d = 1; d < 32; d *= 2) {
        int below = __shfl_up_sync(ALL, v, d);
        if (TID % 32 >= d) v += below;
    }
    if (TID % 32 == 31) totals[TID / 32] = v;
    __syncthreads();
    for (int w = 0; w < TID / 32; ++w) v += totals[w];
    return v;
}
// --- memory
KERNEL saxpy4(float a, const float* __restrict__ x, float* y, int n) {
    for (int i = GID; i < n / 4; i += STRIDE) {
        float4 p = ((const float4*)x)[i], q = ((float4*)y)[i];
        ((float4*)y)[i] = make_float4(a * p.x + q.x, a * p.y + q.y, a * p.z + q.z, a * p.w + q.w);
    }
    if (int i = n / 4 * 4 + GID; i < n) y[i] += a * x[i];
}

KERNEL particles(const float3* position, const float4* velocity, float* out) {
    float3 p = position[GID];
    float4 v = velocity[GID];
    out[GID] = fmaf(p.x, v.x, fmaf(p.y, v.w, p.z));
}

KERNEL transpose_swizzled(const float* src, float* dst, int n) {
    __shared__ float tile[32][32];
    int x = threadIdx.x;
    for (int y = threadIdx.y; y < 32; y += 8) tile[y][x ^ y] = src[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8) dst[(blockIdx.x * 32 + y) * n + blockIdx.y * 32 + x] = tile[x][x ^ y];
}

__constant__ int SMOOTH[3] = {1, 2, 1};
KERNEL sobel(const float* image, unsigned char* edges, int rows, int cols) {
    __shared__ float tile[18][18];
    for (int i = threadIdx.y * 16 + TID; i < 18 * 18; i += 256) {
        int r = blockIdx.y * 16 + i / 18 - 1, c = blockIdx.x * 16 + i % 18 - 1;
        tile[i / 18][i % 18] = r >= 0 && r < rows && c >= 0 && c < cols ? image[r * cols + c] : 0;
    }
    __syncthreads();
    int y = threadIdx.y, r = blockIdx.y * 16 + y, c = blockIdx.x * 16 + TID;
    if (r >= rows || c >= cols) return;
    float gx = 0, gy = 0;
    for (int k = 0; k < 3; ++k) {
        gx += SMOOTH[k] * (tile[y + k][TID + 2] - tile[y + k][TID]);
        gy += SMOOTH[k] * (tile[y + 2][TID + k] - tile[y][TID + k]);
    }
    edges[r * cols + c] = fabsf(gx) + fabsf(gy) > 12 ? 255 : 0;
}

KERNEL either_space(int* x, int* y) {
    __shared__ int tile[45];
    int t = (threadIdx.z * 3 + threadIdx.y) * 5 + TID, i = blockIdx.x * 45 + t, own[4] = {5, 6, 7, 8};
    tile[t] = t;
    __syncthreads();
    int* volatile p = t % 3 == 0 ? &tile[44 - t] : t % 3 == 1 ? &x[i] : &own[t % 4];
    *p += 100;
    y[i] = *p + own[1] + 1000 * __isShared(p) + 2000 * __isGlobal(p);
}

KERNEL bitonic(float* x) {
    __shared__ float s[128];
    s[TID] = x[GID];
    __syncthreads();
    for (int k = 2; k <= 128; k *= 2)
        for (int j = k / 2; j; j /= 2) {
            int other = TID ^ j;
            if (other > TID && (s[TID] > s[other]) == !(TID & k)) {
                float kept = s[TID];
                s[TID] = s[other];
                s[other] = kept;
            }
            __syncthreads();
        }
    x[GID] = s[TID];
}

KERNEL spmv_warp(const int* offsets, const int* columns, const float* values, const float* x, float* y, int rows) {
    int row = GID / 32;
    if (row >= rows) return;
    float sum = 0;
    for (int i = offsets[row] + TID % 32; i < offsets[row + 1]; i += 32) sum += values[i] * __ldg(&x[columns[i]]);
    sum = warp_sum(sum);
    if (TID % 32 == 0) y[row] = sum;
}
// --- reductions
KERNEL sum_interleaved(const int* x, int* out, int n) {
    __shared__ int s[256];
    s[TID] = GID < n ? x[GID] : 0;
    for (int d = 1; d < blockDim.x; d *= 2) {
        __syncthreads();
        if (TID % (2 * d) == 0) s[TID] += s[TID + d];
    }
    if (TID == 0) out[blockIdx.x] = s[0];
}

KERNEL sum_strided(const int* x, int* out, int n) {
    __shared__ int s[256];
    s[TID] = GID < n ? x[GID] : 0;
    for (int d = 1; d < blockDim.x; d *= 2) {
        __syncthreads();
        if (int i = 2 * d * TID; i < blockDim.x) s[i] += s[i + d];
    }
    if (TID == 0) out[blockIdx.x] = s[0];
}

KERNEL sum_last_warp(const int* x, int* out, int n) {
    extern __shared__ int s[];
    s[TID] = GID < n ? x[GID] : 0;
    __syncthreads();
    if (TID >= 32) return;
    int v = s[TID] + s[TID + 32] + s[TID + 64] + s[TID + 96];
    for (int d = 16; d; d /= 2) {
        s[TID] = v;
        __syncwarp();
        v += s[TID ^ d];
        __syncwarp();
    }
    if (TID == 0) out[blockIdx.x] = v;
}

KERNEL sum_volatile_warp(const int* x, int* out, int n) {
    __shared__ volatile int s[64];
    s[TID] = x[GID];
    __syncthreads();
    for (int d = 32; d; d /= 2) {
        if (TID < d) s[TID] += s[TID + d];
        __syncwarp();
    }
    if (TID == 0) out[blockIdx.x] = s[0];
}

KERNEL sum_shuffles(const float* x, float* out, int n) {
    __shared__ float partial[8];
    float v = 0;
    for (int i = GID; i < n; i += STRIDE) v += x[i];
    v = warp_sum(v);
    if (TID % 32 == 0) partial[TID / 32] = v;
    __syncthreads();
    if (TID < 8) {
        v = partial[TID];
        for (int d = 4; d; d /= 2) v += __shfl_down_sync(0xff, v, d);  // lanes 4 to 7 read junk, and drop it
        if (TID == 0) atomicAdd(out, v);
    }
}

__device__ unsigned blocks_done;
KERNEL sum_last_block(const float* x, float* out, int n) {
    __shared__ float total;
    __shared__ bool is_last;
    if (TID == 0) total = 0;
    __syncthreads();
    for (int i = GID; i < n; i += STRIDE) atomicAdd(&total, x[i]);
    __syncthreads();
    if (TID == 0) {
        out[1 + blockIdx.x] = total;
        __threadfence();
        is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && TID < 32) {
        float v = warp_sum(TID < gridDim.x ? out[1 + TID] : 0.f);
        if (TID == 0) out[0] = v;
    }
}

KERNEL softmax_online(const float* x, float* y, int n) {
    __shared__ float2 parts[3];
    x += blockIdx.x * n;
    float top = -1e30f, sum = 0;
    auto merge = [&](float other_top, float other_sum) {
        float higher = fmaxf(top, other_top);
        sum = sum * expf(top - higher) + other_sum * expf(other_top - higher);
        top = higher;
    };
    for (int i = TID; i < n; i += blockDim.x) merge(x[i], 1);
    for (int d = 16; d; d /= 2) merge(__shfl_xor_sync(ALL, top, d), __shfl_xor_sync(ALL, sum, d));
    if (TID % 32 == 0) parts[TID / 32] = {top, sum};
    __syncthreads();
    sum = 0;
    for (float2 part : parts) merge(part.x, part.y);
    for (int i = TID; i < n; i += blockDim.x) y[blockIdx.x * n + i] = expf(x[i] - top) / sum;
}

KERNEL divergent_syncwarp(const int* x, int* y, int n) {
    __shared__ int s[64];
    int v = x[TID];
    if (v > 0) {
        s[TID] = v * 3;
        __syncwarp();
        v = s[TID ^ 1];
        v += __shfl_xor_sync(ALL, v, 2) * 5;
    } else {
        s[TID] = x[63 - TID];
        __syncwarp();
        v = s[TID ^ 7];
        v -= __shfl_xor_sync(ALL, v + 1, 4);
    }
    y[TID] = v;
}
// --- atomics
KERNEL argmax_packed(const float* x, u64* best, int n) {
    for (int i = GID; i < n; i += STRIDE) {
        unsigned bits = __float_as_uint(x[i]);
        atomicMax(best, (u64)(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | ~(unsigned)i);
    }
}

KERNEL max_by_swap(const float* x, float* top, double* count) {
    float v = x[GID];
    int old = *(int*)top, assumed;
    do {
        assumed = old;
        old = atomicCAS((int*)top, assumed, __float_as_int(fmaxf(v, __int_as_float(assumed))));
    } while (assumed != old);
    if (v > 0 && __float_as_int(v) > ((int*)top)[1]) atomicMax((int*)top + 1, __float_as_int(v));
    u64 seen = *(u64*)count, expected;
    do {
        expected = seen;
        seen = atomicCAS((u64*)count, expected, __double_as_longlong(__longlong_as_double(expected) + 1));
    } while (expected != seen);
}

KERNEL locked_sum(const int* x, int* state) {
    if (TID % 8) return;
    while (atomicCAS(&state[0], 0, 1)) {}
    __threadfence();
    state[1] += x[GID];
    __threadfence();
    atomicExch(&state[0], 0);
}

KERNEL hash_insert(const int* keys, int* table, int* distinct) {
    for (int slot = keys[GID] * 7 % 128;; slot = (slot + 1) % 128) {
        int found = atomicCAS(&table[slot], 0, keys[GID]);
        if (found == 0) atomicAdd(distinct, 1);
        if (found == 0 || found == keys[GID]) break;
    }
}

KERNEL histogram_private(const unsigned char* data, unsigned* counts, int n) {
    __shared__ unsigned bins[256];
    for (int i = TID; i < 256; i += blockDim.x) bins[i] = 0;
    __syncthreads();
    for (int i = GID; i < n / 4; i += STRIDE) {
        uchar4 v = ((const uchar4*)data)[i];
        for (int bin : {v.x, v.y, v.z, v.w}) atomicAdd(&bins[bin], 1);
    }
    __syncthreads();
    for (int i = TID; i < 256; i += blockDim.x)
        if (bins[i]) atomicAdd(&counts[i], bins[i]);
}

KERNEL histogram_matched(const int* keys, int* counts, int n) {
    unsigned inside = __ballot_sync(ALL, GID < n);
    if (GID >= n) return;
    unsigned peers = __match_any_sync(inside, keys[GID]);
    if (TID % 32 == __ffs(peers) - 1) atomicAdd(&counts[keys[GID]], __popc(peers));
}
// --- scans
KERNEL scan_double_buffer(const int* x, int* y, int n) {
    __shared__ int s[2][128];
    int side = 0;
    s[0][TID] = x[GID];
    for (int d = 1; d < 128; d *= 2, side ^= 1) {
        __syncthreads();
        s[side ^ 1][TID] = s[side][TID] + (TID >= d ? s[side][TID - d] : 0);
    }
    y[GID] = s[side][TID];
}

KERNEL scan_blelloch(const int* x, int* y, int n) {
    __shared__ int s[128];
    s[2 * TID] = x[2 * GID];
    s[2 * TID + 1] = x[2 * GID + 1];
    for (int d = 1; d < 2 * blockDim.x; d *= 2) {
        __syncthreads();
        if (int i = 2 * d * (TID + 1) - 1; i < 128) s[i] += s[i - d];
    }
    if (TID == 0) s[127] = 0;
    for (int d = blockDim.x; d; d /= 2) {
        __syncthreads();
        if (int i = 2 * d * (TID + 1) - 1; i < 128) {
            int left = s[i - d];
            s[i - d] = s[i];
            s[i] += left;
        }
    }
    __syncthreads();
    y[2 * GID] = s[2 * TID];
    y[2 * GID + 1] = s[2 * TID + 1];
}

KERNEL scan_four_each(const int* x, int* y, int n) {
    __shared__ int s[256];
    int v[4];
    for (int j = 0; j < 4; ++j) s[j * 64 + TID] = x[blockIdx.x * 256 + j * 64 + TID];
    __syncthreads();
    for (int j = 0; j < 4; ++j) v[j] = s[4 * TID + j] + (j ? v[j - 1] : 0);
    for (int j = 0; j < 4; ++j) s[4 * TID + j] = v[j] * 3;
    __syncthreads();
    for (int j = 0; j < 4; ++j) y[blockIdx.x * 256 + j * 64 + TID] = s[j * 64 + TID];
}

// A status word is 1 << 32 with a tile's own sum, then 2 << 32 with the sum up to it. A warp looks back.
KERNEL scan_packed_status(const int* x, int* y, volatile u64* status, unsigned* ticket) {
    __shared__ int tile, total, before;
    if (TID == 0) tile = atomicAdd(ticket, 1);
    __syncthreads();
    int v = block_scan(x[tile * 128 + TID]);
    if (TID == 127) status[tile] = 1ull << 32 | (unsigned)(total = v);
    __syncthreads();
    if (TID < 32) {
        int sum = 0;
        for (int other = tile - 1 - TID;; other -= 32) {
            u64 word = 2ull << 32;
            if (other >= 0) while (!(word = status[other])) {}
            unsigned complete = __ballot_sync(ALL, word >> 33);
            sum += warp_sum(!complete || TID < __ffs(complete) ? (int)word : 0);
            if (complete) break;
        }
        if (TID == 0) status[tile] = 2ull << 32 | (unsigned)((before = sum) + total);
    }
    __syncthreads();
    y[tile * 128 + TID] = before + v;
}

KERNEL scan_fenced_status(const int* x, int* y, u64* status, unsigned* ticket) {
    __shared__ int tile, before;
    if (TID == 0) tile = atomicAdd(ticket, 1);
    __syncthreads();
    int v = block_scan(x[tile * 128 + TID]);
    if (TID == 127) {
        int sum = 0;
        status[4 * tile + 1] = v;
        __threadfence();
        atomicExch(&status[4 * tile], 1);
        for (int other = tile - 1; other >= 0; --other) {
            u64 flag;
            while (!(flag = atomicAdd(&status[4 * other], 0))) {}
            __threadfence();
            sum += status[4 * other + flag];
            if (flag == 2) break;
        }
        status[4 * tile + 2] = sum + v;
        __threadfence();
        atomicExch(&status[4 * tile], 2);
        before = sum;
    }
    __syncthreads();
    y[tile * 128 + TID] = before + v;
}
// ---
#include <cuda/atomic>
KERNEL scan_acquire_release(const int* x, int* y, u64* status, unsigned* ticket) {
    using Flag = cuda::atomic_ref<u64, cuda::thread_scope_device>;
    __shared__ int tile;
    if (TID == 0) tile = atomicAdd(ticket, 1);
    __syncthreads();
    int v = block_scan(x[tile * 128 + TID]);
    if (TID == 0 && tile) while (!Flag(status[tile - 1]).load(cuda::memory_order_acquire)) __nanosleep(20);
    __syncthreads();
    y[tile * 128 + TID] = v + (tile ? y[tile * 128 - 1] : 0);
    __syncthreads();
    if (TID == 0) Flag(status[tile]).store(1, cuda::memory_order_release);
}
// ---
#include <cub/block/block_scan.cuh>
KERNEL scan_cub(const int* x, int* y, int n) {
    using Scan = cub::BlockScan<int, 128>;
    __shared__ Scan::TempStorage storage;
    int v[4];
    for (int j = 0; j < 4; ++j) v[j] = x[4 * GID + j];
    Scan(storage).InclusiveSum(v, v);
    for (int j = 0; j < 4; ++j) y[4 * GID + j] = v[j];
}
// --- cooperative groups
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

KERNEL sum_tiles(const int* x, int* out, int n) {
    auto block = cg::this_thread_block();
    auto small = cg::tiled_partition<16>(block);
    auto large = cg::tiled_partition<64>(block);
    float v = cg::reduce(small, (float)cg::inclusive_scan(small, x[GID]), cg::plus<float>());
    small.sync();
    int top = cg::reduce(large, x[GID], cg::greater<int>());
    if (small.thread_rank() == 0) out[GID / 16] = v + 1000 * top;
}

KERNEL compact(const int* x, int* out) {
    if (x[GID] > 0) {
        auto active = cg::coalesced_threads();
        int first;
        if (active.thread_rank() == 0) first = atomicAdd(&out[0], active.size());
        atomicAdd(&out[1], active.shfl(first, 0) + active.thread_rank());
        auto same = cg::labeled_partition(active, x[GID]);
        int sum = cg::reduce(same, x[GID], cg::plus<int>());
        if (same.thread_rank() == 0) atomicAdd(&out[1], sum);
    }
}

KERNEL copy_with_group(const int* x, int* y, int n) {
    __shared__ int s[125];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, s, x + blockIdx.x * 125, sizeof s);
    cg::wait(block);
    y[GID] = s[124 - TID] * s[TID];
}
// ---
#include <cooperative_groups.h>
KERNEL sum_grid(const int* x, int* partial, int* out, int n) {
    auto grid = cooperative_groups::this_grid();
    int v = 0;
    for (int i = grid.thread_rank(); i < n; i += grid.size()) v += x[i];
    for (int round = 0; round < 2; ++round) {
        if (TID == 0) partial[blockIdx.x] = 0;
        __syncthreads();
        atomicAdd(&partial[blockIdx.x], v);
        grid.sync();
        for (int b = 0; b < gridDim.x; ++b) v += partial[b];
        grid.sync();
    }
    out[GID] = v;
}
// --- asynchronous copies
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#pragma nv_diag_suppress static_var_with_dynamic_init

KERNEL copy_with_barrier(const int* x, int* y, int n) {
    __shared__ alignas(16) int s[256];
    __shared__ cuda::barrier<cuda::thread_scope_block> ready;
    auto block = cooperative_groups::this_thread_block();
    if (TID == 0) init(&ready, blockDim.x);
    block.sync();
    int sum = 0;
    for (int part = 0; part < 2; ++part) {
        cuda::memcpy_async(block, s, x + (2 * blockIdx.x + part) * 256, cuda::aligned_size_t<16>(sizeof s), ready);
        ready.arrive_and_wait();
        sum += s[255 - TID] * s[TID];
        ready.arrive_and_wait();
    }
    y[GID] = sum;
}

KERNEL copy_with_pipeline(const int* x, int* y, int n) {
    __shared__ alignas(16) int s[2][64];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cooperative_groups::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int used = 0, fetched = 0; used < 8; ++used) {
        for (; fetched < 8 && fetched < used + 2; ++fetched) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, s[fetched % 2], x + (8 * blockIdx.x + fetched) * 64, sizeof s[0], pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum = 3 * sum + s[used % 2][63 - TID];
        pipeline.consumer_release();
    }
    y[GID] = sum;
}
// --- matrix products
#include <cuda_pipeline.h>

KERNEL copy_zero_filled(const int* x, int* y, int n) {
    __shared__ int4 s[32];
    unsigned to = __cvta_generic_to_shared(&s[TID]);
    int bytes = 4 * max(0, min(4, n - 4 * (int)TID));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(x + 4 * TID), "r"(bytes));
    asm volatile("cp.async.wait_all;" ::: "memory");
    ((int4*)y)[TID] = s[TID];
}

KERNEL producer_consumer(const int* x, int* y, int n) {
    __shared__ int s[32];
    int lane = TID % 32, sum = 0;
    for (int part = 0; part < 8; ++part) {
        if (TID < 32) {
            if (part) asm volatile("bar.sync 2, 64;" ::: "memory");
            s[lane] = x[(8 * blockIdx.x + part) * 32 + lane];
            asm volatile("bar.arrive 1, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            sum = 3 * sum + s[31 - lane];
            if (part < 7) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
    if (TID >= 32) y[blockIdx.x * 32 + lane] = sum;
}

KERNEL gemm_registers(const float* a, const float* b, float* c, int n) {
    __shared__ float sa[8][32], sb[8][32];
    int row = TID / 8 * 4, col = TID % 8 * 4;
    float sum[4][4] = {};
    for (int k0 = 0; k0 < n; k0 += 8) {
        for (int i = TID; i < 256; i += 64) {
            sa[i % 8][i / 8] = a[(blockIdx.y * 32 + i / 8) * n + k0 + i % 8];
            sb[i / 32][i % 32] = b[(k0 + i / 32) * n + blockIdx.x * 32 + i % 32];
        }
        __syncthreads();
        for (int k = 0; k < 8; ++k)
            for (int i = 0; i < 4; ++i)
                for (int j = 0; j < 4; ++j) sum[i][j] += sa[k][row + i] * sb[k][col + j];
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) c[(blockIdx.y * 32 + row + i) * n + blockIdx.x * 32 + col + j] = sum[i][j];
}

KERNEL gemm_pipelined(const float* a, const float* b, float* c, int n) {
    __shared__ float sa[2][16][16], sb[2][16][16];
    int x = TID, y = threadIdx.y, row = blockIdx.y * 16 + y, col = blockIdx.x * 16 + x;
    auto fetch = [&](int tile) {
        if (tile < n / 16) {
            __pipeline_memcpy_async(&sa[tile % 2][y][x], &a[row * n + tile * 16 + x], 4);
            __pipeline_memcpy_async(&sb[tile % 2][y][x], &b[(tile * 16 + y) * n + col], 4);
        }
        __pipeline_commit();
    };
    float sum = 0;
    fetch(0);
    for (int tile = 0; tile < n / 16; ++tile) {
        fetch(tile + 1);
        __pipeline_wait_prior(1);
        __syncthreads();
        for (int k = 0; k < 16; ++k) sum += sa[tile % 2][y][k] * sb[tile % 2][k][x];
        __syncthreads();
    }
    c[row * n + col] = sum;
}
// --- tensor cores and narrow floats
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;

KERNEL gemm_wmma_shared(const half* a, const half* b, float* c, int n) {
    __shared__ __align__(32) half sa[32][16], sb[16][40];
    __shared__ __align__(32) float sc[32][32];
    fragment<matrix_a, 16, 16, 16, half, row_major> fa;
    fragment<matrix_b, 16, 16, 16, half, row_major> fb;
    fragment<accumulator, 16, 16, 16, float> fc;
    int row = TID / 64 * 16, col = TID / 32 % 2 * 16;
    fill_fragment(fc, 0);
    for (int k = 0; k < n; k += 16) {
        for (int i = TID; i < 512; i += 128) {
            sa[i / 16][i % 16] = a[(blockIdx.y * 32 + i / 16) * n + k + i % 16];
            sb[i / 32][i % 32] = b[(k + i / 32) * n + blockIdx.x * 32 + i % 32];
        }
        __syncthreads();
        load_matrix_sync(fa, &sa[row][0], 16);
        load_matrix_sync(fb, &sb[0][col], 40);
        mma_sync(fc, fa, fb, fc);
        __syncthreads();
    }
    for (int i = 0; i < fc.num_elements; ++i) fc.x[i] = fmaxf(fc.x[i], 0);
    store_matrix_sync(&sc[row][col], fc, 32, mem_row_major);
    __syncthreads();
    for (int i = TID; i < 1024; i += 128) c[(blockIdx.y * 32 + i / 32) * n + blockIdx.x * 32 + i % 32] = sc[i / 32][i % 32];
}

KERNEL gemm_mma(const half* a, const half* b, float* c, int n) {
    __shared__ uint4 sa[16][2], sb[16];
    float d[4] = {};
    for (int k = 0; k < n; k += 16) {
        sa[TID / 2][TID % 2] = *(const uint4*)&a[(blockIdx.y * 16 + TID / 2) * n + k + TID % 2 * 8];
        if (TID < 16) sb[TID] = *(const uint4*)&b[(k + TID) * n + blockIdx.x * 8];
        __syncwarp();
        unsigned fa[4], fb[2];
        unsigned pa = __cvta_generic_to_shared(&sa[TID % 16][TID / 16]), pb = __cvta_generic_to_shared(&sb[TID % 16]);
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(fa[0]), "=r"(fa[1]), "=r"(fa[2]), "=r"(fa[3]) : "r"(pa));
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];" : "=r"(fb[0]), "=r"(fb[1]) : "r"(pb));
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                     : "r"(fa[0]), "r"(fa[1]), "r"(fa[2]), "r"(fa[3]), "r"(fb[0]), "r"(fb[1]));
        __syncwarp();
    }
    for (int i = 0; i < 4; ++i) c[(blockIdx.y * 16 + TID / 4 + i / 2 * 8) * n + blockIdx.x * 8 + TID % 4 * 2 + i % 2] = d[i];
}

// One warp, 16 queries, 16 features: scores and probabilities never leave the registers.
KERNEL attention(const half* q, const half* k, const half* v, float* out, int keys) {
    auto mma = [](float* d, const unsigned* a, unsigned b0, unsigned b1) {
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    };
    __shared__ uint4 tile[2][32];
    unsigned fq[4], fk[4], fv[4], fp[4];
    for (int i = 0; i < 4; ++i) fq[i] = ((const unsigned*)q)[(blockIdx.x * 16 + TID / 4 + i % 2 * 8) * 8 + TID % 4 + i / 2 * 4];
    float top[2] = {-1e30f, -1e30f}, sum[2] = {}, o[2][4] = {};
    unsigned own = __cvta_generic_to_shared(&tile[0][TID]), row = __cvta_generic_to_shared(&tile[0][TID % 16 * 2 + TID / 16]);
    for (int first = 0; first < keys; first += 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(own), "l"(k + first * 16 + TID * 8));
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(own + 512), "l"(v + first * 16 + TID * 8));
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(fk[0]), "=r"(fk[1]), "=r"(fk[2]), "=r"(fk[3]) : "r"(row));
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(fv[0]), "=r"(fv[1]), "=r"(fv[2]), "=r"(fv[3]) : "r"(row + 512));
        float s[2][4] = {};
        for (int n = 0; n < 2; ++n) mma(s[n], fq, fk[n], fk[n + 2]);
        for (int r = 0; r < 2; ++r) {
            float higher = fmaxf(top[r], fmaxf(fmaxf(s[0][2 * r], s[0][2 * r + 1]), fmaxf(s[1][2 * r], s[1][2 * r + 1])));
            for (int d = 1; d < 4; d *= 2) higher = fmaxf(higher, __shfl_xor_sync(ALL, higher, d));
            float scale = exp2f(top[r] - higher);
            top[r] = higher;
            sum[r] *= scale;
            for (int n = 0; n < 2; ++n) {
                float p0 = exp2f(s[n][2 * r] - higher), p1 = exp2f(s[n][2 * r + 1] - higher);
                half2 packed = __floats2half2_rn(p0, p1);
                fp[2 * n + r] = *(unsigned*)&packed;
                sum[r] += p0 + p1;
                o[n][2 * r] *= scale;
                o[n][2 * r + 1] *= scale;
            }
        }
        for (int n = 0; n < 2; ++n) mma(o[n], fp, fv[2 * n], fv[2 * n + 1]);
        __syncthreads();
    }
    for (int r = 0; r < 2; ++r) {
        for (int d = 1; d < 4; d *= 2) sum[r] += __shfl_xor_sync(ALL, sum[r], d);
        for (int i = 0; i < 4; ++i)
            out[(blockIdx.x * 16 + TID / 4 + 8 * r) * 16 + i / 2 * 8 + TID % 4 * 2 + i % 2] = o[i / 2][2 * r + i % 2] / sum[r];
    }
}

KERNEL half_math(const half2* x, half2* y, float* z, half* counts) {
    half2 a = x[TID], b = y[TID];
    y[TID] = __hmax2(__hfma2(a, b, __lowhigh2highlow(a)), __habs2(__hsub2_rn(a, b)) * __hgt2(a, b));
    __nv_bfloat16 p = __float2bfloat16(__low2float(a)), q = __float2bfloat16_rz(__high2float(b));
    z[TID] = __bfloat162float(__hfma(p, q, p)) + __half2int_rd(a.x * half(9)) + __half2float(hrint(__shfl_xor_sync(ALL, b.y, 1)));
    atomicAdd(&counts[TID % 2], half(1));
}
// --- arithmetic and calls
template <class T> __device__ void tabulate(T x, T* out) {
    T values[] = {exp(x), exp2(x), expm1(x), log(x + 2), log2(x + 2), log1p(x / 2), sin(x * 1e6f), cos(x * 9), tan(x), asin(x),
                  atan2(x, T(0.3)), sinh(x), tanh(3 * x), erf(x), erfc(x), pow(x + 1, T(1.5)), cbrt(x), hypot(x, T(2)),
                  rsqrt(x + 2), fmod(x * 99, T(0.7)), round(x * 3), lgamma(x + 2), sinpi(x), ldexp(x, 2)};
    for (int i = 0; i < 24; ++i) out[i * 128 + TID] = values[i];
}

KERNEL library_math(const float* x, float* single, double* twice) {
    tabulate<float>(x[TID], single);
    tabulate<double>(x[TID], twice);
}

KERNEL fast_math(const float* x, float* y) {
    float v = x[TID], values[] = {__expf(v), __logf(v + 2), __sinf(v), __fdividef(v, v + 3), __powf(v + 1, 2), __saturatef(v)};
    for (int i = 0; i < 6; ++i) y[i * 128 + TID] = values[i];
}

struct Pair { short first; double second; };
__device__ __noinline__ Pair swapped(Pair pair, int* extra) { return {(short)(pair.second + ++*extra), pair.first * 0.5}; }
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int is_odd(int n);
__device__ __noinline__ int is_even(int n) { return n ? 3 * is_odd(n - 1) + n : 1; }
__device__ __noinline__ int is_odd(int n) { return n ? is_even(n - 1) ^ n : 0; }
__device__ int twice(int n) { return 2 * n; }
__device__ int square(int n) { return n * n; }
__device__ int (*OPERATIONS[])(int) = {twice, square, fibonacci};
struct Shape { __device__ virtual int area(int n) const { return n; } };
struct Square : Shape { __device__ int area(int n) const override { return n * n + 1; } };

KERNEL calls(const int* x, int* y) {
    int n = x[GID], extra = 4;
    Pair pair = swapped(swapped({(short)n, 8.0}, &extra), &extra);
    Shape shape;
    Square other;
    y[GID] = pair.first + 100 * pair.second + extra;
    y[96 + GID] = fibonacci(n);
    y[192 + GID] = is_even(n);
    y[288 + GID] = OPERATIONS[n % 3](n);
    y[384 + GID] = (n % 2 ? &shape : &other)->area(n);
}

KERNEL wide_integers(const long long* x, long long* y) {
    long long a = x[TID], b = x[64 + TID] >> TID % 60 | 1;
    y[TID] = a / b ^ a % b;
    y[64 + TID] = __mul64hi(a, b) + __umul64hi(a, b);
    y[128 + TID] = __popcll(a) + __clzll(b) + __brevll(a) + (long long)(float)a / 3;
    y[192 + TID] = __vaddus4(a, b) + __vsadu4(a, b) + __vmaxs2(a, b) + __vcmpgtu4(a, b) + __dp4a((int)a, (int)b, 5) + __funnelshift_l(a, b, TID);
}
