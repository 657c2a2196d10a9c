"""Lab 17: each pass is earned by any design that has its idea, and by no other."""

import pytest

from kernellab.judge.session import Session
from tests.fair.ladders import earned_by_model
from tests.fair.small import model
from tests.labs.support import COURSE

TALL = ('SOURCE, "{}")', 'SOURCE, "{}", rows=128)')
TALL_PRODUCT, TALL_LAYER = ([text.format(name) for text in TALL] for name in ("multiply", "layer"))
TALL_LIST = ("+ 1], 64)", "+ 1], 128)")
TALL_PADDING = ("64) * 64", "128) * 128", "capacity // 64", "capacity // 128")
BY_STRIDE = (
    "while (take_ticket(ticket, taken, count)) {",
    "for (int ticket = blockIdx.x; ticket < count; ticket += gridDim.x) {",
)
GATHER = "earlier_pass(__file__, '_steps.py')['gather']"
EARLY_EXIT = ("    Sums sums = {};", "    if (first >= end) return;\n    Sums sums = {};")
ZEROED_H = ("n), np.float16)", "n), np.float16, zeroed=True)")
# Rows of x are copied, although the product then finds them by index.
COPY = (
    "    arguments = (x,",
    "    copy = lab.scratch((2 * len(x), k), np.float16)\n"
    "    given['gather'](x, lab.table(np.arange(len(copy), dtype=np.int32) % len(x)), copy)\n"
    "    arguments = (copy,",
)
BY_EXPERT = ("starts[expert + 1], 64)", "starts[expert + 1], 1 << 20)")
WHOLE_EXPERTS = (
    "col0 = tile.col0;",
    "col0 = tile.col0; for (; tile.first < tile.end; tile.first += TILE_M) {",
    "expert, col0);",
    "expert, col0); }",
)
ZEROING_KERNEL = ("y.fill(0)", f"{GATHER}(x, lab.table(np.full(len(y), -1, np.int32)), y)")
THROUGH_SCRATCH = (
    *("y.fill(0)", "out, y = y, lab.scratch(y.shape, np.float16, zeroed=True)"),
    "arguments, shared_mem=SHARED_BYTES)",
    f"arguments, shared_mem=SHARED_BYTES); {GATHER}(y, lab.table(np.arange(len(y), dtype=np.int32)), out)",
)


def blocks(count):
    return "((blocks,)", f"(({count},)"


SHARED_OUT = "indices grouped queue"
EDITS = {
    "the taller naive design": ("", "tune"),
    "indices on tall tiles": ("indices", "indices", *TALL_PRODUCT, *TALL_PADDING),
    "indices into a copy": ("", "indices", *COPY),
    "a padded grid whose empty blocks leave": (SHARED_OUT, "indices", *EARLY_EXIT, *ZEROED_H),
    "grouped on tall tiles": ("indices grouped", "grouped", *TALL_PRODUCT),
    "a queue of whole experts": ("indices grouped", "queue", *BY_EXPERT, *WHOLE_EXPERTS),
    "a queue for two blocks": ("indices grouped", "queue", *blocks(2)),
    "one block on each SM": (SHARED_OUT, "queue", *blocks("lab.device.sm_count")),
    "tall tiles, dealt out in turn": (SHARED_OUT, "queue", *BY_STRIDE, *TALL_PRODUCT, *TALL_LIST),
    "fused, with a block for each tile": (f"{SHARED_OUT} fuse", "fuse", *BY_STRIDE, *blocks("int(queue[1])")),
    "fused on tall tiles": (f"{SHARED_OUT} fuse", "fuse", *TALL_LAYER, *TALL_LIST),
    "fused, with a kernel that zeroes y": (
        f"{SHARED_OUT} fuse", "fuse", *ZEROING_KERNEL, "gather'](x,", "gather'](y,",
    ),
    "fused into a scratch array": (SHARED_OUT, "fuse", *THROUGH_SCRATCH),
    "bytes, with a block for each tile": ("int8", "int8", *BY_STRIDE, *blocks("int(queue[1])")),
    "bytes, on tall tiles": ("int8", "int8", "weight_bytes=1", "128, weight_bytes=1", *TALL_LIST),
    "bytes, into a scratch array": ("", "int8", *THROUGH_SCRATCH),
}  # fmt: skip


@pytest.mark.parametrize("name", EDITS)
def test_a_design_earns_the_passes_whose_ideas_it_has(name):
    expected, *edit = EDITS[name]
    assert earned_by_model("17", *edit) == expected


ACTIVATIONS = {
    "z * expf(z) / (1 + expf(z))": False,
    "z * (exp(double(z)) / (1 + exp(double(z))))": False,
    "z / 2 * (1 + (expf(z) - 1) / (expf(z) + 1))": False,
    "z / 2 * (1 + (1 - expf(-z)) / (1 + expf(-z)))": False,
    "fminf(z, 30) / (1 + expf(-z))": False,
    "z * (1 - 1 / (1 + expf(z)))": True,
    "z / 2 * (1 + tanhf(z / 2))": True,
    "z < 0 ? z * expf(z) / (1 + expf(z)) : z / (1 + expf(-z))": True,
    "z * float(hrcp(half(1) + hexp(half(-z))))": True,
}


@pytest.mark.parametrize("name", ["fuse", "int8"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_activation_must_hold_for_large_products(name, activation):
    own = f"auto silu = [](float z) -> float {{ return {activation}; }}; float gate ="
    definition = COURSE.lab("17").definition
    problem = definition.problem_of(definition.find_pass(name))
    host = model("17", name, "float gate =", own).load()
    trials, _ = Session(problem).check(host, problem.cases_for("check"))
    faults = [(trial.case.name, trial.objection.status) for trial in trials if trial.objection]
    assert faults == ([] if ACTIVATIONS[activation] else [("products in the thousands", "wrong-result")])
