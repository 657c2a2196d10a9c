// <gap> The whole kernel: a template on `Eight`, the type that `k` and `v` point to.
// The grid is (splits, KV heads, sequences).
template <class Eight>
__global__ void __launch_bounds__(THREADS, 4) block_per_group(
    const uint4* q, const Eight* k, const Eight* v, const int* table, const int* lengths, State* states, int width) {
    int sequence = blockIdx.z, head0 = (sequence * gridDim.y + blockIdx.y) * GROUP;
    float query[GROUP][8];
    State state[GROUP];
    for (int h = 0; h < GROUP; ++h) {
        widen(query[h], q[16 * (head0 + h) + threadIdx.x % 16]);
        state[h] = no_tokens();
    }
    for (int page = blockIdx.x, length = lengths[sequence]; page * PAGE < length; page += gridDim.x) {
        Slice slice = load_page(k, v, table, width, page, length);
        #pragma unroll
        for (int h = 0; h < GROUP; ++h) update(state[h], query[h], slice);
    }
    #pragma unroll
    for (int h = 0; h < GROUP; ++h) {
        State merged = merge_half_warps(state[h]);
        if (threadIdx.x < 16) states[((head0 + h) * gridDim.x + blockIdx.x) * 16 + threadIdx.x] = merged;
    }
}
// </gap>
