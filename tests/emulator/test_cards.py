"""The emulator follows the card that it is given."""

from dataclasses import replace

import numpy as np
import pytest

from kernellab.core.card import EMULATED_CARD
from kernellab.core.plan import Buffer
from kernellab.emulator import run_plan
from kernellab.tracing import intercept
from kernellab.tracing.trace import trace
from tests.emulator.harness import run_ptx
from tests.emulator.truth.case import ptx_kernel, raw

OTHER = replace(
    EMULATED_CARD,
    name="other",
    sm_count=7,
    max_threads_per_sm=1536,
    max_threads_per_block=512,
    max_shared_bytes_per_block=200_000,
)
CARDS = pytest.mark.parametrize("card", [EMULATED_CARD, OTHER], ids=lambda card: card.name)
NOTHING = ptx_kernel([], "")


def test_a_launch_is_held_to_the_cards_limits():
    assert not run_ptx(NOTHING, 1, 1024).findings
    (finding,) = run_ptx(NOTHING, 1, 1024, card=OTHER).findings
    assert (finding.code, finding.details["limit"]) == ("too-many-threads", 512)

    assert not run_ptx(NOTHING, 1, 1, shared_bytes=200_000, card=OTHER).findings
    for card, asked in ((EMULATED_CARD, 200_000), (OTHER, 200_001)):
        (finding,) = run_ptx(NOTHING, 1, 1, shared_bytes=asked, card=card).findings
        assert (finding.code, finding.details["bytes"]) == ("too-much-shared-memory", asked)
        assert f"({card.name})" in finding.message


@CARDS
def test_a_kernel_reads_the_cards_multiprocessors(card):
    body = """.reg .u32 v; .reg .u64 row; mov.u32 v, %ctaid.x; mad.wide.u32 row, v, 12, out;
    mov.u32 v, %smid; st.global.u32 [row], v;
    mov.u32 v, %nsmid; st.global.u32 [row+4], v;
    mov.u32 v, %nwarpid; st.global.u32 [row+8], v;"""
    out = np.zeros((10, 3), np.uint32)
    assert not run_ptx(ptx_kernel(["out"], body), 10, 1, out, card=card).findings
    sms = card.sm_count
    assert out.tolist() == [[block % sms, sms, card.max_threads_per_sm // 32] for block in range(10)]


@CARDS
def test_a_cooperative_grid_may_fill_the_card(card):
    intercept.install()
    body = """
    if (threadIdx.x == 0) atomicAdd(x, 1);
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0 && blockIdx.x == 0) x[1] = x[0];"""
    kernel = raw("count_blocks", "int* x", body, "#include <cooperative_groups.h>", cooperative=True)
    blocks = card.sm_count * card.max_threads_per_sm // 512
    buffers, x = {"x": Buffer("x", "<i4", (2,), "inout")}, np.zeros(2, np.int32)
    plan = trace(lambda x: kernel((blocks,), (512,), (x,)), buffers, card)
    assert (run_plan(plan, {"x": x}, card).findings, x[1]) == ((), blocks)


def test_blocks_can_wait_for_as_many_others_as_the_card_holds():
    """The first block waits, on a compare-and-swap, for the last."""
    body = """.reg .u32 id, v; .reg .pred p; mad.lo.u32 id, %ctaid.x, 512, tid;
    setp.eq.u32 p, id, 10240; @p atom.global.exch.b32 v, [x], 1;
    setp.ne.u32 p, id, 0; @p ret;
    SPIN: atom.global.cas.b32 v, [x], 1, 2; setp.ne.u32 p, v, 1; @p bra SPIN;"""
    kernel, x = ptx_kernel(["x"], body), np.zeros(1, np.int32)
    (finding,) = run_ptx(kernel, 21, 512, x).findings
    assert (finding.code, finding.details["unstarted_blocks"]) == ("deadlock", 5)
    assert (run_ptx(kernel, 21, 512, x, card=OTHER).findings, x[0]) == ((), 2)
