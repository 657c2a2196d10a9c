// Arrive at a barrier, and expect no bytes.
__device__ void arrive(Barrier& barrier) {
    // <gap> One `asm` statement. The text gives the instruction.
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address(&barrier)) : "memory");
    // </gap>
}

// The stages are used in turn. Turn 0 is the block's first step.
struct Ring {
    Tiles* tiles;
    Barrier *full, *empty;

    // Every thread calls it. A stage will count as empty after so many releases.
    __device__ void set_up_barriers(int releases) {
        if (threadIdx.x == 0)
            for (int stage = 0; stage < STAGES; ++stage) {
                set_up(full[stage], 1);
                set_up(empty[stage], releases);
            }
    }
    // One thread starts the copies into a stage that is empty.
    __device__ void fill(unsigned stage, const TensorMap& a, const TensorMap& b, int row0, int col0, int k0) {
        load(tiles[stage], full[stage], a, b, row0, col0, k0);
    }
    // A whole warp calls it, to say that it has finished with that turn's stage.
    __device__ void release(unsigned turn) {
        int lane = threadIdx.x % 32;
        if (lane == 0) arrive(empty[turn % STAGES]);
    }
};

// The producer's part of one turn.
template <class AnyRing>
__device__ void produce(AnyRing& ring, unsigned turn, const TensorMap& a, const TensorMap& b,
                        int row0, int col0, int k0) {
    // <gap> Call `ring.fill` as soon as this turn's stage may be overwritten.
    unsigned stage = turn % STAGES, phase = turn / STAGES;
    if (phase > 0) wait(ring.empty[stage], phase - 1);
    ring.fill(stage, a, b, row0, col0, k0);
    // </gap>
}

// The mainloop: a consumer adds up one tile of c, whose steps are the turns from `first` on.
template <class AnyRing>
__device__ void consume(AnyRing& ring, Accumulators& sums, int top, unsigned first, int steps) {
    wait_for_products<0>(sums);  // none are running, but this has the sums zeroed before the first begins
    // <gap> Multiply each turn's stage, and `ring.release` it when you may. Leave nothing running or unreleased.
    for (int step = 0; step < steps; ++step) {
        unsigned turn = first + step;
        wait(ring.full[turn % STAGES], turn / STAGES);
        multiply(sums, ring.tiles[turn % STAGES], top);
        wait_for_products<1>(sums);
        if (step > 0) ring.release(turn - 1);
    }
    wait_for_products<0>(sums);
    ring.release(first + steps - 1);
    // </gap>
}
