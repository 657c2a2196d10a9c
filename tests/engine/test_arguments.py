"""The traps that CuPy lets through, and the arrays that `emulate` accepts."""

import cupy as cp
import numpy as np
import pytest
from numba import cuda

from kernellab import emulate
from kernellab.core.card import EMULATED_CARD
from kernellab.gpu.resources import block_limits

SCALE = cp.RawKernel(
    """
    typedef float real;
    extern "C" __global__ void scale(real* __restrict__ x, const real a, int n) {
        if (threadIdx.x < n) x[threadIdx.x] *= a;
    }""",
    "scale",
)
TWO = np.float32(2)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("block", "args", "shared_bytes", "said"),
    [
        (8, (np.ones(8), TWO, 8), 0, "array of float64"),
        (8, (np.ones(8, np.int32), TWO, 8), 0, "array of int32"),
        (8, (ones(8), 2.0, 8), 0, "np.float32(2.0)"),
        (8, (ones(8), 2, 8), 0, "the Python int 2"),
        (8, (ones(2, 4).T, TWO, 8), 0, "transposed or strided"),
        (8, (ones(16)[::2], TWO, 8), 0, "transposed or strided"),
        (8, (ones(8), TWO), 0, "takes 3 arguments (x, a, n), but got 2"),
        (8, (ones(8), TWO, 8.0), 0, "Pass an integer"),
        (8, (ones(8), TWO, 2**31), 0, "outside its range"),
        (8, (ones(8), TWO, np.int16(8)), 0, "too narrow"),
        (8, (TWO, ones(8), 8), 0, "order of the arguments"),
        (8, ([1.0] * 8, TWO, 8), 0, "got a list"),
        (1025, (ones(8), TWO, 8), 0, "at most 1,024"),
        (8.0, (ones(8), TWO, 8), 0, "integers"),
        (0, (ones(8), TWO, 8), 0, "at least 1"),
        (8, (ones(8), TWO, 8), 300_000, "bytes of shared memory"),
    ],
)
def test_a_trap_is_a_finding_and_nothing_runs(block, args, shared_bytes, said):
    run = emulate(SCALE, 1, block, *args, shared_bytes=shared_bytes)
    assert run.findings[0].kind == "argument"
    assert said in run.findings[0].message
    assert all((arg == 1).all() for arg in args if isinstance(arg, np.ndarray))


@pytest.mark.parametrize("n", [8, np.int32(8), np.int64(8), np.uint32(8)])
def test_an_integer_that_fits_just_works(n):
    x = ones(8)
    assert emulate(SCALE, 1, 8, x, TWO, n).findings == ()
    assert (x == 2).all()


def test_float32_for_float4_and_a_struct_by_value():
    kernel = cp.RawKernel(
        """struct Pair { float a; int b; };
        extern "C" __global__ void k(float4* x, Pair p, void* unused) { x[0] = make_float4(p.a, p.b, 0, 0); }""",
        "k",
    )
    x, pair = ones(4), np.array((1.5, 7), [("a", "f4"), ("b", "i4")])[()]
    assert emulate(kernel, 1, 1, x, pair, np.zeros(1)).findings == ()
    assert x.tolist() == [1.5, 7, 0, 0]
    assert emulate(kernel, 1, 1, ones(8)[1:], pair, None).findings[0].kind == "misaligned"


def test_fixed_size_shared_arrays_have_a_lower_limit_than_the_card():
    source = 'extern "C" __global__ void k(int* x) { __shared__ int s[13000]; s[x[0]] = 1; x[0] = s[x[1]]; }'
    (finding,) = emulate(cp.RawKernel(source, "k"), 1, 1, np.zeros(2, np.int32)).findings
    assert (finding.kind, "52,000 bytes" in finding.message) == ("argument", True)


@cuda.jit
def add_into(a, b):
    i = cuda.grid(1)
    if i < a.size:
        a[i] += b[i]


def test_numba_launches_are_checked_too():
    assert "takes 2 arguments" in emulate(add_into, 1, 1, ones(1)).findings[0].message
    assert "is a str" in emulate(add_into, 1, 1, ones(1), "one").findings[0].message
    assert "at most 1,024" in emulate(add_into, 1, (64, 64), ones(1), ones(1)).findings[0].message


def test_views_of_one_array_share_its_memory():
    x = np.arange(8, dtype=np.float32)
    assert emulate(add_into, 1, 32, x[::2], x[::-2]).findings == ()
    assert x.tolist() == [7, 1, 7, 3, 7, 5, 7, 7]
    assert emulate(add_into, 1, 32, x[1:], x[:-1]).findings[0].kind == "race"


def test_a_slice_ends_where_it_ends():
    x = ones(9)
    assert emulate(SCALE, 1, 9, x[:8], TWO, 9).findings[0].kind == "out-of-bounds"
    assert x[8] == 1


def test_empty_arrays_are_fine():
    assert emulate(add_into, 1, 32, ones(0), ones(0)).findings == ()


def test_resources_come_from_the_compiler():
    source = """extern "C" __global__ void k(float* x, int n) {
        __shared__ float s[8192];
        float v[96];
        for (int i = 0; i < 96; ++i) v[i] = x[i];
        #pragma unroll 1
        for (int j = 0; j < n; ++j) for (int i = 0; i < 96; ++i) v[i] = v[i] * v[95 - i] + j;
        for (int i = 0; i < 96; ++i) s[i] = v[i];
        x[96] = s[n];
    }"""
    free, capped = (
        emulate(cp.RawKernel(source, "k", options=options), 1, 1, ones(97), 1).resources
        for options in ((), ("--maxrregcount=32",))
    )
    assert (free.spill_bytes, free.shared_bytes, free.limited_by, free.blocks_per_sm) == (
        0,
        32768,
        "shared memory",
        4,
    )
    assert free.registers > 96
    assert capped.registers <= 32
    assert capped.spill_bytes > 0


def test_each_resource_limits_the_blocks():
    assert block_limits(EMULATED_CARD, 256, 64, 40_000) == {
        "threads": 8,
        "blocks": 32,
        "registers": 4,
        "shared memory": 4,
    }
