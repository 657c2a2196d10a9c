struct __align__(1024) Box { float c[16][32]; };  // a part of one warp's accumulators, on its way out
struct SharedWithBoxes {
    Tiles tiles[STAGES];
    Box boxes[WARPS][2];
    Barrier full[STAGES], empty[STAGES];
};
extern __shared__ SharedWithBoxes with_boxes[];  // takes the place of `shared`

// A warp writes four 16 x 8 fragments to a box, swizzled in chunks of 4 floats.
__device__ void write_box(Box& box, const float (*fragments)[4]) {
    int lane = threadIdx.x % 32, row = lane / 4;
    for (int j = 0; j < 4; ++j) {
        int col = (8 * j + lane % 4 * 2) ^ (row * 4);
        *reinterpret_cast<float2*>(&box.c[row][col]) = make_float2(fragments[j][0], fragments[j][1]);
        *reinterpret_cast<float2*>(&box.c[row + 8][col]) = make_float2(fragments[j][2], fragments[j][3]);
    }
}

// Let the TMA see what has been written to shared memory.
__device__ void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
// Wait until the TMA has read the boxes of all of this thread's bulk groups but the newest PENDING.
template <int PENDING>
__device__ void wait_for_stores() { asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory"); }

// Start a copy of a box to [row][col], as a bulk group of its own.
__device__ void store_box(const TensorMap& to, int row, int col, const Box& from) {
    // <gap> Two instructions. The text gives them.
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 "cp.async.bulk.commit_group;" ::"l"(&to), "r"(col), "r"(row), "r"(address(&from)) : "memory");
    // </gap>
}

// Takes the place of DirectEpilogue. `send` is `store_box`, or another function with its parameters.
template <auto send>
struct TmaEpilogue {
    const TensorMap& c;

    __device__ void store(int warp, int row0, int col0, const Accumulators& sums) {
        // <gap> Send the warp's 16 rows, TILE_N wide, through its two boxes in turn.
        bool is_leader = threadIdx.x % 32 == 0;
        #pragma unroll
        for (int part = 0; part < TILE_N / 32; ++part) {
            Box& box = with_boxes->boxes[warp][part % 2];
            if (is_leader) wait_for_stores<1>();
            __syncwarp();  // the box is free
            write_box(box, &sums[4 * part]);
            fence_proxy_async();
            __syncwarp();  // the box is written
            if (is_leader) send(c, row0 + 16 * warp, col0 + 32 * part, box);
        }
        // </gap>
    }
    __device__ void finish() {
        // <gap> Make it safe for the block to end, and so to give up its shared memory.
        wait_for_stores<0>();
        // </gap>
    }
};
