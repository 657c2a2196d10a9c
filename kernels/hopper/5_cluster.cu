extern "C" __global__ void __launch_bounds__(32 * WARPS + 32, 1) __cluster_dims__(CLUSTER, 1, 1)
matmul_cluster(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
               float* c, int m, int n, int k) {
    // <gap> The body of the kernel, with a ClusterRing.
    ClusterRing ring{shared->tiles, shared->full, shared->empty};
    ring.set_up_barriers(CLUSTER * WARPS);
    sync_cluster();  // the other block's barriers must be ready too
    run_tiles(ring, DirectEpilogue{c, n}, a, b, m, n, k);
    sync_cluster();  // a block must not leave while the other may still arrive at its barriers
    // </gap>
}
