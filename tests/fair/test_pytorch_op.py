"""Lab 21: a row may wait in registers or in shared memory, and the weight's gradient be added up in any fixed order."""

import numpy as np
import pytest

from kernellab import ceil_div
from tests.fair.small import each, earns, expect, kernel, lab, model
from tests.labs.support import reasons, verdict

# A block takes RUN neighbouring rows. Its 256 threads keep dy in registers, and x where KEPT says.
SOURCE = """
#include <cuda_bf16.h>
#define HELD _Pragma("unroll") for (int e = 0, at = t; e < 8; ++e, at += 256) if (at < cols / 8)
#define EACH _Pragma("unroll") for (int i = 0; i < 8; ++i)
__device__ float of(uint4 eight, int i) {
    unsigned pairs[4] = {eight.x, eight.y, eight.z, eight.w};
    return __uint_as_float(pairs[i / 2] >> 16 * (i % 2) << 16);
}
KERNEL k(const uint4* x, const uint4* weight, const float* rstd, const uint4* dy, uint4* dx, float* sums,
         int rows, int cols) {
    __shared__ uint4 in_shared[2048];
    __shared__ float of_warp[8];
    uint4 in_registers[8], dys[8];
    float terms[8][8] = {};
    int t = threadIdx.x;
    for (int row = blockIdx.x * RUN; row < min(rows, (blockIdx.x + 1) * RUN); ++row) {
        size_t start = size_t(row) * (cols / 8);
        float r = rstd[row], sum = 0;
        HELD {
            uint4 mine = x[start + at], weights = weight[at];
            in_registers[e] = in_shared[at] = mine, dys[e] = dy[start + at];
            EACH { float term = of(dys[e], i) * of(mine, i) * r; terms[e][i] += term, sum += term * of(weights, i); }
        }
        for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
        __syncthreads(); if (t % 32 == 0) of_warp[t / 32] = sum; __syncthreads();
        sum = 0; EACH sum += of_warp[i];
        HELD {
            uint4 mine = KEPT, weights = weight[at];
            unsigned pairs[4] = {};
            EACH {
                float result = r * (of(dys[e], i) * of(weights, i) - of(mine, i) * r * sum / cols);
                pairs[i / 2] |= unsigned(__bfloat16_as_ushort(__float2bfloat16(result))) << 16 * (i % 2);
            }
            dx[start + at] = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
        }
    }
    HELD EACH FINISH;
}
KERNEL down_columns(const float* sums, float* dweight, int parts, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int part = 0; part < parts && col < cols; ++part) sum += sums[size_t(part) * cols + col];
    if (col < cols) dweight[col] = sum;
}
KERNEL fold(float* sums, int parts, int kept, int cols) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < (parts - kept) * cols) sums[at] += sums[kept * cols + at];
}
KERNEL by_atomics(const float* sums, float* dweight, int parts, int cols) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < parts * cols) atomicAdd(&dweight[at % cols], sums[at]);
}"""
REGISTERS, SHARED, READ_AGAIN = "in_registers[e]", "in_shared[at]", "__ldcv(&x[start + at])"


def backward(kept, run, second_stage=None):
    """Without a second stage, each block adds its terms to `dweight` with atomics."""
    finish = "sums[size_t(blockIdx.x) * cols + 8 * at + i] = terms[e][i]"
    constants = {
        "KEPT": kept,
        "RUN": run,
        "FINISH": finish if second_stage else "atomicAdd(&sums[8 * at + i], terms[e][i])",
    }
    first, down_columns, fold, by_atomics = (
        kernel(SOURCE, name, **constants) for name in ("k", "down_columns", "fold", "by_atomics")
    )

    def host(x, weight, rstd, dy, dx, dweight):
        rows, cols = x.shape
        parts = ceil_div(rows, run)
        dweight.fill(0)
        sums = lab.scratch((parts, cols), np.float32) if second_stage else dweight
        first(parts, 256, x, weight, rstd, dy, dx, sums, rows, cols)
        while second_stage == "tree" and parts > 1:
            fold(ceil_div(parts // 2 * cols, 256), 256, sums, parts, ceil_div(parts, 2), cols)
            parts = ceil_div(parts, 2)
        if second_stage == "atomics":
            by_atomics(ceil_div(parts * cols, 256), 256, sums, dweight, parts, cols)
        elif second_stage:
            down_columns(ceil_div(cols, 128), 128, sums, dweight, parts, cols)

    return host


def grid(blocks):
    return "min(rows, lab.device.sm_count * max(1, 512 // threads))", blocks


ANSWERS = {
    "a row in shared memory": (backward(SHARED, 1), {"fuse": None, "two_stages": "atomics"}),
    "four rows in turn": (backward(REGISTERS, 4), {"fuse": None, "two_stages": "atomics"}),
    "x read again": (backward(READ_AGAIN, 1), {"fuse": "reads"}),
    "a thread for each column": (backward(SHARED, 8, "columns"), earns("fuse", "two_stages")),
    "a tree of launches": (backward(REGISTERS, 16, "tree"), earns("two_stages")),
    "atomics in the second stage": (backward(REGISTERS, 8, "atomics"), {"two_stages": "atomics"}),
    "a partial sum for each row": (backward(REGISTERS, 1, "columns"), {"two_stages": "scratch"}),
    "a grid for a real card": (model("21", "two_stages", *grid("min(rows, 4 * 132)")), earns("two_stages")),
    "more blocks than rows": (model("21", "two_stages", *grid("4 * 132")), earns("two_stages")),
    "a block for each row": (model("21", "two_stages", *grid("rows")), {"two_stages": "scratch"}),
}


@each("21", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("21", name, answer, lacks)


@pytest.mark.parametrize("blocks", ["min(rows, 4 * 132)", "min(rows, 32 * 132)"])
@pytest.mark.parametrize(("slot", "reason"), [("slot", "passed"), ("0", "race"), ("row % 2", "race")])
def test_the_blocks_of_a_real_card_must_take_turns_with_the_slot(blocks, slot, reason):
    turns = "dx + row * width, width, slot", f"dx + row * width, width, {slot}"
    found = verdict("21", "two_stages", *grid(blocks), *turns, in_full=True)
    assert reasons(found) == {reason}, found


def test_a_weight_that_is_read_in_pieces_is_named():
    in_place = "Eight gain = weight[at], result;", "const Eight& gain = weight[at]; Eight result;"
    (missed,) = (check for check in verdict("21", "forward", *in_place).checks if not check.met)
    assert "in one access, of `weight` too" in missed.advice
