// Where in its row of 64 halves the element [row][col] is kept.
__device__ unsigned place(unsigned row, unsigned col) {
    // <gap> From lab 12: your swizzle.
    return col ^ (row % 8 * 8);
    // </gap>
}

__device__ void load_matrices(unsigned (&part)[4], const half& row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3]) : "r"(address(&row)) : "memory");
}
// <gap> From lab 12: your functions `load_matrices_transposed` and `mma`, as they are.
__device__ void load_matrices_transposed(unsigned (&part)[4], const half& row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3]) : "r"(address(&row)) : "memory");
}
__device__ void mma(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
// </gap>

// Each warp makes 64 x 64 of the block's tile: the rows of `a` from `top` on, times one panel of `b`.
struct ByWarps {
    using Sums = float[4][8][4];  // the accumulators: a lane's four sums in each of 4 x 8 fragments
    int warp = threadIdx.x / 32;
    int top = warp / PANELS * 64, panel = warp % PANELS;

    // Add one step's products to the accumulators.
    __device__ void accumulate(Sums& sums, const Tiles& tiles) {
        // <gap> From lab 12: the row `r` and the column `c` that this lane names in a fragment.
        unsigned r = threadIdx.x % 16, c = threadIdx.x % 32 / 16 * 8;
        // </gap>
        #pragma unroll
        for (int p = 0; p < TILE_K; p += 16) {
            unsigned a[4][4], b[4][4];  // four fragments of each
            // <gap> From lab 12: load them all. The warp's columns of b are tiles.b[panel].
            for (int i = 0; i < 4; ++i) {
                load_matrices(a[i], tiles.a[top + 16 * i + r][place(r, p + c)]);
                load_matrices_transposed(b[i], tiles.b[panel][p + r][place(r, 16 * i + c)]);
            }
            // </gap>
            for (int i = 0; i < 4; ++i)
                for (int j = 0; j < 4; ++j) {
                    mma(sums[i][2 * j], a[i], b[j][0], b[j][1]);
                    mma(sums[i][2 * j + 1], a[i], b[j][2], b[j][3]);
                }
        }
    }

    // Store the accumulators. The block's tile begins at c[row0][col0].
    __device__ void store(float* c, int row0, int col0, int n, const Sums& sums) const {
        #pragma unroll
        for (int i = 0; i < 4; ++i)
            store_fragments(&c[(row0 + top + 16 * i) * n + col0 + 64 * panel], sums[i], n);
    }
};
