// The grid is (GROUP * splits, KV heads, sequences). `states` is [query head][split][16 lanes].
extern "C" __global__ void __launch_bounds__(THREADS) block_per_split(
    const uint4* q, const uint4* k, const uint4* v, const int* table, const int* lengths, State* states, int width) {
    // <gap> Find this block's head and its share of the pages, go through them, and store the state.
    int splits = gridDim.x / GROUP, split = blockIdx.x / GROUP;
    int sequence = blockIdx.z, head = (sequence * gridDim.y + blockIdx.y) * GROUP + blockIdx.x % GROUP;
    float query[8];
    widen(query, q[16 * head + threadIdx.x % 16]);
    State state = no_tokens();
    for (int page = split, length = lengths[sequence]; page * PAGE < length; page += splits)
        update(state, query, load_page(k, v, table, width, page, length));
    state = merge_half_warps(state);
    if (threadIdx.x < 16) states[(head * splits + split) * 16 + threadIdx.x] = state;
    // </gap>
}

// A block for each query head.
extern "C" __global__ void __launch_bounds__(THREADS) merge_splits(const State* states, bf16* out, int splits) {
    // <gap> Merge the head's states, and store its result.
    State state = no_tokens();
    for (int at = threadIdx.x; at < 16 * splits; at += THREADS) merge(state, states[blockIdx.x * splits * 16 + at]);
    store_result(&out[128 * blockIdx.x], merge_half_warps(state));
    // </gap>
}
