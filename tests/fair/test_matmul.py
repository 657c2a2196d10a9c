"""Lab 10: each pass is earned by any kernel that has its idea, and by no other."""

import cupy as cp
import numpy as np
import pytest

from kernellab import ceil_div
from tests.fair.ladders import earned, earned_by_model
from tests.fair.sgemm import product

ALL = "coalesce tile registers vectorize"
BLOCK_OF_16 = ("(n, 32), ceil_div(m, 8)", "(n, 16), ceil_div(m, 16)", "(32, 8)]", "(16, 16)]")
DOWN_THE_COLUMNS = ("col, row = cuda", "row, col = cuda", "(n, 16), ceil_div(m", "(m, 16), ceil_div(n")
TRANSPOSED = (
    "tx = cuda.threadIdx.x",
    "tx = cuda.threadIdx.y",
    "ty = cuda.threadIdx.y",
    "ty = cuda.threadIdx.x",
)

EDITS = {
    "blocks of 16 x 16": ("coalesce", "coalesce", *BLOCK_OF_16),
    "a new block, but warps down the columns": ("", "coalesce", *BLOCK_OF_16, *DOWN_THE_COLUMNS),
    "tiles of 8": ("coalesce tile", "tile", "TILE = 32", "TILE = 8"),
    "tiles that are filled by columns": ("coalesce tile", "tile", "TILE = 32", "TILE = 16", *TRANSPOSED),
    "the model's registers": ("coalesce tile registers", "registers"),
    "no padding": (ALL, "vectorize", "TILE_M + 4", "TILE_M"),
}  # fmt: skip
SHAPES = {
    "2 x 2 sums": ("coalesce tile registers", (32, 32, 16), (2, 2), {}),
    "8 x 4 sums, side by side": ("coalesce tile registers", (128, 64, 8), (8, 4), {}),
    "sums that read their factors again": ("coalesce tile", (64, 64, 8), (4, 4), {"QUALIFIER": "volatile"}),
    "4 x 4 sums, in float4": (ALL, (64, 64, 16), (4, 4), {"WIDE": 1}),
    "8 x 8 sums, in float4": (ALL, (128, 128, 8), (8, 8), {"WIDE": 1}),
    "float4 from global memory only": ("coalesce tile registers", (64, 64, 16), (4, 4), {"WIDE": 1, "STRIDED": 1}),
}  # fmt: skip

UNSHARED = r"""
extern "C" __global__ void k(const float* a, const float* b, float* c, int m, int n, int k) {
    int row = (blockIdx.y * 8 + threadIdx.y) * 8, col = blockIdx.x * 256 + threadIdx.x;
    float sums[8][8] = {};
    for (int p = 0; p < k; ++p)
        #pragma unroll
        for (int i = 0; i < 64; ++i)
            sums[i / 8][i % 8] += a[min(row + i / 8, m - 1) * k + p] * b[p * n + min(col + i % 8 * 32, n - 1)];
    #pragma unroll
    for (int i = 0; i < 64; ++i)
        if (row + i / 8 < m && col + i % 8 * 32 < n) c[(row + i / 8) * n + col + i % 8 * 32] = sums[i / 8][i % 8];
}
"""


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_model_solution_earns_the_passes_whose_ideas_it_has(name):
    expected, *edit = EDITS[name]
    assert earned_by_model("10", *edit) == expected


@pytest.mark.parametrize("name", SHAPES)
def test_another_kernel_earns_the_passes_whose_ideas_it_has(name):
    expected, tile, sums, options = SHAPES[name]
    assert earned("10", product(tile, sums, **options), "tile") == expected


def test_reuse_without_shared_memory_is_no_tile():
    kernel = cp.RawKernel(UNSHARED, "k")

    def host(a, b, c):
        (m, k), n = a.shape, b.shape[1]
        kernel((ceil_div(n, 256), ceil_div(m, 64)), (32, 8), (a, b, c, *np.int32([m, n, k])))

    assert earned("10", host, "tile") == "coalesce"
