"""Bulk and tensor copies, mbarriers and clusters, against what an H100 did."""

import numpy as np
import pytest

import kernellab
from kernellab.core.cards import card_to_emulate
from kernellab.direct.emulate import plan_launch
from kernellab.emulator import run_plan
from kernellab.emulator.sampling import sample_plan
from tests.emulator import harness
from tests.emulator.hopper_faults import CASES, PLANTED, edited
from tests.emulator.truth import tma, tma_edges
from tests.emulator.truth.case import array_of, ptx_kernel


@pytest.mark.parametrize("case", tma.CASES, ids=lambda case: case.name)
def test_a_sound_kernel_gives_the_cards_bits_and_no_finding(case):
    run, args = harness.emulate(case)
    assert not run.findings
    harness.assert_same_arrays(case, args, harness.recording("tma")[0])


@pytest.mark.parametrize("case", tma_edges.CASES, ids=lambda case: case.name)
def test_a_box_is_refused_just_if_the_card_stopped_at_it(case):
    (run, args), (changed, facts) = harness.emulate(case), harness.recording("tma_edges")
    if case.name in facts["stopped"]:
        (finding,) = run.findings
        assert finding.code == ("box-before-array" if "negative" in case.name else "misaligned-box")
        assert finding.array == ("tile" if "Misaligned" in facts["stopped"][case.name] else "map")
        assert "bulk" in finding.source or "EACH_RANK" in finding.source
    else:
        assert not run.findings
        harness.assert_same_arrays(case, args, changed)


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_is_found_with_its_line_array_and_hint(name):
    fault = PLANTED[name]
    finding = next(finding for finding in fault.findings() if finding.code == fault.code)
    assert finding.array == fault.array
    assert fault.words in finding.message
    assert finding.line or finding.kind == "argument"


@pytest.mark.parametrize("name", ["pipeline", "multicast_ring", "remote_arrival"])
def test_the_results_need_no_checks(name):
    case = CASES[name]
    args, card = case.args(), card_to_emulate("H100")
    plan, memory = plan_launch(case.kernel, case.grid, case.block, args, card=card)
    assert not run_plan(plan, memory, card, results_only=True).findings
    harness.assert_same_arrays(case, list(map(array_of, args)), harness.recording("tma")[0])
    assert not sample_plan(plan, {}, card).findings


def test_a_wait_that_counts_time_is_a_deadlock_as_well():
    (finding,) = edited("pipeline", "(empty[T], 3)", "(empty[T], 4)", patient=False)[0].findings
    assert (finding.code, finding.details["cause"]) == ("deadlock", "mbarrier")


def test_copies_are_counted_by_their_bytes_in_global_memory():
    counters = harness.emulate(CASES["multicast_ring"])[0].counters
    rows = sum(max(min(8, 64 - 8 * block - 4 * step), 0) for block in range(8) for step in range(6))
    assert counters.tma_load_bytes == counters.multicast_bytes == 128 * rows
    assert counters.load_bytes_by_array == {"in": 128 * rows}
    assert counters.tma_store_bytes == 8 * 1024
    assert (counters.global_requests, counters.clusters) == (0, 4)
    assert harness.emulate(CASES["remote_arrival"])[0].counters.remote_shared_bytes == 6 * 512


def test_a_warp_that_also_computes_is_no_producer():
    floats = ("sum = 3 * sum", "sum = 0.5f * sum")
    assert edited("pipeline", *floats)[0].counters.producer_warps == 8
    assert edited("pipeline", *floats, "= sum;", "= sum * 0.3f;")[0].counters.producer_warps == 0


def test_without_a_card_there_are_no_clusters():
    case = CASES["remote_arrival"]
    with pytest.raises(kernellab.CompileError):
        kernellab.emulate(case.kernel, case.grid, case.block, *case.args())


@pytest.mark.parametrize(("name", "expected"), [("min", 0x8000), ("max", 0)])
def test_a_bulk_reduction_takes_a_negative_zero_for_the_lesser(name, expected):
    body = f""".shared .align 16 .b8 tile[16];
    st.shared.v4.b32 [tile], {{0x8000, 0x8000, 0x8000, 0x8000}};
    fence.proxy.async;
    cp.reduce.async.bulk.global.shared::cta.bulk_group.{name}.f16 [out], [tile], 16;
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    zeros = np.array([0, 0x8000] * 4, np.uint16)
    kernel = ptx_kernel(["out"], body, target="sm_90")
    assert not harness.run_ptx(kernel, 1, 1, zeros, card=card_to_emulate("H100")).findings
    assert zeros.tolist() == [expected] * 8
