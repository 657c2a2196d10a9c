constexpr int CLUSTER = 2;  // blocks, whose tiles of c lie one above the other

// A barrier for all the threads of the cluster.
__device__ void sync_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// Arrive at this barrier in the cluster's block number `rank`, which may be this block.
// `mapa` turns an address in this block's shared memory into the same place in that block's.
__device__ void arrive_in(int rank, Barrier& barrier) {
    asm volatile("{ .reg .u32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }"
                 ::"r"(address(&barrier)), "r"(rank) : "memory");
}

// As `copy_box`, but to the same place in every block of the cluster. Each block's own barrier counts the bytes.
__device__ void multicast_box(void* to, const TensorMap& from, int row, int col, Barrier& barrier) {
    // <gap> The mask, and one `asm` statement.
    unsigned short blocks = (1 << CLUSTER) - 1;  // a bit for each
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
                 ::"r"(address(to)), "l"(&from), "r"(col), "r"(row), "r"(address(&barrier)), "h"(blocks)
                 : "memory");
    // </gap>
}

// A Ring, with two of its functions replaced.
struct ClusterRing : Ring {
    __device__ void fill(unsigned stage, const TensorMap& a, const TensorMap& b, int row0, int col0, int k0) {
        // <gap> Fetch this block's own tile of `a`, and its share of the panels for the whole cluster.
        int rank = blockIdx.x % CLUSTER;
        arrive_and_expect(full[stage], sizeof(Tiles));
        copy_box(tiles[stage].a, a, row0, k0, full[stage]);
        for (int panel = rank; panel < PANELS; panel += CLUSTER)
            multicast_box(tiles[stage].b[panel], b, k0, col0 + 64 * panel, full[stage]);
        // </gap>
    }
    __device__ void release(unsigned turn) {
        // <gap> Tell every block that writes to this stage, once each.
        int lane = threadIdx.x % 32;
        if (lane < CLUSTER) arrive_in(lane, empty[turn % STAGES]);
        // </gap>
    }
};
