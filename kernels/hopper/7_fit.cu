// <gap> A function `add_box`: as `store_box`, but the TMA adds the box to what is there.
__device__ void add_box(const TensorMap& to, int row, int col, const Box& from) {
    asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {%1, %2}], [%3];"
                 "cp.async.bulk.commit_group;" ::"l"(&to), "r"(col), "r"(row), "r"(address(&from)) : "memory");
}
// </gap>

// Takes the place of `all_of`: this block has slice number blockIdx.y of gridDim.y.
__device__ Steps slice_of(int k) {
    // <gap> Together the slices must cover k, even if it does not divide evenly.
    int first = k / TILE_K * blockIdx.y / gridDim.y;
    int end = k / TILE_K * (blockIdx.y + 1) / gridDim.y;
    return {first, end - first};
    // </gap>
}

// <gap> The whole kernel. Make it a template, so that the host can choose `store_box` or `add_box`.
template <auto send>
__global__ void __launch_bounds__(32 * WARPS + 32, 1) __cluster_dims__(CLUSTER, 1, 1)
matmul_fitted(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
              const __grid_constant__ TensorMap c, int m, int n, int k) {
    ClusterRing ring{with_boxes->tiles, with_boxes->full, with_boxes->empty};
    ring.set_up_barriers(CLUSTER * WARPS);
    sync_cluster();  // both blocks' barriers are ready
    run_tiles<slice_of>(ring, TmaEpilogue<send>{c}, a, b, m, n, k);
    sync_cluster();  // nobody will arrive at them any more
}
// </gap>
