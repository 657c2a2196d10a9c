"""The card's own speed limits, measured: no data sheet is trusted."""

from functools import cache

import cupy
import numpy as np

from kernellab.card import Ceilings
from kernellab.evidence import WARP_SIZE, Timing
from kernellab.gpu.probe import require_gpu
from kernellab.gpu.timing import measure

_THREADS = 256
_ROUNDS = 4096
_CHAINS = 16
_MMA_ROUNDS = 256
_MMA_FLOPS = 2 * 16 * 8 * 16 // WARP_SIZE  # one lane's share of an instruction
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
)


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
    )
