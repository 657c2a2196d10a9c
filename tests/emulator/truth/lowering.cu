// Small kernels, each of which shows one thing that the assembler or the card does to the counts.
#define KERNEL extern "C" __global__ void
#define TID threadIdx.x
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
// --- loops whose threads leave at different times
KERNEL uneven_loop(int* x, int* y) {
    int sum = 0;
    #pragma unroll 1
    for (int i = x[GID]; i; --i) sum += x[i * 32 + TID];
    y[GID] = sum;
}

KERNEL uneven_loop_of_atomics(int* x, int* y) {
    #pragma unroll 1
    for (int i = x[GID]; i; --i) atomicAdd(&y[512 + i], 1);
    y[GID] = 1;
}

KERNEL uneven_loop_of_guarded_atomics(int* x, int* y) {
    #pragma unroll 1
    for (int i = x[GID]; i; --i)
        if (x[i + TID] % 3) atomicAdd(&y[512 + i], x[i]);
    y[GID] = 1;
}

KERNEL uneven_loop_of_used_atomics(int* x, int* y) {
    int sum = 0;
    #pragma unroll 1
    for (int i = x[GID]; i; --i) sum += atomicAdd(&y[512 + GID], i);
    y[GID] = sum;
}

KERNEL uneven_loop_of_volatiles(int* x, int* y) {
    int sum = 0;
    #pragma unroll 1
    for (int i = x[GID]; i; --i) sum += ((volatile int*)x)[i * 32 + TID];
    y[GID] = sum;
}

KERNEL uneven_loop_of_atomics_synced(int* x, int* y) {
    #pragma unroll 1
    for (int i = x[GID]; i; --i) atomicAdd(&y[512 + i], 1);
    __syncwarp();
    y[GID] = 1;
}

KERNEL uneven_loop_unrolled(int* x, int* y) {
    int sum = 0;
    for (int i = 0; i < x[GID]; ++i) sum += x[i * 32 + TID];
    y[GID] = sum;
}
// --- loads that the PTX repeats, since a shuffle or an asm statement hid from NVVM that nothing changed
#define HIDE asm volatile("" ::: "memory")
#define TURNS _Pragma("unroll 1") for (int i = 0; i < gridDim.x; ++i)
KERNEL bound_read_in_every_turn(int* x, int* y) {
    int sum = 0;
    #pragma unroll 1
    for (int i = 0; i < x[GID]; ++i) { sum += x[i * 32 + TID]; HIDE; }
    y[GID] = sum;
}

KERNEL read_before_and_in_loop(int* x, int* y) {
    int sum = x[GID];
    TURNS sum = __shfl_xor_sync(~0u, sum, 1) * x[GID] + i;
    y[GID] = sum;
}

KERNEL read_in_loop_only(int* x, int* y) {
    int sum = TID;
    TURNS sum = __shfl_xor_sync(~0u, sum, 1) * x[GID] + i;
    y[GID] = sum;
}

KERNEL read_before_and_after_loop(int* x, int* y) {
    int sum = x[GID];
    TURNS sum = __shfl_xor_sync(~0u, sum, 1) * 3 + i;
    y[GID] = sum * x[GID];
}

KERNEL read_in_loop_that_stores(int* x, int* y) {
    int sum = x[GID];
    TURNS y[i * 256 + GID] = sum = __shfl_xor_sync(~0u, sum, 1) * x[GID] + i;
}

KERNEL read_in_loop_that_stores_to_shared(int* x, int* y) {
    __shared__ int s[4][64];
    int sum = x[GID];
    TURNS s[i][TID] = sum = __shfl_xor_sync(~0u, sum, 1) * x[GID] + i;
    y[GID] = s[sum & 3][TID];
}

KERNEL read_in_loop_with_barrier(int* x, int* y) {
    int sum = x[GID];
    TURNS { __syncthreads(); sum = sum * x[GID] + i; }
    y[GID] = sum;
}

KERNEL shared_read_before_and_in_loop(int* x, int* y) {
    __shared__ int s[128];
    s[TID] = s[64 + TID] = x[GID];
    __syncthreads();
    int* p = &s[2 * TID], sum = *p;
    TURNS sum = __shfl_xor_sync(~0u, sum, 1) * *p + i;
    y[GID] = sum;
}

KERNEL shared_read_in_loop_only(int* x, int* y) {
    __shared__ int s[128];
    s[TID] = s[64 + TID] = x[GID];
    __syncthreads();
    int* p = &s[2 * TID], sum = TID;
    TURNS sum = __shfl_xor_sync(~0u, sum, 1) * *p + i;
    y[GID] = sum;
}

KERNEL read_in_some_turns(int* x, int* y) {
    int sum = TID;
    TURNS {
        sum = __shfl_xor_sync(~0u, sum, 1) + i;
        if (sum % 3) sum = sum * 1000 / (x[GID] + i + 1);
    }
    y[GID] = sum;
}

KERNEL read_in_inner_loop(int* x, int* y) {
    int sum = TID;
    TURNS {
        sum += x[i * 64 + TID];
        TURNS sum = __shfl_xor_sync(~0u, sum, 1) * x[GID] + i;
    }
    y[GID] = sum;
}

KERNEL read_before_loop_and_after_join(int* x, int* y) {
    int sum = x[GID];
    TURNS sum = __shfl_xor_sync(~0u, sum, 1) * 3 + i;
    HIDE;
    y[GID] = sum * x[GID];
}

KERNEL read_after_long_branches(int* x, int* y) {
    int sum = x[GID];
    if (sum % 2) { HIDE; sum = x[sum] / (double)(sum + 1); } else { HIDE; sum = sqrt((double)x[sum + 64]); }
    HIDE;
    y[GID] = sum * x[GID];
}

KERNEL read_after_division(int* x, int* y) {
    int sum = x[GID];
    sum = 1000 / (double)(sum + 1);
    HIDE;
    y[GID] = sum * x[GID];
}

KERNEL read_after_two_branches(int* x, int* y) {
    int sum = x[GID];
    if (sum % 2) { HIDE; sum = x[sum] / (sum + 1) % (TID + 1); } else { HIDE; sum = TID % (x[sum + 64] + 1) / (sum + 2); }
    HIDE;
    y[GID] = sum * x[GID];
}

KERNEL read_after_join(int* x, int* y) {
    int sum = x[GID];
    if (sum % 2) { HIDE; sum = x[sum] / (sum + 1); }
    HIDE;
    y[GID] = sum * x[GID];
}

KERNEL read_after_join_with_store(int* x, int* y) {
    int sum = x[GID];
    if (sum % 2) { HIDE; y[512 + GID] = x[sum] / (sum + 1); }
    HIDE;
    y[GID] = sum * x[GID];
}

KERNEL read_on_one_side_and_after_join(int* x, int* y) {
    int* p = &x[GID], sum = 1;
    if (TID % 2) { sum = TID / (*p + 1); HIDE; }
    y[GID] = sum * *p;
}

KERNEL read_on_both_sides_and_after_join(int* x, int* y) {
    int* p = &x[GID], sum;
    if (TID % 2) { HIDE; sum = TID / (*p + 1); HIDE; } else { sum = x[*p]; HIDE; }
    y[GID] = sum * *p;
}
// --- generic pointers
template <class Choice> __device__ void through_pointer(int* x, int* y, Choice space) {
    __shared__ int s[64];
    int own[4] = {5, 6, 7, 8};
    s[TID] = TID;
    __syncthreads();
    int* volatile kept = space == 0 ? &x[GID] : space == 1 ? &s[63 - TID] : &own[TID % 4];
    int* p = kept;
    int value = *p;
    *p = value + 100;
    y[GID] = value + own[1];
}
KERNEL generic_global(int* x, int* y) { through_pointer(x, y, gridDim.y - 1); }
KERNEL generic_shared(int* x, int* y) { through_pointer(x, y, gridDim.y); }
KERNEL generic_local(int* x, int* y) { through_pointer(x, y, gridDim.y + 1); }
KERNEL generic_by_warp(int* x, int* y) { through_pointer(x, y, GID / 32 % 3); }
KERNEL generic_global_then_shared(int* x, int* y) { through_pointer(x, y, TID / 16 % 2); }
KERNEL generic_shared_then_global(int* x, int* y) { through_pointer(x, y, 1 - TID / 16 % 2); }
KERNEL generic_global_then_local(int* x, int* y) { through_pointer(x, y, TID / 16 % 2 * 2); }
KERNEL generic_local_then_global(int* x, int* y) { through_pointer(x, y, 2 - TID / 16 % 2 * 2); }
KERNEL generic_shared_then_local(int* x, int* y) { through_pointer(x, y, 1 + TID / 16 % 2); }
KERNEL generic_alternating(int* x, int* y) { through_pointer(x, y, TID % 2); }
KERNEL generic_one_local(int* x, int* y) { through_pointer(x, y, TID % 32 == 9 ? 2 : 0); }
KERNEL generic_all_three(int* x, int* y) { through_pointer(x, y, TID % 3); }
// --- calls
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL recursive_call(int* x, int* y) { y[GID] = fibonacci(x[GID] % 7); }
KERNEL recursive_call_not_taken(int* x, int* y) { y[GID] = fibonacci(x[GID] % 2); }
KERNEL recursive_call_by_all(int* x, int* y) { y[GID] = fibonacci(x[6]); }
KERNEL recursive_call_deeper(int* x, int* y) { y[GID] = fibonacci(x[GID]); }
KERNEL recursive_call_never_stored(int* x, int* y) { if (fibonacci(x[GID] % 7) < 0) y[GID] = 1; }

KERNEL recursive_call_then_barrier(int* x, int* y) {
    int value = fibonacci(x[GID] % 7);
    __syncthreads();
    y[GID] = value;
}
// ---
__device__ __noinline__ int chosen(int n, const int* x) { return n % 2 ? x[n] * 3 : n / (x[n + 1] + 1); }
KERNEL plain_call(int* x, int* y) { y[GID] = chosen(x[GID], x); }
// ---
__device__ int twice(int n) { return 2 * n; }
__device__ int square(int n) { return n * n; }
__device__ int negated(int n) { return -n; }
__device__ int (*OPERATIONS[])(int) = {twice, square, negated};
KERNEL indirect_call(int* x, int* y) { y[GID] = OPERATIONS[x[GID] % 3](TID); }

KERNEL indirect_call_then_barrier(int* x, int* y) {
    int value = OPERATIONS[x[GID] % 3](TID);
    __syncthreads();
    y[GID] = value;
}
// --- atomics that the card has no instruction for
#include <cuda_fp16.h>
KERNEL half_atomic(int* x, int* y) { atomicAdd((half*)y + 3 * GID, half(1)); }
KERNEL half_pair_atomic(int* x, int* y) { atomicAdd((half2*)y + 3 * GID, half2(1, 2)); }
KERNEL short_swap(int* x, int* y) { atomicCAS((unsigned short*)y + 4 * GID, 0, 7); }
// --- structs in shared memory
template <class T> __device__ void reverse(int* x, int* y) {
    __shared__ T s[2][64];
    s[0][TID].first = x[GID];
    s[0][TID].second = TID;
    __syncthreads();
    s[1][TID] = s[0][63 - TID];
    __syncthreads();
    y[GID] = s[1][TID ^ 1].first * s[1][TID ^ 1].second;
}
template <class A, class B> struct Two { A first; B second; };
KERNEL struct_double_int(int* x, int* y) { reverse<Two<double, int>>(x, y); }
KERNEL struct_int_double(int* x, int* y) { reverse<Two<int, double>>(x, y); }
KERNEL struct_float_int(int* x, int* y) { reverse<Two<float, int>>(x, y); }
KERNEL struct_long_short(int* x, int* y) { reverse<Two<long long, short>>(x, y); }
KERNEL struct_int_char(int* x, int* y) { reverse<Two<int, char>>(x, y); }
KERNEL struct_float_short(int* x, int* y) { reverse<Two<float, short>>(x, y); }
