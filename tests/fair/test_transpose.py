"""Lab 03: tiles of any size, in blocks of any shape."""

from kernellab import ceil_div
from tests.fair.small import each, earns, expect, kernel, model
from tests.labs.support import verdict

SOURCE = """
#define EACH(r, c, width) \\
    for (int r = threadIdx.y; r < TILE; r += blockDim.y) \\
        for (int c = width * threadIdx.x; c < TILE; c += width * blockDim.x)
KERNEL tiled(const float* src, float* dst, int rows, int cols) {
    __shared__ float tile[TILE][TILE + PAD];
    int row0 = blockIdx.y * TILE, col0 = blockIdx.x * TILE;
    bool whole = rows % 4 == 0 && cols % 4 == 0 && row0 + TILE <= rows && col0 + TILE <= cols;
    if (WIDE_IN && whole) EACH(r, c, 4) {
        float4 v = *(const float4*)&src[(row0 + r) * cols + col0 + c];
        AT(r, c) = v.x; AT(r, c + 1) = v.y; AT(r, c + 2) = v.z; AT(r, c + 3) = v.w;
    } else EACH(r, c, 1) if (row0 + r < rows && col0 + c < cols) AT(r, c) = src[(row0 + r) * cols + col0 + c];
    __syncthreads();
    if (WIDE_OUT && whole) EACH(r, c, 4)
        *(float4*)&dst[(col0 + r) * rows + row0 + c] = make_float4(AT(c, r), AT(c + 1, r), AT(c + 2, r), AT(c + 3, r));
    else EACH(r, c, 1) if (col0 + r < cols && row0 + c < rows) dst[(col0 + r) * rows + row0 + c] = AT(c, r);
}
KERNEL in_registers(const float* src, float* dst, int rows, int cols) {
    int row = blockIdx.y * TILE + 4 * threadIdx.y, col = blockIdx.x * TILE + 4 * threadIdx.x;
    if (rows % 4 == 0 && cols % 4 == 0 && row < rows && col < cols) {
        float4 v[4];
        for (int r = 0; r < 4; ++r) v[r] = *(const float4*)&src[(row + r) * cols + col];
#define PUT(c, f) *(float4*)&dst[(col + c) * rows + row] = make_float4(v[0].f, v[1].f, v[2].f, v[3].f)
        PUT(0, x); PUT(1, y); PUT(2, z); PUT(3, w);
    } else for (int r = row; r < min(row + 4, rows); ++r)
        for (int c = col; c < min(col + 4, cols); ++c) dst[c * rows + r] = src[r * cols + c];
}"""
XOR, ROTATED = "(c) ^ (r)", "((c) + (r)) % TILE"


def tiled(tile, block, pad=0, column="c", wide=(0, 0), spare=0, name="tiled"):
    at = {"AT(r, c)": f"tile[r][{column}]"}
    launch = kernel(SOURCE, name, TILE=tile, PAD=pad, WIDE_IN=wide[0], WIDE_OUT=wide[1], **at)

    def host(src, dst):
        rows, cols = src.shape
        launch((ceil_div(cols, tile) + spare, ceil_div(rows, tile) + spare), block, src, dst, rows, cols)

    return host


UNTURNED = ("store(dst, ty, tx, tile[tx, ty])", "store(dst, tx, ty, tile[ty, tx])")
ANSWERS = {
    "8 x 8": (tiled(8, (8, 8)), {"tile": None, "pad": "conflicts", "swizzle": "conflicts"}),
    "8 x 9": (tiled(8, (8, 8), pad=1), earns("pad")),
    "16 x 16": (tiled(16, (16, 16)), {"tile": None, "pad": "conflicts", "swizzle": "conflicts"}),
    "16 x 17": (tiled(16, (16, 16), pad=1), {"pad": None, "swizzle": "unused", "coarsen": "per thread"}),
    "16 x 16, swizzled": (tiled(16, (16, 16), column=XOR), earns("swizzle")),
    "32 x 33 for 16 x 16 threads": (tiled(32, (16, 16), pad=1), earns("pad", "coarsen")),
    "32 x 34": (tiled(32, (32, 32), pad=2), {"pad": "conflicts"}),
    "32 x 32, coarsened": (tiled(32, (32, 8)), {"coarsen": "conflicts"}),
    "two each, rotated, with spare blocks": (
        tiled(32, (32, 16), column=ROTATED, spare=1),
        earns("tile", "pad", "swizzle", "coarsen"),
    ),
    "padded, with spare blocks": (tiled(32, (32, 2), pad=1, spare=1), {"coarsen": None, "swizzle": "unused"}),
    "a tile that is not turned": (model("03", "tile", *UNTURNED), {"tile": "store sectors"}),
    "float4 in 32 x 33": (tiled(32, (8, 32), pad=1, wide=(1, 1)), earns("vectorize")),
    "float4 for 16 x 16 threads": (tiled(64, (16, 16), pad=1, wide=(1, 1)), earns("vectorize")),
    "only the loads are wide": (tiled(32, (8, 32), pad=1, wide=(1, 0)), {"vectorize": "written under 16"}),
    "4 x 4 in registers": (
        tiled(32, (8, 8), name="in_registers"),
        {"vectorize": None, "tile": "shared memory", "swizzle": "shared memory"},
    ),
    "the model of coarsen": (model("03", "coarsen"), earns("tile", "pad", "swizzle")),
    "the model of vectorize": (model("03", "vectorize"), earns("tile", "pad", "coarsen")),
}


@each("03", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("03", name, answer, lacks)


def test_a_tile_that_is_not_shared_is_told_about_unset_local_arrays():
    assert "local array that was never set" in verdict("03", "vectorize", "__shared__ ", "").message
