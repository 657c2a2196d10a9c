// Bytes 0 and 2 of `bytes` are two signed weights. Returns them as two halves.
__device__ half2 widen(unsigned bytes) {
    // <gap> Put each byte, plus 128, into the low bits of the half 1024. Then take away what is too much.
    unsigned bits = (bytes & 0x00ff00ff) ^ 0x64806480;
    return __hsub2(reinterpret_cast<half2&>(bits), __float2half2_rn(1024 + 128));
    // </gap>
}

// ldmatrix takes two bytes for one element. So a register gets two columns: an even one in bytes 0 and 2,
// and an odd one in bytes 1 and 3. Of each 16 columns, one mma gets the even ones and the next the odd.
__device__ void read_weights(unsigned (&b_part)[ACROSS][4], Stage<signed char>& stage, int p) {
    unsigned lane = threadIdx.x % 32, raw[4];
    for (int j = 0; j < ACROSS; j += 2) {
        load_matrices_transposed(raw, swizzled(stage.b, p + lane % 16, warp_left() + 16 * j + lane / 16 * 16));
        for (int m = 0; m < 4; ++m) {
            reinterpret_cast<half2&>(b_part[j + m / 2][m % 2]) = widen(raw[m]);
            reinterpret_cast<half2&>(b_part[j + m / 2][m % 2 + 2]) = widen(raw[m] >> 8);
        }
    }
}

// A lane then holds columns 0, 2, 1 and 3 of a group of four. This puts them in order.
__device__ void put_in_order(Sums& sums) {
    for (auto& fragments : sums)
        for (int j = 0; j < 2 * ACROSS; j += 2)
            for (int m = 0; m < 4; m += 2) {
                float third = fragments[j][m + 1];
                fragments[j][m + 1] = fragments[j + 1][m];
                fragments[j + 1][m] = third;
            }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
layer(const half* x, const signed char* w, const float* __restrict__ scales, const int* order,
      const Tile* tiles, int count, int* taken, const half* __restrict__ gates, half* y, int k, int n) {
    for_each_tile(x, w, order, tiles, count, taken, k, n, [&](Sums& sums, auto assignment, int expert, int col0) {
        put_in_order(sums);
        for_each_two(sums, assignment, [&](int number, int place, float u, float v) {
            int col = place / 16 * 16 + place % 8 * 2 + place % 16 / 8 * 2;  // where u really belongs
            // <gap> Scale u and v, each by its own column's scale. Then call your `add_to_token`.
            float2 scale = reinterpret_cast<const float2&>(scales[expert * n + col0 + col]);
            add_to_token(y, gates, n, number, col0, col, scale.x * u, scale.y * v);
            // </gap>
        });
    });
}
