// `Eight` is the type that holds 8 elements: uint4. `k` and `v` point to one page of one KV head, in which
// only the first `filled` tokens exist. A token that does not must get zeros.
template <class Eight>
__device__ Slice load_slice(const Eight* k, const Eight* v, int filled) {
    Slice slice;
    // <gap> Half warp h takes the tokens h, h + HALF_WARPS, and so on. Note which exist, load them, then widen them.
    Eight keys[TOKENS], values[TOKENS];
    for (int t = 0; t < TOKENS; ++t) {
        slice.exists[t] = t * HALF_WARPS + threadIdx.x / 16 < filled;
        keys[t] = slice.exists[t] ? k[t * THREADS + threadIdx.x] : Eight{};
        values[t] = slice.exists[t] ? v[t * THREADS + threadIdx.x] : Eight{};
    }
    for (int t = 0; t < TOKENS; ++t) widen(slice.k[t], keys[t]), widen(slice.v[t], values[t]);
    // </gap>
    return slice;
}

// The same for a page of this block's sequence (z) and KV head (y). `width` is the length of a row of the table.
template <class Eight>
__device__ Slice load_page(const Eight* k, const Eight* v, const int* table, int width, int page, int length) {
    int sequence = blockIdx.z;
    size_t start = (size_t(table[sequence * width + page]) * gridDim.y + blockIdx.y) * PAGE * 16;
    return load_slice(k + start, v + start, length - page * PAGE);
}

// One step of the online softmax. `query` is this lane's 8 elements.
__device__ void update(State& state, const float (&query)[8], const Slice& slice) {
    // <gap> Score the slice's tokens, rescale the state once, and add them to it.
    float scores[TOKENS], largest = state.largest;
    for (int t = 0; t < TOKENS; ++t) {
        float part = 0;
        for (int i = 0; i < 8; ++i) part += query[i] * slice.k[t][i];
        part = sum_over<16>(part);
        scores[t] = slice.exists[t] ? part : -3e38f;
        largest = fmaxf(largest, scores[t]);
    }
    float shrink = exp2f((state.largest - largest) * SCALE);
    state.largest = largest;
    state.total *= shrink;
    for (int i = 0; i < 8; ++i) state.sums[i] *= shrink;
    for (int t = 0; t < TOKENS; ++t) {
        float weight = exp2f((scores[t] - largest) * SCALE);
        state.total += weight;
        for (int i = 0; i < 8; ++i) state.sums[i] += weight * slice.v[t][i];
    }
    // </gap>
}

__device__ void merge(State& state, const State& other) {
    // <gap> Make `state` that of the tokens of both.
    float largest = fmaxf(state.largest, other.largest);
    float mine = exp2f((state.largest - largest) * SCALE), theirs = exp2f((other.largest - largest) * SCALE);
    state.largest = largest;
    state.total = mine * state.total + theirs * other.total;
    for (int i = 0; i < 8; ++i) state.sums[i] = mine * state.sums[i] + theirs * other.sums[i];
    // </gap>
}

// The grid is (GROUP, KV heads, sequences).
// An SM gets only one block. Told so, the compiler spends the registers that keep a slice's loads in flight.
extern "C" __global__ void __launch_bounds__(THREADS, 1) block_per_head(
    const uint4* q, const uint4* k, const uint4* v, const int* table, const int* lengths, bf16* out, int width) {
    int sequence = blockIdx.z, head = (sequence * gridDim.y + blockIdx.y) * GROUP + blockIdx.x;
    float query[8];
    widen(query, q[16 * head + threadIdx.x % 16]);
    State state = no_tokens();
    for (int page = 0, length = lengths[sequence]; page * PAGE < length; ++page)
        update(state, query, load_page(k, v, table, width, page, length));
    store_result(&out[128 * head], merge_half_warps(state));
}
