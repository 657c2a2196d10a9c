#include <cuda_fp16.h>

constexpr int TILE_M = 128, TILE_N = 256, TILE_K = 64;  // a block's tile of c, and its step along k
constexpr int PANELS = TILE_N / 64;                     // the tile of b is kept in panels of 64 columns
constexpr int STAGES = 4;
constexpr int WARPS = 8;  // that multiply; one more fetches

struct __align__(1024) Tiles {
    half a[TILE_M][TILE_K];
    half b[PANELS][TILE_K][64];
};
struct __align__(64) TensorMap { char bytes[128]; };
using Barrier = unsigned long long;
struct Shared {
    Tiles tiles[STAGES];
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
__device__ void arrive(Barrier& barrier) {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address(&barrier)) : "memory");
}
// Wait for the end of a round. The first is round 0.
__device__ void wait(Barrier& barrier, unsigned round) {
    asm volatile("{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1;"
                 "  @!over bra again; }" ::"r"(address(&barrier)), "r"(round % 2) : "memory");
}

// Start a copy of the box whose corner is [row][col]. Its bytes count towards `barrier` as they land.
__device__ void copy_box(void* to, const TensorMap& from, int row, int col, Barrier& barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(address(to)), "l"(&from), "r"(col), "r"(row), "r"(address(&barrier)) : "memory");
}

// One thread starts to fill a stage: with `a` from [row0][k0] on, and `b` from [k0][col0] on.
__device__ void load(Tiles& tiles, Barrier& full, const TensorMap& a, const TensorMap& b,
                     int row0, int col0, int k0) {
    // <gap> Your copies.
    arrive_and_expect(full, sizeof(Tiles));
    copy_box(tiles.a, a, row0, k0, full);
    for (int panel = 0; panel < PANELS; ++panel)
        copy_box(tiles.b[panel], b, k0, col0 + 64 * panel, full);
    // </gap>
}

// Tell wgmma where a swizzled matrix begins, and how far apart its panels and its groups of 8 rows lie.
__device__ unsigned long long describe(const half& first) {
    constexpr unsigned long long PANEL_BYTES = TILE_K * 128, GROUP_BYTES = 8 * 128, SWIZZLE_128 = 1;
    return address(&first) % (1 << 18) / 16 | PANEL_BYTES / 16 << 16 | GROUP_BYTES / 16 << 32 | SWIZZLE_128 << 62;
}

// The warpgroup starts to add a (64 x 16) times b (16 x 256) to its sums. Each is named by its first element.
__device__ void wgmma(float (&sums)[32][4], const half& a, const half& b) {
    #define PIECE(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
    #define EIGHT(j) PIECE(j), PIECE(j + 1), PIECE(j + 2), PIECE(j + 3), \
                     PIECE(j + 4), PIECE(j + 5), PIECE(j + 6), PIECE(j + 7)
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
        "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
        "%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,"
        "%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66,%67,"
        "%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,"
        "%90,%91,%92,%93,%94,%95,%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,"
        "%110,%111,%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
        "}, %128, %129, 1, 1, 1, 0, 1;"  // keep the sums; negate neither input; b is stored by rows
        : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24) : "l"(describe(a)), "l"(describe(b)) : "memory");
}
__device__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
// Wait for all of this warp's groups of products but the newest PENDING.
template <int PENDING>
__device__ void wait_for_products(float (&sums)[32][4]) {
    asm volatile("wgmma.wait_group.sync.aligned %128;"
                 : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24) : "n"(PENDING) : "memory");
}

// Start one step for one warpgroup: the 64 rows of `a` from `top` on, times the whole tile of `b`.
__device__ void multiply(float (&sums)[32][4], const Tiles& tiles, int top) {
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
        // <gap> Wait until the stage is empty, unless it has never been used. Then load it.
        if (round > 0) wait(empty[stage], round - 1);
        load(tiles[stage], full[stage], a, b, row0, col0, k0);
        // </gap>
    }

    // A whole warp calls this, to say that it has finished with that turn's stage.
    __device__ void release(unsigned turn) {
        int lane = threadIdx.x % 32;
        if (lane == 0) arrive(empty[turn % STAGES]);
    }

    // Add up one tile of c, whose steps are the turns from `first` on.
    __device__ void consume(float (&sums)[32][4], int top, unsigned first, int steps) {
        wait_for_products<0>(sums);  // none are running, but this has the sums zeroed before the first begins
        for (int step = 0; step < steps; ++step) {
            unsigned turn = first + step;
            // <gap> Wait for this turn's stage, and start its products. Release the last turn's when you may.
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

// A warp stores a row of pieces of 16 x 8 sums. `corner` points to the first element of the first.
template <int PIECES>
__device__ void store(float* corner, const float (&sums)[PIECES][4], int n) {
    int lane = threadIdx.x % 32;
    float* upper = &corner[lane / 4 * n + lane % 4 * 2];
    float* lower = &upper[8 * n];
    #pragma unroll
    for (int j = 0; j < PIECES; ++j) {
        *reinterpret_cast<float2*>(&upper[8 * j]) = make_float2(sums[j][0], sums[j][1]);
        *reinterpret_cast<float2*>(&lower[8 * j]) = make_float2(sums[j][2], sums[j][3]);
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS + 32, 1)
matmul_specialize(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                  float* c, int n, int k) {
    Ring ring{shared->tiles, shared->full, shared->empty};
    if (threadIdx.x == 0)
        for (int stage = 0; stage < STAGES; ++stage) {
            set_up(ring.full[stage], 1);
            set_up(ring.empty[stage], WARPS);
        }
    __syncthreads();

    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);  // the shuffle tells the compiler that all lanes agree
    int steps = k / TILE_K;
    int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    if (warp < WARPS) {
        float sums[32][4] = {};
        ring.consume(sums, warp / 4 * 64, 0, steps);
        store(&c[(row0 + 16 * warp) * n + col0], sums, n);
    } else if (threadIdx.x % 32 == 0) {
        for (int step = 0; step < steps; ++step) ring.produce(step, a, b, row0, col0, step * TILE_K);
    }
}
