extern "C" __global__ void __launch_bounds__(32 * WARPS + 32, 1) __cluster_dims__(CLUSTER, 1, 1)
matmul_epilogue(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                const __grid_constant__ TensorMap c, int m, int n, int k) {
    // <gap> The body of the kernel, with its ring in `with_boxes`, and the new epilogue.
    ClusterRing ring{with_boxes->tiles, with_boxes->full, with_boxes->empty};
    ring.set_up_barriers(CLUSTER * WARPS);
    sync_cluster();  // both blocks' barriers are ready
    run_tiles(ring, TmaEpilogue<store_box>{c}, a, b, m, n, k);
    sync_cluster();  // nobody will arrive at them any more
    // </gap>
}
