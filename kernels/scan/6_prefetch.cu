constexpr int WARPS = 8;
constexpr int ROWS = 8;  // for each warp; a row is one int4 in each lane
constexpr int ROW = 32 * 4;
constexpr int TILE = WARPS * ROWS * ROW;
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

// x[i] to x[i + 3], with zeros for any that lie past the end.
__device__ int4 load4(const int* x, int i, int n) {
    if (i + 3 < n) return *reinterpret_cast<const int4*>(&x[i]);
    return make_int4(i < n ? x[i] : 0, i + 1 < n ? x[i + 1] : 0, i + 2 < n ? x[i + 2] : 0, 0);
}

__device__ void store4(int* y, int i, int n, int4 v) {
    if (i + 3 < n) {
        *reinterpret_cast<int4*>(&y[i]) = v;
    } else {
        if (i < n) y[i] = v.x;
        if (i + 1 < n) y[i + 1] = v.y;
        if (i + 2 < n) y[i + 2] = v.z;
    }
}

__device__ int4 plus(int4 v, int a) { return make_int4(v.x + a, v.y + a, v.z + a, v.w + a); }

// Where this thread's int4 of row r begins.
__device__ int place(int tile, int r) {
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    return ((tile * WARPS + warp) * ROWS + r) * ROW + 4 * lane;
}

__device__ int warp_scan(int value) {
    int lane = threadIdx.x % 32;
    // <gap> Your lines from pass 4, unchanged.
    for (int distance = 1; distance < 32; distance *= 2) {
        int earlier = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane >= distance) value += earlier;
    }
    // </gap>
    return value;
}

// Called by the whole block together. Leaves the scan of a tile in its threads' v, and returns its total.
__device__ int scan_tile(const int* x, int n, int tile, int4 v[ROWS]) {
    __shared__ int warp_totals[WARPS];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    for (int r = 0; r < ROWS; ++r) v[r] = load4(x, place(tile, r), n);

    int carry = 0;  // the sum of this warp's rows so far
    for (int r = 0; r < ROWS; ++r) {
        // <gap> Your lines from pass 4, unchanged.
        v[r].y += v[r].x;
        v[r].z += v[r].y;
        v[r].w += v[r].z;
        int through_mine = warp_scan(v[r].w);
        v[r] = plus(v[r], carry + through_mine - v[r].w);
        carry += __shfl_sync(ALL_LANES, through_mine, 31);
        // </gap>
    }

    if (lane == 0) warp_totals[warp] = carry;
    __syncthreads();  // every warp is about to read every warp's total
    int total = 0, before = 0;
    for (int w = 0; w < WARPS; ++w) {
        if (w == warp) before = total;
        total += warp_totals[w];
    }
    for (int r = 0; r < ROWS; ++r) v[r] = plus(v[r], before);
    return total;
}

// A note is one 64-bit word: what it says in the top half, and the number in the bottom half.
enum Kind { NOTHING = 0, TOTAL = 1, PREFIX = 2 };
struct Note {
    int kind, value;
};
using Word = unsigned long long;
constexpr int SPACING = 4;  // words from one note to the next: each has a sector to itself

__device__ void publish(volatile Word* notes, int tile, Kind kind, int value) {
    notes[SPACING * tile] = Word(kind) << 32 | unsigned(value);
}

// A tile's note, as soon as it says something. The tiles before tile 0 have a prefix of 0.
__device__ Note wait_for(const volatile Word* notes, int tile) {
    if (tile < 0) return {PREFIX, 0};
    Word word = notes[SPACING * tile];
    while (word >> 32 == NOTHING) word = notes[SPACING * tile];
    return {int(word >> 32), int(word)};
}

// Called by all the lanes of one warp. Each gets the sum of all the tiles before this one.
__device__ int look_back(const volatile Word* notes, int tile) {
    int lane = threadIdx.x % 32;
    int before = 0;
    for (int nearest = tile - 1;; nearest -= 32) {
        Note note = wait_for(notes, nearest - lane);
        // <gap> Your lines from the last pass, unchanged.
        unsigned with_prefix = __ballot_sync(ALL_LANES, note.kind == PREFIX);
        int last_lane = with_prefix ? __ffs(with_prefix) - 1 : 31;
        before += __shfl_sync(ALL_LANES, warp_scan(note.value), last_lane);
        if (with_prefix) return before;
        // </gap>
    }
}

// Ask for the 128-byte line that holds this element to be brought into L2. Nobody waits for it.
__device__ void prefetch(const int& element) { asm volatile("prefetch.global.L2 [%0];" ::"l"(&element)); }

extern "C" __global__ void scan_ahead(const int* x, int* y, Word* state, int n, int ahead) {
    __shared__ int tile, before;
    Word* tickets = &state[0];
    Word* notes = &state[SPACING];

    if (threadIdx.x == 0) tile = atomicAdd(tickets, 1);
    __syncthreads();  // everybody is about to read `tile`

    int4 v[ROWS];
    int total = scan_tile(x, n, tile, v);

    // <gap> Prefetch the tile number `tile + ahead`, a line for each thread, as far as it lies within x.
    int i = (tile + ahead) * TILE + 32 * threadIdx.x;
    if (i < n) prefetch(x[i]);
    // </gap>

    if (threadIdx.x < 32) {
        if (threadIdx.x == 0) publish(notes, tile, TOTAL, total);
        int sum = look_back(notes, tile);
        if (threadIdx.x == 0) {
            publish(notes, tile, PREFIX, sum + total);
            before = sum;
        }
    }
    __syncthreads();  // everybody is about to read `before`

    for (int r = 0; r < ROWS; ++r) store4(y, place(tile, r), n, plus(v[r], before));
}
