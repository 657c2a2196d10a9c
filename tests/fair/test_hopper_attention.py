"""Lab 19: other ways to each pass's idea pass, and what only pretends, or is unsound, does not."""

import numpy as np
import pytest

from kernellab import Lab
from kernellab.authoring.solutions import model_answer
from tests.labs.support import COURSE, judged, reasons, replacing

LAB = COURSE.lab("19")
WAIT_FOR_MIX = "        wait_for_products<0>(sums);\n        v_ring.release(turn - 1);\n"
BITS = "top = __vimax3_s32(top, __float_as_int(scores[r][c]), __float_as_int(scores[r][c + 1]));"
TAKE, GIVE_UP = "take_registers<GROUPS == 2 ? 240 : 160>();", "give_up_registers<GROUPS == 2 ? 24 : 32>();"
THREE_CONSUMERS = (
    "384, q, k, v, out, stages=4 if q.shape[3] == 64 else 2",
    "512 if q.shape[3] == 64 else 384, q, k, v, out, *((3, 4) if q.shape[3] == 64 else (2, 2))",
)
# The outcome, the pass, and the changes to its cell.
VARIANTS = {
    "another thread fetches": ("passed", "tma", "threadIdx.x > 0 ||", "threadIdx.x != 77 ||"),
    "two stages": ("passed", "tma", "256, q, k, v, out)", "256, q, k, v, out, stages=2)"),
    "no barrier before a refill": ("race", "tma", "__syncthreads();  //", "//"),
    "the dimensions backwards": (
        "passed", "wgmma", "int p = 0; p < DIM; p += 16", "int p = DIM - 16; p >= 0; p -= 16",
        "p > 0)", "p < DIM - 16)",
    ),
    "a group for each product": (
        "passed", "wgmma", "wgmma(sums, weights[p / 16], v.from(p, 0));",
        "{ wgmma(sums, weights[p / 16], v.from(p, 0)); commit_products(); }",
    ),
    "a wrong sign": ("wrong-result", "wgmma", "%36, 1, 1, 1, 1;", "%36, 1, -1, 1, 1;"),
    "a long ring of keys first": (
        "passed", "producer", "        v_ring.wait_until_empty(turn);\n", "",
        "k_ring.wait_until_empty(turn);", "k_ring.wait_until_empty(turn); v_ring.wait_until_empty(turn);",
    ),
    "one consumer warpgroup": (
        "passed", "producer", "queries // 128", "queries // 64", "288, q, k, v, out", "160, q, k, v, out, groups=1",
    ),
    "keys that are never released": ("sync", "producer", "k_ring.release(turn);", ""),
    "keys released with the values": (
        "passed", "overlap", "        k_ring.release(turn);\n", "",
        WAIT_FOR_MIX, WAIT_FOR_MIX + "k_ring.release(turn);",
    ),
    "values awaited at the start": (
        "passed", "overlap", "        v_ring.wait_until_full(turn);\n", "",
        "k_ring.wait_until_full(turn);", "k_ring.wait_until_full(turn); v_ring.wait_until_full(turn);",
    ),
    "a wait for both products": ("not-shown", "overlap", "products<1>(scores);", "products<0>(scores);"),
    "sums rescaled in flight": ("race", "overlap", WAIT_FOR_MIX, "softmax.rescale(sums);" + WAIT_FOR_MIX),
    "values released in flight": (
        "race", "overlap", WAIT_FOR_MIX, "v_ring.release(turn - 1); wait_for_products<0>(sums);",
    ),
    "every SM, with or without a tile": (
        "passed", "persistent", "min(lab.device.sm_count, batch * heads * queries // 128)", "lab.device.sm_count",
    ),
    "blocks from the other end": ("passed", "persistent", "blockIdx.x + trip", "gridDim.x - 1 - blockIdx.x + trip"),
    "a block for each tile, after all": ("not-shown", "persistent", "min(lab.device.sm_count,", "max(1,"),
    "one block for everything": ("not-shown", "persistent", "min(lab.device.sm_count,", "min(1,"),
    "a maximum of floats": (
        "passed", "lazy", "int top = 0;", "float top = -1e30f;", BITS,
        "top = fmaxf(top, fmaxf(scores[r][c], scores[r][c + 1]));", "__int_as_float(top)", "top",
    ),
    "less slack": ("passed", "lazy", "SLACK = 8", "SLACK = 4"),
    "always the slow path": ("not-shown", "lazy", "grew = outgrown(scores);", "grew = true;"),
    "weights beyond a half": ("wrong-result", "lazy", "SLACK = 8", "SLACK = 20"),
    "the second row's answer alone": ("wrong-result", "lazy", "too_large |=", "too_large ="),
    "only the first row": ("wrong-result", "lazy", "r < 2", "r < 1"),
    "the first row's scores twice": ("wrong-result", "lazy", "scores[r]", "scores[0]"),
    "the first row's maximum twice": ("wrong-result", "lazy", "- largest[r]", "- largest[0]"),
    "the second row's maximum twice": ("wrong-result", "lazy", "- largest[r]", "- largest[1]"),
    "half of the columns": ("wrong-result", "lazy", "c < KEYS / 4;", "c < KEYS / 8;"),
    "all but the last two columns": ("wrong-result", "lazy", "c < KEYS / 4;", "c < KEYS / 4 - 2;"),
    "a vote without the last lane": (
        "wrong-result", "lazy", "__any_sync(ALL_LANES, too_large)", "__ballot_sync(ALL_LANES, too_large) << 1",
    ),
    "nearly all the slack that a half has": ("passed", "lazy", "SLACK = 8", "SLACK = 15"),
    "other shares of the registers": ("passed", "registers", "240 : 160", "232 : 152", "24 : 32", "40 : 56"),
    "no setmaxnreg": ("not-shown", "registers", TAKE, "", GIVE_UP, ""),
    "registers that nobody takes": ("not-shown", "registers", TAKE, ""),
    "registers that nobody gave up": ("sync", "registers", GIVE_UP, ""),
    "the counts of the launch": ("not-shown", "registers", "240 : 160", "168 : 128", "24 : 32", "168 : 128"),
    "setmaxnreg that the assembler drops": ("not-shown", "registers", "__launch_bounds__(128 * (GROUPS + 1), 1)", ""),
    "three stages": ("passed", "registers", "(3, 4) if", "(3, 3) if"),
    "two warpgroups, after all": ("not-shown", "registers", "(3, 4) if", "(2, 4) if"),
    "more registers than there are": ("sync", "registers", "240 : 160", "240 : 168"),
    "tiles in order": ("passed", "causal", "(place % 2 ? place / 2 : per_head - 1 - place / 2)", "place"),
    "three consumers": ("passed", "causal", *THREE_CONSUMERS),
    "three consumers, and a last tile that goes on to its diagonal": (
        "passed", "causal", *THREE_CONSUMERS, "min(query0 + QUERIES + KEYS - 1, keys)", "(query0 + QUERIES + KEYS - 1)",
    ),
    "only the last step left out": (
        "not-shown", "causal", "query0 + QUERIES + KEYS - 1,", "max(query0 + QUERIES, keys - KEYS),",
    ),
    "a mask in every step": ("passed", "causal", "if (key0 + KEYS - 1 > query)", "if (true)"),
    "hidden steps that are taken": ("not-shown", "causal", "min(query0 + QUERIES + KEYS - 1, keys)", "keys"),
    "a lazy test of the first row alone": (
        "wrong-result", "causal", "LazySoftmax::update_maxima(scores);",
        "Scores first; for (int c = 0; c < KEYS / 2; ++c) first[c % 2][c / 2] = scores[0][c / 2];"
        "grew = outgrown(first); if (grew) Softmax::update_maxima(scores);",
    ),
    "a query that cannot see itself": ("wrong-result", "causal", "col_of(c) > query", "col_of(c) >= query"),
}  # fmt: skip


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_changed_model_solution_earns_what_it_shows(variant):
    outcome, name, *pairs = VARIANTS[variant]
    found = judged(LAB, name, model_answer(LAB, name, replacing(*pairs)))
    assert outcome in reasons(found), (found.message, found.findings, found.checks)


def test_late_spikes_come_alone_and_reach_every_lane_and_register():
    (case,) = (case for case in LAB.definition.problem.cases if case.name == "late spikes")
    inputs = case.make_inputs(np.random.default_rng(0), **case.values)
    q, k = (inputs[name][0].astype(np.float32) for name in "qk")
    head, query, key = np.nonzero(q @ k.swapaxes(1, 2) / 8 > 5)
    assert key.min() >= 128
    assert len(set(zip(head, query // 16, key // 128, strict=True))) == len(key)
    assert len(set(zip(query % 16, key % 8 // 2, strict=True))) == 2 * 32
    assert len(set(zip(query % 16 // 8, key % 128 // 8, key % 2, strict=True))) == 2 * 32
    assert len(set(key % 128)) == 128


def test_the_assembler_remarks_on_weights_that_are_packed_in_flight(capsys):
    early = replacing(
        "rescale(sums);\n        pack(weights, scores);", "rescale(sums);",
        WAIT_FOR_MIX, "pack(weights, scores);" + WAIT_FOR_MIX,
    )  # fmt: skip
    lab = Lab("19", card=None)
    for edit in (str, early):
        lab.answer("overlap")(model_answer(LAB, "overlap", edit))
        lab.show_machine_code("overlap")
        assert ("instructions are serialized" in " ".join(capsys.readouterr().out.split())) == (edit is early)
