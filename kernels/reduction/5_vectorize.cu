#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

constexpr int WARPS = 32;  // in a block of 1,024 threads

// Called by the whole block together. Adds the sum of its threads' values to the total.
__device__ void add_block_sum(float value, float* total) {
    __shared__ float warp_sums[WARPS];
    cg::thread_block block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);

    // <gap> Your lines from the last pass, unchanged.
    value = cg::reduce(warp, value, cg::plus<float>());
    if (warp.thread_rank() == 0) warp_sums[warp.meta_group_rank()] = value;
    block.sync();  // warp 0 is about to read every warp's sum
    if (warp.meta_group_rank() == 0) {
        value = cg::reduce(warp, warp_sums[warp.thread_rank()], cg::plus<float>());
        if (warp.thread_rank() == 0) atomicAdd(total, value);
    }
    // </gap>
}

extern "C" __global__ void sum_vectors(const float* x, float* total, int n) {
    const float4* x4 = reinterpret_cast<const float4*>(x);
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    int stride = gridDim.x * blockDim.x;
    float value = 0.0f;

    #pragma unroll 4
    for (int group = first; group < n / 4; group += stride) {
        // <gap> Add one float4 to `value`.
        float4 v = x4[group];
        value += (v.x + v.y) + (v.z + v.w);
        // </gap>
    }

    // <gap> The tail: the first n % 4 threads each add one of the elements that are left.
    if (first < n % 4) value += x[n - 1 - first];
    // </gap>

    add_block_sum(value, total);
}
