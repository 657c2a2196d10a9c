// Each kernel has one planted fault. `// KIND: words` marks the line at which it must be reported.
#define KERNEL extern "C" __global__ void
#define TID threadIdx.x
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
constexpr unsigned ALL = 0xffffffff;
// --- bounds and alignment
KERNEL one_past_the_end(int* x, int* y) {
    y[GID] = x[GID + 1];  // out-of-bounds: `x`: thread 63 of block 3 reads element 256
}

KERNEL one_before_the_start(int* x, int* y) {
    y[(int)GID - 1] = x[GID];  // out-of-bounds: writes element -1
}

KERNEL vector_over_the_end(int* x, int* y) {
    ((int4*)y)[GID / 4 + 1] = ((int4*)x)[GID / 4];  // out-of-bounds: elements 256 to 259
}

KERNEL into_the_next_shared_array(int* x, int* y) {
    __shared__ int first[64], second[64];
    first[TID] = second[TID] = x[GID];
    __syncthreads();
    y[GID] = first[TID + 1] + second[63 - TID];  // out-of-bounds: shared `first`
}

KERNEL dynamic_shared_without_a_size(int* x, int* y) {
    extern __shared__ int tile[];
    tile[TID] = x[GID];  // out-of-bounds: dynamic shared memory has none
}

KERNEL local_overrun(int* x, int* y) {
    int own[4] = {1, 2, 3, 4};
    y[GID] = own[TID % 5];  // out-of-bounds: a local array
}

__constant__ int TABLE[8];
KERNEL constant_overrun(int* x, int* y) {
    y[GID] = TABLE[TID % 9];  // out-of-bounds: constant `TABLE`
}

KERNEL null_pointer(int* x, int* y) {
    *(int*)(long long)y[0] = 1;  // out-of-bounds: far from every array
}

KERNEL atomic_overrun(int* x, int* y) {
    atomicAdd(&y[GID + 1], 1);  // out-of-bounds: atomically updates element 256
}

KERNEL misaligned_shared(int* x, int* y) {
    __shared__ __align__(16) int tile[64][5];
    *(int4*)tile[TID] = ((int4*)x)[TID];  // misaligned: shared `tile`: thread 1 of block 0
    if (x[0] < 0) y[GID] = tile[x[1]][0];
}

KERNEL misaligned_word(int* x, int* y) {
    y[GID] = *(int*)((char*)x + 2);  // misaligned: 2 past a multiple of the 4 bytes
}
// --- races
KERNEL scan_in_place(int* x, int* y) {
    __shared__ int s[64];
    s[TID] = x[GID];
    for (int d = 1; d < 64; d *= 2) {
        __syncthreads();
        if (TID >= d) s[TID] += s[TID - d];  // race: read first
    }
    y[GID] = s[TID];
}

KERNEL tile_reused_too_soon(int* x, int* y) {
    __shared__ int s[64];
    for (int part = 0; part < 4; ++part) {
        s[TID] = x[part * 64 + TID];  // race: overwrites
        __syncthreads();
        y[GID] += s[63 - TID];
    }
}

KERNEL broadcast_overwritten_by_last_reader(int* x, int* y) {
    __shared__ int top;
    if (TID == 0) top = x[1];
    __syncthreads();
    y[GID] = top;
    __threadfence_block();
    if (TID == 63) top = x[2];  // race: thread 63 overwrites
    __syncthreads();
    y[GID] += top;
}

KERNEL warp_without_syncwarp(int* x, int* y) {
    __shared__ int s[64];
    s[TID] = x[GID];
    y[GID] = s[TID ^ 1];  // race: __syncwarp()
}

KERNEL volatile_for_a_syncwarp(int* x, int* y) {
    __shared__ volatile int s[64];
    s[TID] = x[GID];
    __syncthreads();
    for (int d = 16; d && TID < 32; d /= 2) s[TID] += s[TID + d];  // race: shared `s`
    if (TID == 0) y[blockIdx.x] = s[0];
}

KERNEL volatile_for_an_atomic(int* x, volatile int* y) {
    y[x[GID] % 4] += 1;  // race: atomicAdd
}

KERNEL syncwarp_for_two_warps(int* x, int* y) {
    __shared__ int s[64];
    s[TID] = x[GID];
    __syncwarp();
    y[GID] = s[TID ^ 32];  // race: __syncthreads()
}

KERNEL syncwarp_for_half_a_warp(int* x, int* y) {
    __shared__ int s[64];
    s[TID] = x[GID];
    __syncwarp(TID & 16 ? 0xffff0000 : 0xffff);
    y[GID] = s[TID ^ 16];  // race: shared `s`
}

KERNEL shuffle_as_a_barrier(int* x, int* y) {
    __shared__ int s[64];
    s[TID] = x[GID];
    int v = __shfl_xor_sync(ALL, x[GID], 1);
    y[GID] = v + s[TID ^ 2];  // race: shared `s`
}

KERNEL bins_read_too_soon(int* x, int* y) {
    __shared__ int bins[64];
    bins[TID] = 0;
    __syncthreads();
    atomicAdd(&bins[x[GID] % 64], 1);
    y[GID] = bins[TID];  // race: atomically updated
}

KERNEL bins_used_before_zeroed(int* x, int* y) {
    __shared__ int bins[64];
    bins[TID] = 0;
    atomicAdd(&bins[x[GID] % 64], 1);  // race: atomically updates
    __syncthreads();
    y[GID] = bins[TID];
}

KERNEL byte_of_a_word(int* x, int* y) {
    __shared__ int s[64];
    s[TID] = x[GID];
    y[GID] = ((char*)s)[(4 * TID + 5) % 256];  // race: shared `s`
}

KERNEL blocks_share_an_output(int* x, int* y) {
    if (TID == 0) y[0] = x[GID];  // race: write different values
}

KERNEL blocks_add_without_atomics(int* x, int* y) {
    if (TID == 0) y[0] += 1;  // race: atomicAdd
}

KERNEL barrier_for_the_whole_grid(int* x, int* y) {
    x[GID] = GID;
    __syncthreads();
    y[GID] = x[255 - GID];  // race: blocks run in no fixed order
}

KERNEL zeroed_by_one_block(int* x, int* y) {
    if (GID == 0) y[0] = 0;
    __syncthreads();
    atomicAdd(y, x[GID]);  // race: blocks run in no fixed order
}

KERNEL stencil_in_place(int* x, int* y) {
    int left = GID ? x[GID - 1] : 0;
    __syncthreads();
    x[GID] += left;  // race: thread 63 of block 0 overwrites
}

KERNEL last_block_without_a_fence(int* x, int* y) {
    if (TID) return;
    x[blockIdx.x] = GID;
    if (atomicAdd(y, 1) == 3) y[1] = x[0] + x[1] + x[2] + x[3];  // race: __threadfence()
}

KERNEL flag_before_the_block_is_done(int* x, int* y) {
    if (blockIdx.x == 0) {
        x[TID] = -7;
        __threadfence();
        if (TID == 0) atomicExch(y, 1);
    } else {
        while (!*(volatile int*)y) {}
        y[GID] = x[TID];  // race: thread 1 of block 1
    }
}

KERNEL fence_for_the_block_alone(int* x, int* y) {
    if (TID) return;
    x[blockIdx.x] = GID;
    __threadfence_block();
    if (atomicAdd(y, 1) == 3) y[1] = x[0] + x[1];  // race: `x`
}

KERNEL fence_without_waiting(int* x, int* y) {
    x[GID] = GID;
    __threadfence();
    y[GID] = x[255 - GID];  // race: `x`
}
// --- asynchronous copies
#include <cuda_pipeline.h>
KERNEL waits_for_too_few_copies(int* x, int* y) {
    __shared__ int s[2][64];
    for (int part = 0; part < 2; ++part) {
        __pipeline_memcpy_async(&s[part][TID], &x[64 * part + TID], 4);
        __pipeline_commit();
    }
    __pipeline_wait_prior(1);
    y[GID] = s[0][TID];
    y[GID] += s[1][TID];  // race: asynchronous copy
}

KERNEL copy_never_committed(int* x, int* y) {
    __shared__ int s[64];
    __pipeline_memcpy_async(&s[TID], &x[TID], 4);
    __pipeline_wait_prior(0);
    y[GID] = s[TID];  // race: or commit it
}

KERNEL barrier_before_the_wait(int* x, int* y) {
    __shared__ int s[64];
    __pipeline_memcpy_async(&s[TID], &x[TID], 4);
    __pipeline_commit();
    __syncthreads();
    __pipeline_wait_prior(0);
    y[GID] = s[63 - TID];  // race: __syncthreads()
}

KERNEL mbarrier_never_tested(int* x, int* y) {
    __shared__ int s[64];
    __shared__ long long ready;
    unsigned barrier = __cvta_generic_to_shared(&ready);
    if (TID == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(barrier));
    __syncthreads();
    s[TID] = x[GID];
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
    y[GID] = s[63 - TID];  // race: shared `s`
}
// --- unset memory
KERNEL ragged_tile(int* x, int* y) {
    __shared__ int s[64];
    if (GID < 250) s[TID] = x[GID];
    __syncthreads();
    y[GID] = s[63 - TID];  // uninitialized: thread 0 of block 3 reads element 63
}

KERNEL bins_never_zeroed(int* x, int* y) {
    __shared__ int bins[64];
    atomicAdd(&bins[TID], x[GID]);  // uninitialized: shared `bins`
    __syncthreads();
    y[GID] = bins[TID];
}
// --- barriers and shuffles
KERNEL barrier_in_a_branch(int* x, int* y) {
    if (TID < 16) __syncthreads();  // sync: thread 16 skips it and goes on
    y[GID] = x[GID];
}

KERNEL return_before_a_share_of_the_work(int* x, int* y) {
    __shared__ int s[64];
    if (GID >= 250) return;
    s[TID] = x[GID];
    __syncthreads();
    y[GID] = s[63 - TID];  // uninitialized: thread 0 of block 3 reads element 63
}

KERNEL barrier_in_a_ragged_loop(int* x, int* y) {
    for (int i = TID; i < x[5] + 100; i += 64) {
        y[GID] += x[i];
        __syncthreads();  // sync: another barrier
    }
    __syncthreads();
    y[GID] += 1;
}

KERNEL a_barrier_on_each_side(int* x, int* y) {
    if (TID < 16) {
        y[GID] = 1;
        __syncthreads();  // sync: another barrier
        x[GID] = 3;
    } else {
        x[GID] *= 2;
        __syncthreads();
        y[GID] += 2;
    }
}

KERNEL barrier_that_counts_too_many(int* x, int* y) {
    asm volatile("bar.sync 1, 96;");  // sync: Deadlock
}

KERNEL shuffle_in_a_branch(int* x, int* y) {
    int v = x[GID];
    if (TID % 32 < 16) v += __shfl_xor_sync(ALL, v, 1);  // sync: lane 16
    y[GID] = v;
}

KERNEL shuffle_against_a_barrier(int* x, int* y) {
    int v = x[GID];
    if (TID < 8) v = __ballot_sync(ALL, v);  // sync: lane 8
    __syncthreads();
    y[GID] = v;
}

KERNEL sum_over_lanes_that_left(int* x, int* y) {
    if (GID >= 250) return;
    int v = x[GID];
    for (int d = 16; d; d /= 2) v += __shfl_down_sync(ALL, v, d);  // sync: takes no part
    if (TID % 32 == 0) atomicAdd(y, v);
}

KERNEL flag_that_is_never_set(int* x, int* y) {
    while (!*(volatile int*)y) {}  // sync: no thread changes what it reads
}

KERNEL lock_that_is_never_released(int* x, int* y) {
    while (atomicCAS(y, 0, 1)) {}  // sync: spins
}
// --- tensor cores
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL half_a_warp_of_wmma(int* x, int* y) {
    fragment<accumulator, 16, 16, 16, int> c;
    if (GID >= 16) return;
    load_matrix_sync(c, x, 16, mem_row_major);  // sync: matrix instruction
    y[GID] = c.x[0];
}

KERNEL wmma_rows_out_of_step(int* x, int* y) {
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    load_matrix_sync(a, (half*)x, 18);  // misaligned: 16 bytes
    y[GID] = a.x[0];
}
// --- stopping
KERNEL failed_assertion(int* x, int* y) {
    assert(x[threadIdx.x] < 200);  // limit: fails the assertion `x[threadIdx.x] < 200`
}

KERNEL trap(int* x, int* y) {
    if (GID == 70) __trap();  // limit: thread 6 of block 1 hits a trap
}

__device__ __noinline__ int bottomless(int* x, int n) {
    return x[0] < 0 ? 0 : n * bottomless(x, n + 1) + 1;  // limit: overflows its stack
}
KERNEL endless_recursion(int* x, int* y) {
    y[GID] = bottomless(x, TID);
}
