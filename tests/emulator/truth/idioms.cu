// Sound kernels that look faulty to a careless checker, or that reach the rarer corners of the instruction set.
#define KERNEL extern "C" __global__ void
#define TID threadIdx.x
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
constexpr unsigned ALL = 0xffffffff;
// --- loads that the compiler makes although the source does not
KERNEL one_thread_reads_its_own_write(int* x, int* y) {
    __shared__ int s[64];
    s[TID] = x[GID];
    __syncthreads();
    if (TID == 0) s[0] += s[1];
    __syncwarp(1u << TID % 32);
    y[GID] = TID == 0 ? s[0] : 7;
}

KERNEL fewer_warps_than_slots(int* x, int* y) {
    __shared__ int s[4];
    if (TID % 32 == 0) s[TID / 32] = x[GID];
    __syncthreads();
    int sum = 0;
#pragma unroll
    for (int w = 0; w < 4; ++w)
        if (w < blockDim.x / 32) sum += s[w];
    y[GID] = sum;
}

KERNEL carry_skipped_in_the_first_round(int* x, int* y) {
    __shared__ int carry;
    int sum = 0;
    for (int round = 0; round < x[5]; ++round) {
        sum += round ? carry : 0;
        __syncthreads();
        if (TID == 0) carry = sum + round;
        __syncthreads();
    }
    y[GID] = sum;
}

KERNEL three_of_a_vector(int* x, int* y) {
    __shared__ __align__(16) int s[256];
    for (int k = 0; k < 3; ++k) s[4 * TID + k] = x[GID + k];
    __syncthreads();
    int4 v = ((int4*)s)[63 - TID];
    y[GID] = v.x * v.y + v.z;
}

KERNEL padded_struct(int* x, int* y) {
    __shared__ struct { double value; int index; } s[64];
    s[TID].value = x[GID];
    s[TID].index = TID;
    for (int d = 32; d; d /= 2) {
        __syncthreads();
        if (TID < d && s[TID + d].value > s[TID].value) s[TID] = s[TID + d];
    }
    if (TID == 0) y[blockIdx.x] = s[0].index;
}
// --- hand-offs
KERNEL everyone_writes_the_same(int* x, int* y) {
    __shared__ int s[64], limit;
    limit = x[7];
    s[TID] = x[GID];
    __syncwarp();
    y[GID] = s[TID ^ 1] + limit;
}

KERNEL home_made_grid_barrier(int* x, int* y) {
    x[GID] = GID;
    __syncthreads();
    if (TID == 0) {
        __threadfence();
        atomicAdd(&y[1000], 1);
        while (atomicAdd(&y[1000], 0) < gridDim.x) {}
        __threadfence();
    }
    __syncthreads();
    y[GID] = x[255 - GID];
}

KERNEL lock_in_shared_memory(int* x, int* y) {
    __shared__ int lock, sum;
    if (TID == 0) lock = sum = 0;
    __syncthreads();
    for (bool done = false; !done;)
        if (atomicCAS(&lock, 0, 1) == 0) {
            __threadfence_block();
            sum += x[GID];
            __threadfence_block();
            atomicExch(&lock, 0);
            done = true;
        }
    __syncthreads();
    y[GID] = sum;
}

KERNEL volatile_flag_between_warps(int* x, int* y) {
    __shared__ volatile int ready, value;
    if (TID == 0) ready = 0;
    __syncthreads();
    if (TID == 63) {
        value = x[GID];
        __threadfence_block();
        ready = 1;
    }
    if (TID < 32) {
        while (!ready) {}
        y[GID] = value;
    }
}

KERNEL volatile_hand_off_to_an_earlier_block(int* x, volatile int* y) {
    if (TID) return;
    if (blockIdx.x < 3) while (!y[blockIdx.x + 1]) {}
    y[blockIdx.x] = y[blockIdx.x + 1] + x[GID] + 1;
}

KERNEL queue_of_tiles(int* x, int* y) {
    __shared__ int next;
    for (;;) {
        if (TID == 0) next = atomicAdd(&y[1023], 1);
        __syncthreads();
        int tile = next;
        __syncthreads();
        if (tile >= 15) break;
        y[tile * 64 + TID] = x[tile * 64 + TID] + 1;
    }
}

KERNEL last_block_resets_the_counter(int* x, int* y) {
    __shared__ bool is_last;
    y[64 + GID] = x[GID];
    __threadfence();
    __syncthreads();
    if (TID == 0) is_last = atomicAdd(y, 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    for (int block = 1; block < gridDim.x; ++block) y[64 + TID] += y[64 + 64 * block + TID];
    if (TID == 0) y[0] = 0;
}
// --- parts of warps
KERNEL guarded_use_of_a_missing_lane(int* x, int* y) {
    if (TID >= 48) return;
    int v = x[GID];
    for (int d = 16; d; d /= 2) {
        int other = __shfl_down_sync(TID < 32 ? ALL : 0xffff, v, d);
        if (TID % 32 + d < 32 && TID + d < 48) v += other;
    }
    if (TID % 32 == 0) atomicAdd(y, v);
}

KERNEL rows_of_eight_lanes(int* x, int* y) {
    if (GID / 8 >= 29) return;
    int v = x[GID];
    for (int d = 4; d; d /= 2) v += __shfl_down_sync(ALL, v, d, 8);
    if (TID % 8 == 0) y[GID / 8] = v;
}

KERNEL chain_of_warp_barriers(int* x, int* y) {
    __shared__ int s[64];
    s[TID] = x[GID];
    __syncwarp(0x3u << (TID & 30));
    __syncwarp(0x5u << (TID & 29));
    y[GID] = s[TID ^ 3];
}
// --- calls and control flow
struct Eight { int items[8]; };
__device__ __noinline__ int item(Eight eight, int n) { return eight.items[n]; }
KERNEL struct_by_value(int* x, int* y) {
    Eight eight;
    for (int k = 0; k < 8; ++k) eight.items[k] = x[GID + k];
    y[GID] = item(eight, TID % 8);
}

__device__ int TABLE[256];
__device__ const char* NAMES[] = {"ab", "cd"};
KERNEL device_variables(int* x, int* y) {
    TABLE[GID] = x[GID];
    __syncthreads();
    y[GID] = TABLE[GID ^ 1] + NAMES[TID % 2][1];
}

KERNEL bytewise_copy(int* x, int* y) {
    int own[16];
    memset(own, 0, sizeof own);
    memcpy(own, x + GID, x[5] * 4);
    y[GID] = own[TID % 16];
}

KERNEL collatz(int* x, int* y) {
    int steps = 0;
    for (long long n = GID + 1; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
    y[GID] = steps;
}

KERNEL repeated_loads(int* x, int* y) {
    int top = __reduce_max_sync(ALL, x[GID]);
    y[GID] = __shfl_xor_sync(ALL, top - x[GID], 1) + x[GID];
}
// --- libraries
#include <cuda_bf16.h>
#include <cuda_fp16.h>
KERNEL narrow_atomics(int* x, int* y) {
    atomicAdd((__nv_bfloat16*)y + TID % 2, __float2bfloat16(1));
    atomicAdd((half2*)y + 1, __float2half2_rn(1));
    y[4 + GID] = __half_as_short(half(x[GID]) / half(3)) + __bfloat16_as_short(hsqrt(__nv_bfloat16(x[GID] * x[GID])));
}
// ---
#include <cub/block/block_radix_sort.cuh>
KERNEL radix_sort(int* x, int* y) {
    using Sort = cub::BlockRadixSort<int, 64, 2>;
    __shared__ Sort::TempStorage storage;
    int keys[2] = {x[GID] * 77777, -x[GID + 7]};
    Sort(storage).Sort(keys);
    ((int2*)y)[GID] = {keys[0], keys[1]};
}
