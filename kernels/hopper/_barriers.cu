struct __align__(64) TensorMap { char bytes[128]; };
using Barrier = unsigned long long;

// Each phase of this barrier will end after so many arrivals, once all the expected bytes have landed.
__device__ void set_up(Barrier& barrier, int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(&barrier)), "r"(arrivals) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");  // lets the TMA see it
}
__device__ void arrive_and_expect(Barrier& barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 ::"r"(address(&barrier)), "r"(bytes) : "memory");
}
// Wait for the end of a phase. The first is phase 0. The hardware is told only its parity: odd or even.
__device__ void wait(Barrier& barrier, unsigned phase) {
    asm volatile("{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1;"
                 "  @!over bra again; }" ::"r"(address(&barrier)), "r"(phase % 2) : "memory");
}

// Start a copy of the box whose corner is [row][col]. Its bytes count towards `barrier` as they land.
// The instruction takes the column first.
__device__ void copy_box(void* to, const TensorMap& from, int row, int col, Barrier& barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(address(to)), "l"(&from), "r"(col), "r"(row), "r"(address(&barrier)) : "memory");
}

struct Shared {
    Tiles tiles[STAGES];
    Barrier full[STAGES], empty[STAGES];  // `empty` is for pass 3
};
extern __shared__ Shared shared[];  // one of them: the launch gives the size
