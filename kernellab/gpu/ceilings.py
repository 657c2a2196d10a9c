"""The card's own speed limits, measured: no data sheet is trusted."""

from functools import cache

import cupy
import numpy as np

from kernellab.core.card import HOPPER, Ceilings
from kernellab.core.evidence import WARP_SIZE, Timing
from kernellab.gpu.link import Linked, link
from kernellab.gpu.probe import require_gpu
from kernellab.gpu.timing import measure

_THREADS = 256
_ROUNDS = 4096
_CHAINS = 16
_MMA_ROUNDS = 256
_MMA_FLOPS = 2 * 16 * 8 * 16 // WARP_SIZE  # one lane's share of an instruction
_WGMMA_ROUNDS = 256  # about as long as a product of 4096 cubed
_PROBES = r"""
extern "C" __global__ void multiply_add(float* out, float a, float b) {
    float v[CHAINS];
    for (int k = 0; k < CHAINS; ++k) v[k] = threadIdx.x + k;
    #pragma unroll 32
    for (int round = 0; round < ROUNDS; ++round)
        for (int k = 0; k < CHAINS; ++k) v[k] = fmaf(v[k], a, b);
    float total = 0;
    for (int k = 0; k < CHAINS; ++k) total += v[k];
    out[blockIdx.x * blockDim.x + threadIdx.x] = total;
}

extern "C" __global__ void read_shared(float* out) {
    __shared__ float4 words[THREADS];
    words[threadIdx.x] = make_float4(threadIdx.x, 1, 2, 3);
    __syncthreads();
    unsigned address = __cvta_generic_to_shared(&words[threadIdx.x]);
    float total = 0;
    #pragma unroll 16
    for (int round = 0; round < ROUNDS; ++round) {
        float4 v;
        asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                     : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "r"(address));
        total += v.x + v.y + v.z + v.w;
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = total;
}

#if __CUDA_ARCH__ >= 750
extern "C" __global__ void multiply_matrices(float* out) {
    // Pairs of halves from 0.5 to 1, of either sign: on zeros the card would draw less power.
    unsigned v[CHAINS];
    for (int k = 0; k < CHAINS; ++k) v[k] = (threadIdx.x * CHAINS + k) * 2654435761u & 0x83ff83ff | 0x38003800;
    float sums[CHAINS][4] = {};
    #pragma unroll 4
    for (int round = 0; round < MMA_ROUNDS; ++round)
        #pragma unroll
        for (int k = 0; k < CHAINS; ++k) {
            float* d = sums[k];
            asm volatile(
#if __CUDA_ARCH__ >= 800
                "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
#else  // the same product in two halves
                "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
                "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};"
#endif
                : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                : "r"(v[0]), "r"(v[1]), "r"(v[2]), "r"(v[3]), "r"(v[k & ~1]), "r"(v[k | 1]));
        }
    float total = 0;
    for (int k = 0; k < CHAINS; ++k) total += sums[k][0] + sums[k][1] + sums[k][2] + sums[k][3];
    out[blockIdx.x * blockDim.x + threadIdx.x] = total;
}
#endif
"""
_OPTIONS = (
    f"-DTHREADS={_THREADS}",
    f"-DROUNDS={_ROUNDS}",
    f"-DCHAINS={_CHAINS}",
    f"-DMMA_ROUNDS={_MMA_ROUNDS}",
    f"-DWGMMA_ROUNDS={_WGMMA_ROUNDS}",
)

_WGMMA_FLOPS = 4 * 2 * 64 * 256 * 16 // 128  # one thread's share of a round
_WGMMA_PROBE = r"""
extern "C" __global__ void __launch_bounds__(THREADS, 1) multiply_in_warpgroups(float* out) {
    // 128 x 64 halves of a, then 256 x 64 of b: from 0.5 to 1, and of either sign.
    __shared__ __align__(16) unsigned pairs[384 * 32];
    for (unsigned i = threadIdx.x; i < 384 * 32; i += THREADS) {
        unsigned bits = i * 2654435761u;
        pairs[i] = (bits ^ bits >> 15) * 2246822519u & 0x83ff83ff | 0x38003800;
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    unsigned long long first = __cvta_generic_to_shared(pairs) / 16 | 64ull << 32 | 1ull << 62;
    unsigned long long a = first + threadIdx.x / 128 * 512, b = first + 1024;
    float d[128] = {};
    asm volatile("wgmma.fence.sync.aligned;" : SUMS :: "memory");
    #pragma unroll 1
    for (int round = 0; round < WGMMA_ROUNDS; ++round) {
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        #pragma unroll
        for (int p = 0; p < 8; p += 2)
            asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {PLACES}, %128, %129, 1, 1, 1, 0, 0;"
                         : SUMS : "l"(a + p), "l"(b + p));
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS :: "memory");
    float total = 0;
    for (int k = 0; k < 128; ++k) total += d[k];
    out[blockIdx.x * blockDim.x + threadIdx.x] = total;
}
""".replace("SUMS", ", ".join(f'"+f"(d[{k}])' for k in range(128))).replace(
    "PLACES", ", ".join(f"%{k}" for k in range(128))
)


def _wgmma_probe() -> Linked:
    """CuPy compiles for sm_90, which lacks the instruction, so this probe takes the road of the answers."""
    from kernellab.frontends.cuda_c import compile_source

    return link(compile_source(_WGMMA_PROBE, "multiply_in_warpgroups", _OPTIONS, HOPPER).module.ptx, HOPPER)


def _wgmma_rate(blocks: int, out: cupy.ndarray) -> float:
    module = cupy.cuda.Module()
    module.load(_wgmma_probe().cubin)
    kernel = module.get_function("multiply_in_warpgroups")
    timing = measure(lambda: kernel((blocks,), (_THREADS,), (out,)))
    return round(blocks * _THREADS * _WGMMA_FLOPS * _WGMMA_ROUNDS / timing.p50 / 1e6, 1)


def time_copy(traffic_bytes: int) -> Timing:
    """A device-to-device copy that reads and writes `traffic_bytes` in all."""
    source = cupy.arange(traffic_bytes // 8, dtype=np.uint32) * np.uint32(2654435761)  # not all zeros
    target = cupy.empty_like(source)
    return measure(lambda: target.data.copy_from_device_async(source.data, source.nbytes))


@cache
def measure_ceilings() -> Ceilings:
    gpu = require_gpu("Measuring the ceilings")
    traffic = min(2**30, gpu.memory_bytes // 8)
    probes = cupy.RawModule(code=_PROBES, options=_OPTIONS)
    blocks = gpu.card.sm_count * 32
    out = cupy.empty(blocks * _THREADS, np.float32)

    def giga_per_second(name: str, per_thread: int, *args: object) -> float:
        kernel = probes.get_function(name)
        timing = measure(lambda: kernel((blocks,), (_THREADS,), (out, *args)))
        return round(out.size * per_thread / timing.p50 / 1e6, 1)

    return Ceilings(
        dram_gb_per_s=round(traffic / time_copy(traffic).p50 / 1e6, 1),
        on_chip_gb_per_s=giga_per_second("read_shared", 16 * _ROUNDS),
        fp32_gflop_per_s=giga_per_second(
            "multiply_add", 2 * _CHAINS * _ROUNDS, np.float32(0.999), np.float32(0.37)
        ),
        mma_gflop_per_s=giga_per_second("multiply_matrices", _MMA_FLOPS * _CHAINS * _MMA_ROUNDS)
        if gpu.card.compute_capability >= (7, 5)
        else None,
        wgmma_gflop_per_s=_wgmma_rate(gpu.card.sm_count, out)
        if gpu.card.compute_capability == HOPPER
        else None,
    )
