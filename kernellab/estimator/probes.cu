// The microbenchmarks of `kernellab calibrate`. Each keeps one part of the card busy, or waits on it.

#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

// NAME_rate runs 8 independent chains of an instruction, and NAME_chain one. A round is 64 instructions.
#define CHAINS(name, count, Type, step)                                              \
    KERNEL name(Type* out, int rounds) {                                             \
        Type v[count], a = out[0], b = out[1];                                       \
        for (int k = 0; k < count; ++k) v[k] = threadIdx.x + k;                      \
        _Pragma("unroll 1") for (int round = 0; round < rounds; ++round)             \
            _Pragma("unroll") for (int k = 0; k < 64; ++k) {                         \
                Type& x = v[k % count];                                              \
                step;                                                                \
            }                                                                        \
        Type total = a + b;                                                          \
        for (int k = 0; k < count; ++k) total += v[k];                               \
        if (total == 12345) out[2] = total;                                          \
    }
#define INSTRUCTION(name, Type, step) CHAINS(name##_rate, 8, Type, step) CHAINS(name##_chain, 1, Type, step)

INSTRUCTION(float32, float, x = fmaf(x, a, b))
INSTRUCTION(float64, double, x = fma(x, a, b))
INSTRUCTION(float16, unsigned, asm volatile("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(a), "r"(b)))
INSTRUCTION(multiply, unsigned, x = x * x + a)
INSTRUCTION(wide, unsigned long long,
            asm volatile("{.reg .b32 l, h; mov.b64 {l, h}, %0; mul.wide.u32 %0, l, h;}" : "+l"(x)))
INSTRUCTION(logic, unsigned, x = __funnelshift_l(x, a, x))
INSTRUCTION(special, float, asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)))
INSTRUCTION(convert, double,
            asm volatile("{.reg .b32 l, h; mov.b64 {l, h}, %0; cvt.f64.f32 %0, h;}" : "+d"(x)))
INSTRUCTION(shuffle, unsigned, x = __shfl_xor_sync(~0u, x, 1))
INSTRUCTION(barrier, unsigned, __syncthreads())
INSTRUCTION(fence, unsigned, out[32 + THREAD] = k; __threadfence())

KERNEL branch_chain(float* out, int rounds) {
    float x = threadIdx.x, a = out[0];
    #pragma unroll 1
    for (int round = 0; round < 64 * rounds; ++round) x = fmaf(x, a, a);
    out[2] = x;
}

KERNEL count_cycles(long long* out, unsigned cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}

KERNEL nothing(char* data) {}

KERNEL store_once(unsigned* out) { out[THREAD & 0xfffff] = 0; }

__device__ unsigned scramble(unsigned i) {
    i *= 2654435761u;
    return (i ^ i >> 15) * 2246822519u >> 4;
}

// Access number i goes to the place i, or in runs of `run` to scrambled places. Those are `stride` bytes apart, and
// wrap at `mask`.
#define SWEEP(name, Type, access)                                                                         \
    KERNEL name(char* data, unsigned mask, unsigned stride, unsigned run, int rounds) {                   \
        unsigned total = 0, i = blockIdx.x * blockDim.x * rounds + threadIdx.x;                           \
        _Pragma("unroll 4") for (int round = 0; round < rounds; ++round, i += blockDim.x) {               \
            Type* p = (Type*)(data + ((run ? scramble(i & -run) * run + (i & run - 1) : i) * stride & mask)); \
            access;                                                                                       \
        }                                                                                                 \
        if (total == 12345) *data = 0;                                                                    \
    }

SWEEP(read_word, unsigned, total += __ldcg(p))
SWEEP(read_vector, uint4, uint4 v = __ldcg(p); total += v.x ^ v.y ^ v.z ^ v.w)
SWEEP(write_word, unsigned, *p = i)
SWEEP(write_vector, uint4, *p = make_uint4(i, ~i, 3 * i, 5 * i))
SWEEP(copy_vector, uint4, p[(mask + 1) / 16] = __ldg(p))
SWEEP(add_integer, unsigned, atomicAdd(p, i))
SWEEP(add_float, float, atomicAdd(p, 1.0f))

// Every load waits for the one before, which reads zero. Each thread has one in flight.
#define CHASE(name, Type, load)                                                      \
    KERNEL name(char* data, unsigned mask, unsigned stride, int rounds) {            \
        unsigned at = THREAD * sizeof(Type);                                         \
        _Pragma("unroll 4") for (int round = 0; round < rounds; ++round) {           \
            Type* p = (Type*)(data + (at & mask));                                   \
            load;                                                                    \
        }                                                                            \
        if (at == 12345) *data = 0;                                                  \
    }

CHASE(chase_l1, unsigned, at += stride + __ldca(p))
CHASE(chase_word, unsigned, at += stride + __ldcg(p))
CHASE(chase_vector, uint4, uint4 v = __ldcg(p); at += stride + (v.x | v.y | v.z | v.w))
CHASE(chase_atomic, unsigned, at += stride + atomicAnd(p, at))

// The same, round and round a stretch of any length.
KERNEL chase_around(char* data, unsigned size, int rounds) {
    unsigned at = threadIdx.x * 4;
    for (int round = 0; round < rounds; ++round) {
        at += 128 + __ldca((unsigned*)(data + at));
        if (at >= size) at -= size;
    }
    if (at == 12345) *data = 0;
}

KERNEL chase_shared(unsigned* out, int rounds) {
    __shared__ unsigned next[32];
    next[threadIdx.x] = __cvta_generic_to_shared(&next[threadIdx.x]) + out[0];
    unsigned at = next[threadIdx.x];
    #pragma unroll 16
    for (int round = 0; round < rounds; ++round) asm volatile("ld.volatile.shared.u32 %0, [%0];" : "+r"(at));
    out[2] = at;
}

// Lanes read words that are `stride` bytes apart, all of which stay in L1.
KERNEL read_l1(char* data, unsigned stride, int rounds) {
    unsigned total = 0;
    char* p = data + threadIdx.x % 32 * stride;
    #pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
        #pragma unroll
        for (int k = 0; k < 16; ++k) total += __ldca((unsigned*)(p + k % 4 * 8192 + k / 4 * 128));
        p += total;
    }
    if (total == 12345) *data = 0;
}

// `sharing` neighbouring lanes have the same address.
#define ON_CHIP(name, Type, access)                                                  \
    KERNEL name(Type* out, int sharing, int rounds) {                                \
        __shared__ Type cells[1024];                                                 \
        Type* p = &cells[threadIdx.x / sharing * sharing];                           \
        Type total = 0;                                                              \
        cells[threadIdx.x] = 0;                                                      \
        __syncthreads();                                                             \
        _Pragma("unroll 16") for (int round = 0; round < rounds; ++round) access;    \
        __syncthreads();                                                             \
        if (total + *p == 12345) *out = 0;                                           \
    }

__constant__ unsigned table[2048];

ON_CHIP(read_shared, unsigned, total += *(volatile unsigned*)p)
ON_CHIP(add_shared_integer, unsigned, atomicAdd(p, threadIdx.x))
ON_CHIP(count_shared, unsigned, atomicAdd(p, 1))
ON_CHIP(add_shared_float, float, atomicAdd(p, 1.0f))
ON_CHIP(read_constant, unsigned, total += table[threadIdx.x % 32 / sharing + round % 256])

KERNEL matrix_chain(float* out, int rounds) {
    float d[4] = {};
    unsigned a = out[0];
    #pragma unroll 16
    for (int round = 0; round < 64 * rounds; ++round)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a));
    out[2] = d[0] + d[1] + d[2] + d[3];
}

// Shared memory and the issue slots are equally busy.
KERNEL read_and_compute(float* out, int rounds) {
    __shared__ float cells[1024];
    float x = 0, a = out[0];
    cells[threadIdx.x] = a;
    #pragma unroll 32
    for (int round = 0; round < rounds; ++round) x = fmaf(fmaf(fmaf(x, a, ((volatile float*)cells)[threadIdx.x]), a, a), a, a);
    if (x == 12345) *out = 0;
}

// One value for each thread, as most first kernels move it.
KERNEL copy_word(unsigned* data, unsigned apart) { data[apart + THREAD] = data[THREAD]; }

// Each warp waits for a load from L2, and then computes.
KERNEL wait_and_compute(char* data, unsigned mask, unsigned stride, int rounds) {
    unsigned at = THREAD * 4;
    float v[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    #pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
        float a = __ldcg((float*)(data + (at & mask)));
        #pragma unroll
        for (int k = 0; k < 64; ++k) v[k % 8] = fmaf(v[k % 8], a, a);
        at += stride + __float_as_uint(v[0] + v[1] + v[2] + v[3] + v[4] + v[5] + v[6] + v[7]);
    }
    if (at == 12345) *data = 0;
}
