"""Kernels that look wrong and are not, each beside the nearest one that is."""

import numpy as np
import pytest
from numba import cuda, float32

import kernellab
from tests.emulator.truth.case import raw

HEAD = """#include <cooperative_groups.h>
#define SYNC __syncthreads();
__device__ __noinline__ int twice(int v) { return 2 * v; }"""
X = np.arange(1, 65, dtype=np.int32)
# Slots 40 to 63 of `s` are never set.
STAGED = "if (t < n) s[t] = x[t]; SYNC "


def run(body, blocks=1):
    source = f"\n__shared__ __align__(16) int s[64], r[64]; int t = threadIdx.x;\n{body}"
    head = HEAD if "this_grid" in body else HEAD.partition("\n")[2]
    kernel, y = (
        raw("k", "int* x, int* y, int n", source, head, cooperative="this_grid" in body),
        np.zeros(64, np.int32),
    )
    return [f.code for f in kernellab.emulate(kernel, blocks, 64, X.copy(), y, np.int32(40)).findings], y


# The kernel, and what y[0] must come to.
SOUND = {
    "spare threads return": ("if (t >= n) return; s[t] = x[t]; SYNC y[t] = s[n - 1 - t];", 40),
    "a whole warp returns": ("if (t >= 32) return; s[t] = x[t]; SYNC y[t] = s[31 - t];", 32),
    "they store first": ("if (t >= n) { y[t] = 0; return; }\ns[t] = x[t]; SYNC\ny[t] = s[n - 1 - t];", 40),
    "they stage first": ("s[t] = x[t]; if (t >= n) return; SYNC y[t] = s[63 - t];", 64),
    "the guard holds the barrier": ("if (t < n) { s[t] = x[t]; SYNC y[t] = s[n - 1 - t]; }", 40),
    "half return in each round": (
        "s[t] = x[t]; for (int d = 32; d; d /= 2) { if (t >= d) { if (t < 2 * d) y[t] = 1; return; }"
        "SYNC s[t] += s[t + d]; } y[0] = s[0];",
        2080,
    ),
    "they leave a loop one by one": ("for (int i = t; i < n + 50; i += 64) { y[t] += x[i % 64]; SYNC }", 2),
    "those that stay vote": ("if (t >= n) return; y[t] = __syncthreads_count(x[t] % 2);", 20),
    "before a warp barrier": (
        "if (t >= n) { x[t] = 0; return; } s[t] = x[t]; __syncwarp(); y[t] = s[t ^ 1];",
        2,
    ),
    "before the grid's barrier": ("if (t >= n) return; cooperative_groups::this_grid().sync(); y[t] = 3;", 3),
    "an unset sum is dropped": (STAGED + "int v = s[t] + s[t ^ 1]; SYNC if (t < n) y[t] = v;", 3),
    "an unset value is not selected": (STAGED + "int v = ((volatile int*)s)[t]; y[t] = t < n ? v : -1;", 1),
    "it stays in shared memory": (STAGED + "r[t] = 3 * s[t]; SYNC if (t < n) y[t] = r[n - 1 - t];", 120),
    "a scan's spare slots": (
        STAGED + "for (int d = 1; d < 64; d *= 2) { int v = t >= d ? s[t - d] : 0; SYNC s[t] += v; SYNC }"
        "if (t < n) y[t] = s[n - 1];",
        820,
    ),
    "it stays in a local array": (
        STAGED + "int own[8]; for (int j = 0; j < 8; ++j) own[j] = s[8 * j]; y[t] = own[x[t] % 5];",
        9,
    ),
    "it passes through a call": (STAGED + "int v = twice(s[t]); SYNC if (t < n) y[t] = v;", 2),
    "it is shuffled upwards": (
        STAGED + "int v = s[t]; v += __shfl_up_sync(~0u, v, 1); if (t < n) y[t] = v;",
        2,
    ),
    "part of a vector": (
        "if (t < n - 2) s[t] = x[t]; SYNC int4 v = ((int4*)s)[t % 16]; SYNC "
        "if (t < 10) y[t] = v.x + (t < 9 ? v.w : 0);",
        5,
    ),
    "an element is copied onto itself": ("if (t == 0) y[0] = 5; SYNC y[t] = ((volatile int*)y)[0];", 5),
    "and in shared memory": ("s[t] = x[t]; SYNC s[t] = s[0]; SYNC y[t] = s[63 - t];", 1),
    "and read again": ("s[t] = x[t]; SYNC s[t] = max(s[t], x[0]); y[t] = s[63 - t];", 64),
    "a vector is rewritten": (
        "s[t] = x[t]; SYNC ((int4*)s)[t % 16] = ((int4*)x)[t % 16]; y[t] = s[63 - t];",
        64,
    ),
    "an atomic adds nothing": ("y[t] = x[63 - t] + atomicAdd(&x[t], 0);", 65),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_kernel_draws_no_finding(name):
    body, first = SOUND[name]
    codes, y = run(body)
    assert (codes, y[0]) == ([], first)


UNSET = "uninitialized"
FAULTY = {
    "spare threads leave their slots unset": (
        "if (t >= n) return; s[t] = x[t]; SYNC y[t] = s[63 - t];",
        UNSET,
    ),
    "they read before they return": (
        "s[t] = x[t]; if (t >= n) { y[t] = s[63 - t]; return; } SYNC y[t] = s[t];",
        "race",
    ),
    "they go round the barrier": ("if (t < n) SYNC\ny[t] = x[t];", "barrier-not-reached"),
    "they take another": (
        "if (t < n) { x[t] = 1; SYNC y[t] = 2; }\nelse { y[t] = 1; SYNC }",
        "different-barriers",
    ),
    "a block misses the grid's": (
        "if (blockIdx.x) return; cooperative_groups::this_grid().sync(); y[t] = 3;",
        "deadlock",
    ),
    "an unset value is stored": (STAGED + "y[t] = s[t] * x[t];", UNSET),
    "it is selected": (STAGED + "int v = ((volatile int*)s)[t]; y[t] = t <= n ? v : -1;", UNSET),
    "it selects": (STAGED + "y[t] = s[t] > 3 ? x[t] : 7;", UNSET),
    "it is an index": (STAGED + "int v = ((volatile int*)x)[s[t] & 63]; if (t < n) y[t] = v;", UNSET),
    "it is an index into shared memory": (STAGED + "((volatile int*)r)[t + (s[t] & 64)] = 1;", UNSET),
    "it decides a branch": (STAGED + "for (int j = 0; j < s[t]; ++j) y[t] += x[j];", UNSET),
    "it is voted on": (STAGED + "y[t] = __any_sync(~0u, s[t] > 50);", UNSET),
    "a barrier counts it": (STAGED + "y[t] = __syncthreads_count(s[t] > 50);", UNSET),
    "an atomic adds it": (STAGED + "atomicAdd(y, s[t]);", UNSET),
    "an atomic adds to it": (STAGED + "r[t] = s[t] + 1; SYNC atomicAdd(&r[63 - t], 1);", UNSET),
    "it comes through a copy": (STAGED + "r[t] = s[t]; SYNC if (t < n) y[t] = r[63 - t];", UNSET),
    "it comes through a local array": (
        STAGED + "int own[8]; for (int j = 0; j < 8; ++j) own[j] = s[8 * j]; y[t] = own[x[t] % 6];",
        UNSET,
    ),
    "it comes through a call": (STAGED + "y[t] = twice(s[t]);", UNSET),
    "it is shuffled downwards": (
        STAGED + "int v = s[t]; v += __shfl_down_sync(~0u, v, 1); if (t < n) y[t] = v;",
        UNSET,
    ),
    "it comes through a tree": (
        STAGED + "for (int d = 32; d; d /= 2) { if (t < d) s[t] += s[t + d]; SYNC } if (t == 0) y[0] = s[0];",
        UNSET,
    ),
    "one element is changed": ("s[t] = x[t]; SYNC s[t] = max(s[t], x[1]); y[t] = s[63 - t];", "race"),
    "one thread keeps what another replaces": (
        "s[t] = x[t]; SYNC s[t / 2 * 2] = x[t]; SYNC y[t] = s[t];",
        "write-conflict",
    ),
    "zero is written over leftovers": ("s[t] = x[t] / 100; y[t] = s[63 - t];", "race"),
    "a value is written twice, unordered": (
        "s[t] = x[t]; __threadfence_block(); s[t] = x[t % 64]; y[t] = s[63 - t];",
        "race",
    ),
}


@pytest.mark.parametrize("name", FAULTY)
def test_its_faulty_neighbour_is_still_found(name):
    body, code = FAULTY[name]
    assert run(body, blocks=2 if "blockIdx" in body else 1)[0] == [code]


@cuda.jit
def row_sums(x, out, rows):
    tile = cuda.shared.array((8, 8), float32)
    row, col = cuda.threadIdx.y, cuda.threadIdx.x
    if col >= x.shape[1]:
        return
    if row < x.shape[0]:
        tile[row, col] = x[row, col]
    cuda.syncthreads()
    total = float32(0)
    for k in range(x.shape[1]):
        total += tile[row, k]
    cuda.syncthreads()
    if row < rows:
        out[row] = total


def test_numba_threads_may_return_and_may_sum_what_they_drop():
    x, out = np.arange(15, dtype=np.float32).reshape(3, 5), np.zeros(8, np.float32)
    assert not kernellab.emulate(row_sums, 1, (8, 8), x, out, 3).findings
    assert out[:3].tolist() == x.sum(axis=1).tolist()
    (finding,) = kernellab.emulate(row_sums, 1, (8, 8), x, out, 4).findings
    assert (finding.code, finding.array, finding.source) == (UNSET, "tile", "total += tile[row, k]")
    assert (finding.details["thread"], finding.details["first"] // 8) == ("(0, 3)", 3)


@cuda.jit
def sync_the_grid(out, first):
    if cuda.grid(1) % 48 < first:
        return
    cuda.cg.this_grid().sync()
    out[cuda.grid(1)] = 1


def test_each_blocks_first_thread_must_reach_a_barrier_of_the_grid():
    out = np.zeros(64, np.int32)
    assert not kernellab.emulate(sync_the_grid, 2, 32, out, 0).findings
    (finding,) = kernellab.emulate(sync_the_grid, 2, 32, out, 1).findings
    assert finding.kind == "sync"
