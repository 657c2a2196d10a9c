"""The card's own speed limits, measured: no data sheet is trusted."""

from functools import cache

import cupy
import numpy as np

from kernellab.card import Ceilings
from kernellab.evidence import Timing
from kernellab.gpu.probe import require_gpu
from kernellab.gpu.timing import measure

_THREADS = 256
_ROUNDS = 4096
_CHAINS = 16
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
"""


def time_copy(traffic_bytes: int) -> Timing:
    """A device-to-device copy that reads and writes `traffic_bytes` in all."""
    source = cupy.arange(traffic_bytes // 8, dtype=np.uint32) * np.uint32(2654435761)  # not all zeros
    target = cupy.empty_like(source)
    return measure(lambda: target.data.copy_from_device_async(source.data, source.nbytes))


@cache
def measure_ceilings() -> Ceilings:
    gpu = require_gpu("Measuring the ceilings")
    traffic = min(2**30, gpu.memory_bytes // 8)
    options = (f"-DTHREADS={_THREADS}", f"-DROUNDS={_ROUNDS}", f"-DCHAINS={_CHAINS}")
    probes = cupy.RawModule(code=_PROBES, options=options)
    blocks = gpu.card.sm_count * 32
    out = cupy.empty(blocks * _THREADS, np.float32)

    def giga_per_second(name: str, per_round: int, *args: object) -> float:
        kernel = probes.get_function(name)
        timing = measure(lambda: kernel((blocks,), (_THREADS,), (out, *args)))
        return round(out.size * _ROUNDS * per_round / timing.p50 / 1e6, 1)

    return Ceilings(
        dram_gb_per_s=round(traffic / time_copy(traffic).p50 / 1e6, 1),
        on_chip_gb_per_s=giga_per_second("read_shared", 16),
        fp32_gflop_per_s=giga_per_second("multiply_add", 2 * _CHAINS, np.float32(0.999), np.float32(0.37)),
    )
