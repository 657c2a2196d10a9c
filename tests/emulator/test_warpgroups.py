"""Faults planted in the wgmma kernels that a card ran, changes that are no faults, and wgmma's counts."""

from dataclasses import replace

import cupy as cp
import pytest

from kernellab.core.errors import Unsupported
from tests.emulator import harness
from tests.emulator.truth.case import Ptx
from tests.emulator.truth.warpgroups import CASES
from tests.labs.support import replacing

BY_NAME = {case.name: case for case in CASES}
LAST_WAIT = "    WAIT(0);\n    PIN(sums);\n    store"
GIVE_UP = 'asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");'
TAKE = 'asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");'
LOAD_A = "for (int i = 0; i < 4; ++i) weights[i] = ((const unsigned*)a)[128 * i + threadIdx.x] + step;"
MULTIPLY = "FENCE; product(sums, weights, &right[step]); COMMIT;"


def with_a_in_registers(body):
    """`chained`, with this as its loop."""
    loop = "    for (int step = 0; step < steps; ++step) {\n        FENCE;"
    own = f'PIN(sums); _Pragma("unroll 1") for (int step = 0; step < steps; ++step) {{ {body} }} WAIT(0); PIN(sums);'
    return "chained", loop, own + loop.replace("< steps", "< 0")


FAULTS = {
    "A loaded while a group runs": ("operand-in-flight", *with_a_in_registers(LOAD_A + MULTIPLY + "WAIT(1);")),
    "A loaded before the wait": ("operand-in-flight", *with_a_in_registers(LOAD_A + "WAIT(0);" + MULTIPLY)),
    "A loaded with no wait": ("operand-in-flight", *with_a_in_registers(LOAD_A + MULTIPLY)),
    "registers that nobody gives up": ("too-many-registers", "roles", GIVE_UP, ""),
    "registers that are given up too late": (
        "too-many-registers", "roles", GIVE_UP, "", "        }\n    } else {", "}" + GIVE_UP + "} else {",
    ),
    "no last wait": ("sums-in-flight", "ring", LAST_WAIT, "store"),
    "a last wait that leaves a group": ("sums-in-flight", "ring", LAST_WAIT, "WAIT(1); store"),
    "the newer group's sums": ("sums-in-flight", "chained", "WAIT(0);\n        PIN(sums);", "PIN(sums);"),
    "no commit": ("sums-in-flight", "chained", "0);\n        COMMIT;", "0);"),
    "no fence at all": ("missing-wgmma-fence", "ring", "        FENCE;\n", ""),
    "one fence for all steps": ("missing-wgmma-fence", "chained", "        FENCE;\n", "if (!step) FENCE;"),
    "no proxy fence": ("missing-proxy-fence", "ring", "        PUBLISH;\n", ""),
    "no barrier before the product": ("race", "chained", "PUBLISH;\n    __syncthreads();", "PUBLISH;"),
    "a tile refilled too soon": ("source-overwritten", "ring", "WAIT(1);", "WAIT(2);"),
    "released before the wait": (
        "source-overwritten", "roles", "WAIT(0);\n            if (step + 1 < steps) ARRIVE(2, 384);",
        "if (step + 1 < steps) ARRIVE(2, 384); WAIT(0);",
    ),
    "a tile that was never filled": ("uninitialized", "chained", "    fill(left, a);\n", ""),
    "a stride past the tile": ("out-of-bounds", "chained", "16ull << 32", "600ull << 32"),
    "three warps": (
        "warpgroup-missing", "chained", "    float scores[8]",
        "if (threadIdx.x >= 96) return; float scores[8]",
    ),
    "a descriptor for each warp": (
        "descriptors-differ", "ring", "&right[step % 2]);",
        "&right[step ? threadIdx.x / 32 % 2 : 0]);",
    ),
    "more registers than there are": ("too-many-registers", "roles", "u32 232", "u32 240"),
    "no barrier after stmatrix": ("race", "roles", "SYNC(3 + role, 128);", ""),
}  # fmt: skip
SOUND = {
    "registers that are given up after the first tile": (
        "roles", GIVE_UP, "", "ARRIVE(1, 384);", "ARRIVE(1, 384); if (!step) " + GIVE_UP,
    ),
    "registers that are given back at the end": (
        "roles", "        if (is_leader)", TAKE.replace("inc", "dec").replace("232", "168") + "if (is_leader)",
        "        }\n    } else {", "}" + GIVE_UP.replace("dec", "inc").replace("40", "168") + "} else {",
    ),
    "one fence, where only wgmma touches the sums": ("ring", "        FENCE;\n", "if (!step) FENCE;"),
    "no hint to the compiler": ("ring", "    PIN(sums);\n    store", "store"),
    "a wait that depends on the step": (
        "ring", LAST_WAIT, "store", "WAIT(1);", "if (step + 1 < steps) WAIT(1); else WAIT(0);",
    ),
    "an empty group": ("ring", LAST_WAIT, "COMMIT; WAIT(1); store"),
    "warps that come one by one": (
        "chained", "        FENCE;\n", "for (int i = 0; i < threadIdx.x / 32; ++i) __nanosleep(9); FENCE;",
    ),
}  # fmt: skip


def edited(name, *pairs):
    case = BY_NAME[name]
    kernel = cp.RawKernel(replacing(*pairs)(case.kernel.code), name, options=case.kernel.options)
    return harness.emulate(replace(case, kernel=kernel))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found_at_a_line(fault):
    code, *edit = FAULTS[fault]
    first = edited(*edit)[0].findings[0]
    assert first.code == code, first.message
    assert first.line and first.source


def test_sums_in_no_group_get_their_own_hint():
    edit = ("        COMMIT;\n        WAIT(1);", "", LAST_WAIT, "WAIT(0); store", "++step) {", "step += 9) {")
    first = edited("ring", *edit)[0].findings[0]
    assert (first.code, first.details["cause"]) == ("sums-in-flight", "uncommitted")
    assert "commit_group" in first.message


@pytest.mark.parametrize("change", SOUND)
def test_another_sound_way_has_the_cards_results_and_no_finding(change):
    run, args = edited(*SOUND[change])
    assert not run.findings
    harness.assert_same_arrays(BY_NAME[SOUND[change][0]], args, harness.recording("warpgroups")[0])


@pytest.mark.parametrize(
    "body",
    [
        LOAD_A + MULTIPLY + "WAIT(0);",
        "WAIT(0);" + LOAD_A + MULTIPLY,
        MULTIPLY + LOAD_A + "WAIT(0);",
        LOAD_A.replace(" + step", "").replace("const", "const volatile") + MULTIPLY + "WAIT(1);",
        "unsigned others[4];" + "".join(
            (LOAD_A + MULTIPLY + "WAIT(1);").replace("weights", name).replace("+ step", more)
            for name, more in (("weights", "+ step"), ("others", "- step"))
        ),
    ],
    ids=["a wait after", "a wait before", "where the assembler waits", "the same values again", "two sets in turn"],
)  # fmt: skip
def test_a_may_be_set_again_where_no_running_product_would_notice(body):
    assert not edited(*with_a_in_registers(body))[0].findings


def test_products_are_counted_by_where_they_read_and_when_they_start():
    counters = edited(
        "chained", "scores[i] -=", "scores[i] = __expf(scores[i]) -", "*= 2", "= __expf(sums[i])"
    )[0].counters
    five = 5 * 2 * 64 * 16 * 16
    assert counters.wgmma_flops == counters.flops_tensor == counters.busiest_sm_flops == 2 * five
    assert counters.wgmma_register_flops == counters.queued_wgmma_flops == five
    assert 2 * counters.special_ops_during_wgmma == counters.special_function_ops == 2 * 5 * 8 * 128
    assert (counters.wgmma_blocks, counters.mma_sync_flops) == (1, 0)


@pytest.mark.parametrize(
    ("old", "new"), [("mma_async.", "mma_async.sp."), ("n8k16", "n12k16"), ("f32.f16.f16", "f32.f16.bf16")]
)
def test_other_forms_are_unsupported(old, new):
    case = BY_NAME["n8"]
    with pytest.raises(Unsupported):
        harness.emulate(replace(case, kernel=Ptx(replacing(old, new)(case.kernel.text))))
