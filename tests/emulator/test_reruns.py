"""Faults that take a second run to find, or to rule out: an index off its axis, and a wait for a later block."""

from dataclasses import replace

import numpy as np
import pytest
from numba import cuda, float32, int32

import kernellab
from kernellab.core.card import EMULATED_CARD
from kernellab.core.plan import Buffer
from kernellab.tracing.trace import trace
from tests.emulator.harness import run_ptx
from tests.emulator.truth.case import ptx_kernel, raw


@cuda.jit(device=True)
def element(a, row, col):
    return a[row, col]


@cuda.jit
def load(a, out, col):
    out[0] = a[1, col]


@cuda.jit
def store(a, out, col):
    a[1, col] = 7


@cuda.jit
def atomic(a, out, col):
    cuda.atomic.add(a, (1, col), 1)


@cuda.jit
def through_a_row(a, out, col):
    out[0] = a[1][col]


@cuda.jit
def through_a_slice(a, out, col):
    out[0] = a[1, :][int32(col)]


@cuda.jit
def in_a_device_function(a, out, col):
    out[0] = element(a, 1, col)


@cuda.jit
def transposed(a, out, col):
    out[0] = a.T[col, 1]


@cuda.jit
def in_shared_memory(a, out, col):
    tile = cuda.shared.array((4, 4), float32)
    tile[:, :] = 1
    out[0] = tile[1, col]


@cuda.jit
def in_a_slice_of_one_dimension(a, out, col):
    own = cuda.shared.array(16, float32)
    own[:] = 1
    out[0] = own[4:8][col]


KERNELS = [
    load,
    store,
    atomic,
    through_a_row,
    through_a_slice,
    in_a_device_function,
    transposed,
    in_shared_memory,
    in_a_slice_of_one_dimension,
]


def run(kernel, col):
    a = np.arange(16, dtype=np.float32).reshape(4, 4)
    return kernellab.emulate(kernel, 1, 1, a, np.zeros(1, np.float32), col), a


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.py_func.__name__)
def test_an_index_may_not_leave_its_axis(kernel):
    assert [run(kernel, col)[0].findings for col in (0, 3, -1, -4)] == [()] * 4
    for col in (4, -5):
        (finding,) = run(kernel, col)[0].findings
        assert (finding.code, finding.details["index"], finding.details["size"]) == (
            "index-out-of-bounds",
            col,
            4,
        )
        assert "col" in finding.source


def test_an_index_that_leaves_the_array_too_is_reported_once():
    assert [finding.code for finding in run(load, 100)[0].findings] == ["out-of-bounds"]


def test_the_second_run_changes_and_counts_nothing():
    found, a = run(atomic, 2)
    assert (a.sum(), found.counters.global_atomics, found.counters.launches) == (121, 1, 1)


@cuda.jit
def one_index(x):
    x[cuda.grid(1)] = 1


@cuda.jit
def two_indices(x):
    x[0, cuda.grid(1)] = 1


def test_checks_are_kept_out_of_a_gpus_code_and_made_only_where_they_can_fail():
    (flat,), (rows,) = (
        trace(
            lambda x, k=kernel: k[1, 4](x), {"x": Buffer("x", "<i4", shape, "inout")}, EMULATED_CARD
        ).modules
        for kernel, shape in ((one_index, (4,)), (two_indices, (4, 4)))
    )
    assert not flat.index_checks
    assert "checkindex" in rows.index_checks
    assert "checkindex" not in rows.ptx


WAITS = {
    "swap": "while (atomicCAS(flag, 1, 2) != 1) {}",
    "volatile": "while (!*(volatile int*)flag) {}",
    "counting": "while (!atomicAdd(flag, 0)) ++turns;",
}
ON_THE_CARD = EMULATED_CARD.sm_count * EMULATED_CARD.max_threads_per_sm // 1024


def wait_for_last(wait, blocks):
    body = f"""if (threadIdx.x) return;
        int turns = 0;
        atomicAdd(&out[0], 1);
        if (blockIdx.x == 0) {{ printf("waiting\\n"); {WAITS[wait]} out[1] = turns >= 0; }}
        if (blockIdx.x == gridDim.x - 1) atomicExch(flag, 1);"""
    out = np.zeros(2, np.int32)
    return kernellab.emulate(
        raw("k", "int* flag, int* out", body), blocks, 1024, np.zeros(1, np.int32), out
    ), out


@pytest.mark.parametrize("blocks", [2, ON_THE_CARD])
@pytest.mark.parametrize("wait", WAITS)
def test_a_block_may_wait_for_any_that_the_card_holds_with_it(wait, blocks):
    found, out = wait_for_last(wait, blocks)
    assert (found.findings, found.printed, out.tolist()) == ((), "waiting\n", [blocks, 1])
    assert found.counters.blocks == blocks


def test_to_wait_for_one_more_is_a_deadlock():
    (finding,) = wait_for_last("swap", ON_THE_CARD + 1)[0].findings
    assert (finding.code, finding.details["unstarted_blocks"]) == ("deadlock", 1)


@pytest.mark.parametrize(("blocks", "codes"), [(40, []), (41, ["deadlock"])])
def test_a_larger_card_holds_more_than_a_wave(blocks, codes):
    body = f""".reg .pred q; .reg .u32 v; mov.u32 v, %ctaid.x; setp.eq.u32 q, v, {blocks - 1};
        @q st.volatile.global.u32 [p], 1;
        A: ld.volatile.global.u32 v, [p]; setp.eq.u32 q, v, 0; @q bra A;"""
    card = replace(EMULATED_CARD, sm_count=20, max_threads_per_sm=2048)
    found = run_ptx(ptx_kernel(["p"], body), blocks, 1024, np.zeros(1, np.int32), card=card)
    assert [finding.code for finding in found.findings] == codes
