"""Lab 02: lanes along the rows, in blocks of any shape."""

from numba import cuda

from kernellab import ceil_div
from tests.fair.small import SMS, each, earns, expect, kernel, model

SOURCE = """KERNEL k(const float* x, const float* bias, float* out, int rows, int cols) {
    int col = 4 * (blockIdx.ACROSS * blockDim.ACROSS + threadIdx.ACROSS);
    int top = ROWS * (blockIdx.DOWN * blockDim.DOWN + threadIdx.DOWN);
    if (col >= cols) return;
    if (cols % 4 || !WIDE) {
        for (int row = top; row < min(top + ROWS, rows); ++row)
            for (int c = col; c < min(col + 4, cols); ++c) out[row * cols + c] = x[row * cols + c] + bias[c];
        return;
    }
    float4 b = *(const float4*)(bias + col);
    for (int row = top; row < min(top + ROWS, rows); ++row) {
        float4 v = *(const float4*)(x + row * cols + col);
        *(float4*)(out + row * cols + col) = make_float4(v.x + b.x, v.y + b.y, v.z + b.z, v.w + b.w);
    }
}"""


@cuda.jit
def flat(x, bias, out):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        row, col = i // x.shape[1], i % x.shape[1]
        out[row, col] = x[row, col] + bias[col]


def shaped(width, height):
    grid = f"(cols, {width}), ceil_div(rows, {height})"
    return model("02", "coalesce", "(32, 8)", f"({width}, {height})", "(cols, 32), ceil_div(rows, 8)", grid)


def fours(width, height, rows_each=1, wide=1, upright=False):
    across, down = "yx" if upright else "xy"
    launch = kernel(SOURCE, ACROSS=across, DOWN=down, ROWS=rows_each, WIDE=wide)
    order = -1 if upright else 1

    def host(x, bias, out):
        grid = ceil_div(x.shape[1], 4 * width), ceil_div(x.shape[0], rows_each * height)
        launch(grid[::order], (width, height)[::order], x, bias, out, *x.shape)

    return host


ANSWERS = {
    "one flat loop": (lambda x, bias, out: flat[32 * SMS, 1024](x, bias, out), earns("coalesce")),
    "8 x 8": (shaped(8, 8), earns("coalesce")),
    "20 x 20": (shaped(20, 20), earns("coalesce")),
    "2 x 128": (shaped(2, 128), {"coalesce": "store sectors"}),
    "float4 in 16 x 16": (fours(16, 16), earns("coalesce", "vectorize")),
    "the bias kept for eight rows": (fours(64, 1, rows_each=8), earns("vectorize")),
    "four scalars": (fours(32, 8, wide=0), {"coalesce": "store sectors", "vectorize": "read under 16"}),
    "float4 down the columns": (fours(8, 32, upright=True), {"vectorize": "store sectors"}),
    "the model of vectorize": (model("02", "vectorize"), earns("coalesce")),
}


@each("02", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("02", name, answer, lacks)
