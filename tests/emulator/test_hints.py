"""A hint fits its fault: it names the likely slip, and asks for nothing that the kernel has."""

import cupy
import numpy as np
import pytest
from numba import cuda

from kernellab import CompileError, emulate

LOAD = "s[t] = x[t]; __syncthreads();"
TREE = "for (int d = 64; d > 32; d /= 2) { if (t < d) s[t] += s[t + d]; __syncthreads(); }"
OUT = "y[t] = s[t];"
# The lines of a kernel; the code of its first finding; what that must say; what no finding may say.
SLIPS = {
    "a loop's step too short": (
        ["for (int i = t; i < 128; i += 40) y[i] += x[i];"],
        "race",
        "start and step",
        "missing",
    ),
    "a barrier inside a guard": (
        ["s[t] = x[t];", "if (t < 100) { y[t] = 0; __syncthreads(); }", "if (x[t] > -9) y[t] = s[127 - t];"],
        "race",
        "goes round it",
        "missing",
    ),
    "swapped index": (
        [
            "if (t % 16 < 5) s[t / 16 * 16 + t % 16] = x[t];",
            "__syncthreads();",
            "if (t % 16 < 5) y[t] = s[t % 16 * 16 + t / 16];",
        ],
        "uninitialized",
        "swapped",
        "syncthreads()",
    ),
    "index off by one": (
        ["s[t] = x[t];", "__syncthreads();", "y[t] = s[t + 1];"],
        "uninitialized",
        "off by one",
        "syncthreads()",
    ),
    "never zeroed": (
        ["__syncthreads();", "atomicAdd(&s[t % 4], 1);", "__syncthreads();", "y[t] = s[0];"],
        "uninitialized",
        "set every element",
        "syncthreads()",
    ),
    "guard off by one": (
        [LOAD, "for (int d = 32; d; d /= 2) {", "if (t <= d) s[t] += s[t + d];", "__syncthreads(); }", OUT],
        "race",
        "off by one",
        "syncthreads()",
    ),
    "stride off by one": (
        [
            LOAD,
            "for (int d = 64; d; d /= 2) {",
            "if (t < d) s[t] += s[t + d - 1];",
            "__syncthreads(); }",
            OUT,
        ],
        "race",
        "off by one",
        "syncthreads()",
    ),
    "halo off by one": (
        ["s[t + 1] = x[t];", "if (t == 0) s[128] = x[128];", "__syncthreads();", "y[t] = s[t + 1];"],
        "race",
        "check the two indices",
        "missing",
    ),
    "past the array": (
        ["s[2 * t + 2] = x[t];", "__syncthreads();", "y[t] = s[2];"],
        "out-of-bounds",
        "off by one",
        "syncthreads()",
    ),
    "volatile last warp": (
        [
            LOAD,
            TREE,
            "if (t < 32) { volatile float* v = s;",
            "v[t] += v[t + 32];",
            "v[t] += v[t + 16];",
            "v[t] += v[t + 8]; }",
            "if (t == 0) y[0] = s[0];",
        ],
        "race",
        "__syncwarp()",
        "syncthreads()",
    ),
    "volatile last warp, in a loop": (
        [
            LOAD,
            TREE,
            "if (t < 32) for (int d = 32; d; d /= 2)",
            "((volatile float*)s)[t] += ((volatile float*)s)[t + d];",
            "if (t == 0) y[0] = s[0];",
        ],
        "race",
        "__syncwarp()",
        "atomicAdd",
    ),
    "last warp, with fewer lanes each round": (
        [
            LOAD,
            TREE,
            "for (int d = 32; d; d /= 2)",
            "if (t < d) ((volatile float*)s)[t] += ((volatile float*)s)[t + d];",
            "if (t == 0) y[0] = s[0];",
        ],
        "race",
        "__syncwarp()",
        "atomicAdd",
    ),
    "scan in place": (
        [
            LOAD,
            "for (int d = 1; d < 128; d *= 2) {",
            "if (t >= d) s[t] += s[t - d];",
            "__syncthreads(); }",
            OUT,
        ],
        "race",
        "read into a variable",
        "atomicAdd",
    ),
    "no barrier between rounds": (
        [LOAD, "for (int d = blockDim.x / 2; d; d /= 2)", "if (t < d) s[t] += s[t + d];", OUT],
        "race",
        "Is a __syncthreads() missing?",
        "atomicAdd",
    ),
    "lost update": (
        [LOAD, "s[t % 4] += x[t];", "__syncthreads();", OUT],
        "race",
        "atomicAdd",
        "syncthreads()",
    ),
    "no barrier": (
        ["s[t] = x[t];", "y[t] = s[127 - t];"],
        "race",
        "Is a __syncthreads() missing?",
        "off by one",
    ),
    "no barrier, in a small input": (
        ["if (t < 20) s[t] = x[t];", "if (t < 20) y[t] = s[19 - t];"],
        "race",
        "Is a __syncthreads() missing?",
        "In each round",
    ),
    "no second barrier": (
        [
            "for (int i = 0; i < blockDim.x / 64; i++) {",
            "s[t] = x[t + i];",
            "__syncthreads();",
            "y[t] += s[127 - t]; }",
        ],
        "race",
        "missing after them",
        "off by one",
    ),
}


def findings_of(lines, grid=1):
    head = 'extern "C" __global__ void k(const float* x, float* y) { __shared__ float s[256]; int t = threadIdx.x;'
    kernel = cupy.RawKernel("\n".join([head, *lines, "}"]), "k")
    return emulate(kernel, grid, 128, np.arange(256, dtype=np.float32), np.zeros(256, np.float32)).findings


@pytest.mark.parametrize(("lines", "code", "said", "unsaid"), SLIPS.values(), ids=SLIPS)
def test_a_hint_fits_its_slip(lines, code, said, unsaid):
    findings = findings_of(lines)
    assert findings[0].code == code
    assert said in findings[0].message
    for finding in findings:
        words, *quotes = finding.message.split("\n")
        assert unsaid not in words
        named = sorted({finding.line, finding.details.get("other_line", finding.line)})
        assert quotes == [f"  line {line}: `{lines[line - 2]}`" for line in named]


def test_blocks_that_share_an_element_are_asked_about_the_blocks_number():
    (finding,) = findings_of(["y[t] = blockIdx.x;"], grid=2)
    assert "block's number" in finding.message


def row_for_a_number(x, v):
    v[0] = x[0]


def row_in_a_matrix(x, v):
    x[0, 0] = x[1]


def row_in_a_sum(x, v):
    x[0] += v[0]


def row_in_a_call(x, v):
    v[0] = max(x[0], 0)


def two_indices_for_one(x, v):
    v[0, 0] = 1.0


def three_indices_for_two(x, v):
    v[0] = x[0][0][0]


def no_axis(x, v):
    v[cuda.threadIdx] = 1.0


def divided(x, v):
    x[v.size / 2, 0] = 1.0


@pytest.mark.parametrize(
    ("kernel", "said"),
    [
        (row_for_a_number, "index missing"),
        (row_in_a_matrix, "index missing"),
        (row_in_a_sum, "index missing"),
        (row_in_a_call, "index missing"),
        (two_indices_for_one, "more indices"),
        (three_indices_for_two, "index too many"),
        (no_axis, "`.x`"),
        (divided, "`//`"),
    ],
)
def test_only_a_float_index_is_told_about_floats(kernel, said):
    with pytest.raises(CompileError) as caught:
        emulate(cuda.jit(kernel), 1, 1, np.ones((4, 4), np.float32), np.ones(4, np.float32))
    assert said in str(caught.value)
    assert ("gives a float" in str(caught.value)) == (kernel is divided)
