#include <cuda_fp16.h>

// TILE_N, STAGES and SPLIT come from `build`, below.
constexpr int TILE_M = 128, TILE_K = 64;  // the height of a block's tile of c, and its step along k
constexpr int PANELS = TILE_N / 64;       // the tile of b is kept in panels of 64 columns
constexpr int PIECES = TILE_N / 8;        // of 16 x 8 sums, in each warp
constexpr int WARPS = 8;  // that multiply; one more fetches
constexpr int CLUSTER = 2;  // blocks, whose tiles of c lie one above the other
constexpr int BAND = 2048;  // rows of c

struct __align__(1024) Tiles {
    half a[TILE_M][TILE_K];
    half b[PANELS][TILE_K][64];
};
struct __align__(1024) Box { float c[16][32]; };  // a part of one warp's sums, on its way out
struct __align__(64) TensorMap { char bytes[128]; };
using Barrier = unsigned long long;
struct Shared {
    Tiles tiles[STAGES];
    Box boxes[WARPS][2];
    Barrier full[STAGES], empty[STAGES];
};
extern __shared__ Shared shared[];  // one of them: the launch gives the size

__device__ unsigned address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Each round of this barrier will end after so many arrivals, once all the expected bytes have landed.
__device__ void set_up(Barrier& barrier, int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(&barrier)), "r"(arrivals) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");  // lets the TMA see it
}
__device__ void arrive_and_expect(Barrier& barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 ::"r"(address(&barrier)), "r"(bytes) : "memory");
}
// Arrive at this barrier's twin in the cluster's block number `rank`, which may be this block.
__device__ void arrive_in(int rank, Barrier& barrier) {
    asm volatile("{ .reg .u32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
                 "  mbarrier.arrive.shared::cluster.b64 _, [twin]; }"
                 ::"r"(address(&barrier)), "r"(rank) : "memory");
}
// Wait for the end of a round. The first is round 0.
__device__ void wait(Barrier& barrier, unsigned round) {
    asm volatile("{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1;"
                 "  @!over bra again; }" ::"r"(address(&barrier)), "r"(round % 2) : "memory");
}
__device__ void sync_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// Start a copy of the box whose corner is [row][col]. Its bytes count towards `barrier` as they land.
__device__ void copy_box(void* to, const TensorMap& from, int row, int col, Barrier& barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(address(to)), "l"(&from), "r"(col), "r"(row), "r"(address(&barrier)) : "memory");
}
// The same, to the same place in every block of the cluster. Each block's own barrier counts the bytes.
__device__ void multicast_box(void* to, const TensorMap& from, int row, int col, Barrier& barrier) {
    unsigned short blocks = (1 << CLUSTER) - 1;  // a bit for each
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
                 ::"r"(address(to)), "l"(&from), "r"(col), "r"(row), "r"(address(&barrier)), "h"(blocks)
                 : "memory");
}

// One thread starts to fill a stage: with `a` from [row0][k0] on, and `b` from [k0][col0] on.
__device__ void load(Tiles& tiles, Barrier& full, const TensorMap& a, const TensorMap& b,
                     int row0, int col0, int k0) {
    int rank = blockIdx.x % CLUSTER;
    // <gap> Your copies.
    arrive_and_expect(full, sizeof(Tiles));
    copy_box(tiles.a, a, row0, k0, full);
    for (int panel = rank; panel < PANELS; panel += CLUSTER)
        multicast_box(tiles.b[panel], b, k0, col0 + 64 * panel, full);
    // </gap>
}

// Tell wgmma where a swizzled matrix begins, and how far apart its panels and its groups of 8 rows lie.
__device__ unsigned long long describe(const half& first) {
    constexpr unsigned long long PANEL_BYTES = TILE_K * 128, GROUP_BYTES = 8 * 128, SWIZZLE_128 = 1;
    return address(&first) % (1 << 18) / 16 | PANEL_BYTES / 16 << 16 | GROUP_BYTES / 16 << 32 | SWIZZLE_128 << 62;
}

// The width is part of the instruction's name, and sets the length of its list of registers.
#define PIECE(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
#define EIGHT(j) PIECE(j), PIECE(j + 1), PIECE(j + 2), PIECE(j + 3), \
                 PIECE(j + 4), PIECE(j + 5), PIECE(j + 6), PIECE(j + 7)
#define PANEL_0 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
                "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define PANEL_1 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
                "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define PANEL_2 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79," \
                "%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define PANEL_3 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111," \
                "%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#if TILE_N == 64
    #define SUMS EIGHT(0)
    #define PRODUCT "m64n64k16.f32.f16.f16 {" PANEL_0 "}, %32, %33"
#elif TILE_N == 128
    #define SUMS EIGHT(0), EIGHT(8)
    #define PRODUCT "m64n128k16.f32.f16.f16 {" PANEL_0 PANEL_1 "}, %64, %65"
#elif TILE_N == 192
    #define SUMS EIGHT(0), EIGHT(8), EIGHT(16)
    #define PRODUCT "m64n192k16.f32.f16.f16 {" PANEL_0 PANEL_1 PANEL_2 "}, %96, %97"
#else
    #define SUMS EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)
    #define PRODUCT "m64n256k16.f32.f16.f16 {" PANEL_0 PANEL_1 PANEL_2 PANEL_3 "}, %128, %129"
#endif

// The warpgroup starts to add a (64 x 16) times b (16 x TILE_N) to its sums. Each is named by its first element.
__device__ void wgmma(float (&sums)[PIECES][4], const half& a, const half& b) {
    asm volatile("wgmma.mma_async.sync.aligned." PRODUCT ", 1, 1, 1, 0, 1;"
                 : SUMS : "l"(describe(a)), "l"(describe(b)) : "memory");
}
__device__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
// Wait for all of this warp's groups of products but the newest PENDING.
template <int PENDING>
__device__ void wait_for_products(float (&sums)[PIECES][4]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    asm volatile("" : SUMS :: "memory");  // tells the compiler that the sums change here
}

// Start one step for one warpgroup: the 64 rows of `a` from `top` on, times the whole tile of `b`.
__device__ void multiply(float (&sums)[PIECES][4], const Tiles& tiles, int top) {
    // <gap> Your products.
    begin_products();
    for (int p = 0; p < TILE_K; p += 16)
        wgmma(sums, tiles.a[top][p], tiles.b[0][p][0]);
    commit_products();
    // </gap>
}

// The ring's stages are used in turn. Turn 0 is the block's first step.
struct Ring {
    Tiles* tiles;
    Barrier *full, *empty;

    __device__ void produce(unsigned turn, const TensorMap& a, const TensorMap& b, int row0, int col0, int k0) {
        unsigned stage = turn % STAGES, round = turn / STAGES;
        // <gap> Your producer.
        if (round > 0) wait(empty[stage], round - 1);
        load(tiles[stage], full[stage], a, b, row0, col0, k0);
        // </gap>
    }

    // A whole warp calls this, to say that it has finished with that turn's stage.
    __device__ void release(unsigned turn) {
        int lane = threadIdx.x % 32;
        // <gap> Your arrivals.
        if (lane < CLUSTER) arrive_in(lane, empty[turn % STAGES]);
        // </gap>
    }

    // Add up one tile of c, whose steps are the turns from `first` on.
    __device__ void consume(float (&sums)[PIECES][4], int top, unsigned first, int steps) {
        wait_for_products<0>(sums);  // none are running, but this has the sums zeroed before the first begins
        for (int step = 0; step < steps; ++step) {
            unsigned turn = first + step;
            // <gap> Your consumer.
            wait(full[turn % STAGES], turn / STAGES);
            multiply(sums, tiles[turn % STAGES], top);
            wait_for_products<1>(sums);
            if (step > 0) release(turn - 1);
            // </gap>
        }
        wait_for_products<0>(sums);
        release(first + steps - 1);
    }
};

// Where tile number `tile` begins. The numbers run down each column of a band, and then on to the next band.
struct Corner { int row0, col0; };
__device__ Corner corner_of(int tile, int m, int n) {
    int per_band = BAND / TILE_M * (n / TILE_N);
    int band_top = tile / per_band * BAND, place = tile % per_band;
    int height = min(BAND, m - band_top) / TILE_M;  // in tiles; the last band may be short
    // <gap> Your corner.
    return {band_top + place % height * TILE_M, place / height * TILE_N};
    // </gap>
}

// Start a copy of a box to [row][col], as a group of its own. With SPLIT, the TMA adds it to what is there.
#if SPLIT
    #define SEND "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group"
#else
    #define SEND "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
#endif
__device__ void send_box(const TensorMap& to, int row, int col, const Box& from) {
    asm volatile(SEND " [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
                 ::"l"(&to), "r"(col), "r"(row), "r"(address(&from)) : "memory");
}
// Wait until the TMA has read all the boxes that this thread sent, but for the newest PENDING.
template <int PENDING>
__device__ void wait_for_sends() { asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory"); }
// Let the TMA see what this thread has written to shared memory.
__device__ void publish() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// A warp writes four pieces of 16 x 8 sums to a box, swizzled in chunks of 4 floats.
__device__ void fill(Box& box, const float (*pieces)[4]) {
    int lane = threadIdx.x % 32, row = lane / 4;
    for (int j = 0; j < 4; ++j) {
        int col = (8 * j + lane % 4 * 2) ^ (row * 4);
        *reinterpret_cast<float2*>(&box.c[row][col]) = make_float2(pieces[j][0], pieces[j][1]);
        *reinterpret_cast<float2*>(&box.c[row + 8][col]) = make_float2(pieces[j][2], pieces[j][3]);
    }
}

// A warp stores its 16 rows of sums from [row][col] on, through its two boxes in turn.
__device__ void store(const TensorMap& c, int row, int col, const float (&sums)[PIECES][4], Box (&boxes)[2]) {
    bool sender = threadIdx.x % 32 == 0;
    #pragma unroll
    for (int part = 0; part < TILE_N / 32; ++part) {
        Box& box = boxes[part % 2];
        // <gap> Your hand-overs.
        if (sender) wait_for_sends<1>();
        __syncwarp();
        fill(box, &sums[4 * part]);
        publish();
        __syncwarp();
        if (sender) send_box(c, row, col + 32 * part, box);
        // </gap>
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS + 32, 1) __cluster_dims__(CLUSTER, 1, 1)
matmul_fitted(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                const __grid_constant__ TensorMap c, int m, int n, int k) {
    Ring ring{shared->tiles, shared->full, shared->empty};
    if (threadIdx.x == 0)
        for (int stage = 0; stage < STAGES; ++stage) {
            set_up(ring.full[stage], 1);
            set_up(ring.empty[stage], CLUSTER * WARPS);
        }
    sync_cluster();  // the other block's barriers must be ready too

    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);  // the shuffle tells the compiler that all lanes agree
    // This block's slice of k is number blockIdx.y of gridDim.y.
    // <gap> Declare `first_step` and `steps`. Together the slices must cover k, even if it does not divide evenly.
    int first_step = k / TILE_K * blockIdx.y / gridDim.y;
    int steps = k / TILE_K * (blockIdx.y + 1) / gridDim.y - first_step;
    // </gap>
    int tile_count = m / TILE_M * (n / TILE_N);
    unsigned turn = 0;
    if (warp < WARPS) {
        for (int tile = blockIdx.x; tile < tile_count; tile += gridDim.x) {
            auto [row0, col0] = corner_of(tile, m, n);
            float sums[PIECES][4] = {};
            ring.consume(sums, warp / 4 * 64, turn, steps);
            turn += steps;
            store(c, row0 + 16 * warp, col0, sums, shared->boxes[warp]);
        }
        wait_for_sends<0>();  // the boxes must outlive their copies
    } else if (threadIdx.x % 32 == 0) {
        // <gap> Your loop over tiles, for the steps of this slice.
        for (int tile = blockIdx.x; tile < tile_count; tile += gridDim.x) {
            auto [row0, col0] = corner_of(tile, m, n);
            for (int step = first_step; step < first_step + steps; ++step)
                ring.produce(turn++, a, b, row0, col0, step * TILE_K);
        }
        // </gap>
    }
    sync_cluster();  // a block must not leave while the other may still arrive at its barriers
}
