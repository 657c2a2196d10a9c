"""Runs for results alone, and samples of plans that are too large to run."""

from fractions import Fraction

import cupy as cp
import numpy as np
import pytest

from kernellab.core.card import EMULATED_CARD
from kernellab.core.plan import Buffer
from kernellab.emulator import run_plan, sample_plan
from kernellab.emulator.instructions.rounding import double_fma, odd_sum, single_fma
from kernellab.tracing import intercept
from kernellab.tracing.trace import trace

intercept.install()
HEAD = 'extern "C" __global__ void k(const int* x, int* y, long long n) { '
FIRST = "long long first = (long long)blockIdx.x * blockDim.x + threadIdx.x, step = gridDim.x * blockDim.x; "
LOOP = "for (long long i = first; i < n; i += step) "


def plan_of(body, n, blocks, threads=64):
    kernel = cp.RawKernel(HEAD + FIRST + body + "}", "k")
    buffers = {"x": Buffer("x", "<i4", (n,), "input"), "y": Buffer("y", "<i4", (n,), "output")}
    return trace(lambda x, y: kernel((blocks,), (threads,), (x, y, np.int64(n))), buffers, EMULATED_CARD)


def sampled(body, n=2**33, blocks=7):
    return sample_plan(plan_of(body, n, blocks), {}, EMULATED_CARD)


def test_a_run_for_results_gives_those_of_a_full_run_for_less():
    body = (
        """__shared__ int s[64]; int t = threadIdx.x, v = 0;"""
        + LOOP
        + """v += x[i];
        s[t] = v;
        for (int d = 32; d; d /= 2) { __syncthreads(); if (t < d) s[t] += s[t + d]; }
        __syncthreads(); __threadfence();
        y[first] = s[0] + __shfl_down_sync(~0u, v, 1);"""
    )
    plan, x = plan_of(body, 70_001, 600), np.arange(70_001, dtype=np.int32)
    checked, fast = np.zeros_like(x), np.zeros_like(x)
    full = run_plan(plan, {"x": x, "y": checked})
    run = run_plan(plan, {"x": x, "y": fast}, results_only=True)
    assert full.findings == run.findings == ()
    assert checked.any()
    assert np.array_equal(checked, fast)
    assert run.budget_used < full.budget_used


def test_a_run_for_results_still_keeps_to_its_arrays():
    arrays = {"x": np.zeros(100, np.int32), "y": np.zeros(100, np.int32)}
    run = run_plan(plan_of("y[first] = 1;", 100, 2), arrays, results_only=True)
    assert [finding.code for finding in run.findings] == ["out-of-bounds"]


@pytest.mark.parametrize(
    "body",
    [
        LOOP + "y[i] = x[i];",
        "for (long long i = n - 1 - first; i >= 0; i -= step) y[n - 1 - i] = x[n - 1 - i];",
        "int* end = y + n; for (int* p = y + first; p < end; p += step) *p = x[p - y];",
        "for (long long r = blockIdx.x; r < n / 4096; r += gridDim.x)"
        " for (int c = threadIdx.x; c < 4096; c += blockDim.x) y[r * 4096 + c] = x[r * 4096 + c];",
    ],
)
def test_a_sample_follows_a_loop_to_its_end(body):
    sample = sampled(body)
    assert not sample.findings
    assert 0 <= 4 * 2**33 - sample.reach["y", True] < 2**17


@pytest.mark.parametrize(
    "body",
    [
        LOOP + "y[(int)i] = 1;",
        "for (long long i = first; i <= n + step; i += step) y[i] = 1;",
    ],
)
def test_a_sample_finds_what_goes_wrong_late_in_a_loop(body):
    assert [finding.kind for finding in sampled(body, n=2**32 - 5000).findings] == ["out-of-bounds"]


@pytest.mark.parametrize(
    "body",
    [
        "y[x[first] - 1] = 1;",  # right if x holds numbers from 1 on
        "long long i = first; while (x[i] == 0) --i; y[i] = 1;",  # right if x[0] is not 0
        "long long j = 1; " + LOOP + "{ y[j] = 1; j = (j * 5 + i) % n; }",
    ],
)
def test_a_sample_says_nothing_of_an_address_that_it_cannot_know(body):
    sample = sampled(body)
    assert not sample.findings
    assert ("y", True) not in sample.reach


@pytest.mark.parametrize(
    "value",
    [
        "v",
        "__shfl_xor_sync(~0u, v, 1)",
        "(s[threadIdx.x] = v, __syncthreads(), s[threadIdx.x ^ 1])",
        "(s[threadIdx.x] = v, __syncthreads(), atomicExch(&s[threadIdx.x ^ 1], 0.f))",
    ],
)
def test_a_sample_still_does_the_arithmetic_that_decides_a_branch(value):
    body = f"__shared__ float s[64]; float v = x[first] * 0.5f + 3; if ({value} > 2) y[n + first] = 1;"
    assert [finding.code for finding in sampled(body).findings] == ["out-of-bounds"]


@pytest.mark.parametrize("exact", [0, 1, 4096])
def test_a_single_multiply_add_is_rounded_once_however_many_products_are_exact(exact):
    a, b, c = np.random.default_rng(0).standard_normal((3, 4096), np.float32)
    a[:exact], b[:exact] = a[:exact].astype(np.float16), b[:exact].astype(np.float16)
    expected = odd_sum(a.astype(np.float64) * b, c.astype(np.float64)).astype(np.float32)
    assert np.array_equal(single_fma(a, b, c), expected)


def test_a_double_multiply_add_is_rounded_once():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 500)) * 2.0 ** rng.integers(-440, 440, (2, 500))
    c = -a * b * (1 + rng.integers(1, 9, 500) * 2.0 ** -rng.integers(0, 53, 500))
    exact = [float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in zip(a, b, c, strict=True)]
    assert double_fma(a, b, c).tolist() == exact


def test_a_loop_that_only_one_warp_went_round_is_still_looked_at_for_races():
    body = f"__shared__ int s[2]; {LOOP} {{ if (first % 32 == 0) s[first / 32 % 2] = x[i]; __syncthreads(); "
    body += "y[i] = s[0]; __syncwarp(); }"
    checked, found = set(), []
    for threads, results_only in ((32, False), (64, True)):
        arrays = {"x": np.arange(256, dtype=np.int32), "y": np.zeros(256, np.int32)}
        run = run_plan(plan_of(body, 256, 1, threads), arrays, results_only=results_only, checked=checked)
        found.append({finding.kind for finding in run.findings})
    assert found == [set(), {"race"}]
