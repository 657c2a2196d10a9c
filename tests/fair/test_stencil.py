"""Lab 07: tiles, strips and patches of any size."""

import numpy as np

from kernellab import ceil_div
from tests.fair.small import each, earns, expect, kernel, lab, model, verdict

# A thread finds DOWN x ACROSS pixels from a patch, which it reads from a tile or from the image.
SOURCE = """
__device__ int clamp(int i, int size) { return min(max(i, 0), size - 1); }
#define PIXEL(r, c) image[clamp(r, rows) * cols + clamp(c, cols)]
KERNEL k(const float* image, float threshold, unsigned char* edges, float* strength, int rows, int cols) {
    constexpr int H = HEIGHT * DOWN + 2, W = WIDTH * ACROSS + 2;
    __shared__ float tile[H][W];
    int row0 = blockIdx.y * (H - 2), col0 = blockIdx.x * (W - 2), r0 = threadIdx.y * DOWN, c0 = threadIdx.x * ACROSS;
    for (int i = threadIdx.y * WIDTH + threadIdx.x; TILED && i < H * W; i += WIDTH * HEIGHT)
        tile[i / W][i % W] = PIXEL(row0 + i / W - 1, col0 + i % W - 1);
    __syncthreads();
    int row = row0 + r0, col = col0 + c0;
    if (row >= rows || col >= cols) return;
    bool wide = WIDE && cols % 4 == 0;
    float p[DOWN + 2][ACROSS + 2];
    _Pragma("unroll") for (int r = 0; r < DOWN + 2; ++r) {
        _Pragma("unroll") for (int c = 0; c < ACROSS + 2; ++c)
            if (!wide || c == 0 || c == ACROSS + 1)
                p[r][c] = TILED == 1 ? tile[r0 + r][c0 + c] : PIXEL(row + r - 1, col + c - 1);
#if WIDE
        if (!wide) continue;
        float4 v = *(const float4*)&PIXEL(row + r - 1, col);
        p[r][1] = v.x; p[r][2] = v.y; p[r][3] = v.z; p[r][4] = v.w;
#endif
    }
    _Pragma("unroll") for (int r = 0; r < DOWN; ++r) {
        float s[ACROSS];
        _Pragma("unroll") for (int c = 0; c < ACROSS; ++c) {
            float a = p[r + 2][c + 2] - p[r][c], b = p[r][c + 2] - p[r + 2][c];
            float gx = a + b + 2 * (p[r + 1][c + 2] - p[r + 1][c]), gy = a - b + 2 * (p[r + 2][c + 1] - p[r][c + 1]);
            s[c] = gx * gx + gy * gy;
        }
        int at = (row + r) * cols + col;
        if (row + r >= rows) return;
#if WIDE == 2
        if (wide) {
            if (STRENGTHS) *(float4*)&strength[at] = make_float4(s[0], s[1], s[2], s[3]);
            if (EDGES) *(uchar4*)&edges[at] =
                make_uchar4(s[0] > threshold, s[1] > threshold, s[2] > threshold, s[3] > threshold);
            continue;
        }
#endif
        _Pragma("unroll") for (int c = 0; c < ACROSS; ++c) if (col + c < cols) {
            if (STRENGTHS) strength[at + c] = s[c];
            if (EDGES) edges[at + c] = s[c] > threshold;
        }
    }
}
KERNEL compare(const float* strength, float threshold, unsigned char* edges, int n) {
    int first = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x, groups = WIDE ? n / 4 : 0;
    if (EDGES) return;
    for (int i = first; i < groups; i += stride) {
        float4 s = ((const float4*)strength)[i];
        ((uchar4*)edges)[i] = make_uchar4(s.x > threshold, s.y > threshold, s.z > threshold, s.w > threshold);
    }
    for (int i = 4 * groups + first; i < n; i += stride) edges[i] = strength[i] > threshold;
}"""
BLUR = """KERNEL k(const float* image, float* blurred, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, top = blockIdx.y * STRIP;
    if (col >= cols) return;
    int left = max(col - 2, 0), right = min(col + 3, cols);
    float a = 0, b = 0, c = 0, d = 0;
    for (int row = top - 2; row < min(top + STRIP, rows) + 2; ++row) {
        float e = 0;
        for (int j = left; row >= 0 && row < rows && j < right; ++j) e += image[row * cols + j];
        int count = (min(row + 1, rows) - max(row - 4, 0)) * (right - left);
        if (row - 2 >= top) blurred[(row - 2) * cols + col] = (a + b + c + d + e) / count;
        a = b; b = c; c = d; d = e;
    }
}"""


def sobel(block, down=1, across=1, tiled=0, wide=0, strengths=0, edges=1):
    """`tiled` 2 fills a tile and ignores it. `wide` 1 loads float4, and 2 stores four at a time too."""
    constants = {"WIDTH": block[0], "HEIGHT": block[1], "DOWN": down, "ACROSS": across, "TILED": tiled}
    constants |= {"WIDE": wide, "STRENGTHS": strengths, "EDGES": edges}
    first, second = (kernel(SOURCE, name, **constants) for name in ("k", "compare"))

    def host(image, threshold, edges):
        rows, cols = image.shape
        strength = lab.scratch(image.size, np.float32)
        grid = ceil_div(cols, block[0] * across), ceil_div(rows, block[1] * down)
        first(grid, block, image, threshold, edges, strength, rows, cols)
        if strengths:
            second(32, 256, strength, threshold, edges, image.size)

    return host


def sliding_blur(strip):
    launch = kernel(BLUR, STRIP=strip)
    return lambda image, blurred: launch(
        (ceil_div(image.shape[1], 64), ceil_div(image.shape[0], strip)), 64, image, blurred, *image.shape
    )


SPLIT = {"strengths": 1, "edges": 0}
NAIVE = model("07", "naive")
ANSWERS = {
    "a tile of 8 x 8": (sobel((8, 8), tiled=1), {**earns("tile", "fuse"), "registers": "any memory"}),
    "a tile of one row": (sobel((256, 1), tiled=1, **SPLIT), {"tile": None, "fuse": "extra bytes"}),
    "a tile that nobody reads": (sobel((16, 16), tiled=2), {"tile": "`image`"}),
    "no tile": (sobel((16, 16)), {"fuse": None, "tile": "shared memory"}),
    "strips over a tile": (sobel((32, 8), down=4, tiled=1), earns("tile", "fuse", "registers")),
    "a patch of scalars": (sobel((16, 4), down=4, across=4), {"registers": None, "vectorize": "float4"}),
    "one row of float4": (sobel((32, 32), across=4, wide=2), earns("vectorize")),
    "eight rows of float4": (sobel((16, 4), down=8, across=4, wide=2), earns("registers", "vectorize")),
    "bytes stored one by one": (sobel((64, 1), down=4, across=4, wide=1), {"vectorize": "one or two"}),
    "split, by rows": (sobel((32, 8), across=4, wide=2, **SPLIT), earns("split")),
    "split, by tall patches": (sobel((64, 1), down=8, across=4, wide=2, **SPLIT), earns("split")),
    "strengths that nobody reads": (
        sobel((32, 8), across=4, wide=2, strengths=1),
        {"split": "read back", "fuse": "extra bytes"},
    ),
    "the naive pair": (NAIVE, {"split": "float4"}),
    "the model of fuse": (model("07", "fuse"), earns("tile")),
    "the model of vectorize": (model("07", "vectorize"), earns("fuse", "registers")),
    "a blur by strips of 4": (sliding_blur(4), earns("blur")),
    "a blur in tiles of 8": (model("07", "blur", "TILE = 32", "TILE = 8"), earns("blur")),
    "a blur by strips of 1": (sliding_blur(1), {"blur": "floats read"}),
}


@each("07", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("07", name, answer, lacks)


def test_coalesced_stores_of_too_much_are_not_called_scattered():
    found = verdict("07", "fuse", NAIVE)
    missed = [check.label for check in (*found.checks, *found.advisories) if not check.met]
    assert missed == ["extra bytes moved per pixel"]
