using Accumulators = float[TILE_N / 8][4];  // a lane's four sums of each 16 x 8 fragment in its warp's 16 rows
using Descriptor = unsigned long long;

// The instruction names every register of the accumulators, so each width has a list of its own.
#define FRAGMENT(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
#define PANEL(j) FRAGMENT(8 * j), FRAGMENT(8 * j + 1), FRAGMENT(8 * j + 2), FRAGMENT(8 * j + 3), \
                 FRAGMENT(8 * j + 4), FRAGMENT(8 * j + 5), FRAGMENT(8 * j + 6), FRAGMENT(8 * j + 7)
#define LIST_64 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
                "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define LIST_128 LIST_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
                 "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define LIST_192 LIST_128 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79," \
                 "%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define LIST_256 LIST_192 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111," \
                 "%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#if TILE_N == 256
    #define SHAPE_AND_OPERANDS "m64n256k16.f32.f16.f16 {" LIST_256 "}, %128, %129"
    #define ACCUMULATORS PANEL(0), PANEL(1), PANEL(2), PANEL(3)
#elif TILE_N == 192  // the narrower ones are for pass 7
    #define SHAPE_AND_OPERANDS "m64n192k16.f32.f16.f16 {" LIST_192 "}, %96, %97"
    #define ACCUMULATORS PANEL(0), PANEL(1), PANEL(2)
#elif TILE_N == 128
    #define SHAPE_AND_OPERANDS "m64n128k16.f32.f16.f16 {" LIST_128 "}, %64, %65"
    #define ACCUMULATORS PANEL(0), PANEL(1)
#elif TILE_N == 64
    #define SHAPE_AND_OPERANDS "m64n64k16.f32.f16.f16 {" LIST_64 "}, %32, %33"
    #define ACCUMULATORS PANEL(0)
#endif

// The warpgroup starts to add a (64 x 16) times b (16 x TILE_N) to its accumulators.
// The last five operands say: add to them; negate neither input; a is stored along k, and b across it.
__device__ void wgmma(Accumulators& sums, Descriptor a, Descriptor b) {
    asm volatile("wgmma.mma_async.sync.aligned." SHAPE_AND_OPERANDS ", 1, 1, 1, 0, 1;"
                 : ACCUMULATORS : "l"(a), "l"(b) : "memory");
}
__device__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
// Wait for all of this warp's groups of products but the newest PENDING.
template <int PENDING>
__device__ void wait_for_products(Accumulators& sums) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    asm volatile("" : ACCUMULATORS :: "memory");  // tells the compiler that they change here
}
