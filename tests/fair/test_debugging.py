"""Lab 05: a mend may change the launch, and luck is no mend. tests/labs/test_debugging.py has more false ones."""

import pytest

from tests.fair.small import each, earns, expect, model
from tests.labs.support import verdict

STAGED_IN_A_LOOP = (
    "\n    staged[t] = table[t]",
    "\n    for e in range(t, ENTRIES, 64): staged[e] = table[e]",
)
STAGED_IN_A_LOOP += ("ENTRIES), ENTRIES]", "64), 64]")
STRIDED = ("i = cuda.grid(1)", "pass", "if i < steps.size:", "for i in range(cuda.grid(1), steps.size, 512):")
BY_WARPS = (
    "int found = __popc(__ballot_sync(~0u, i < n && x[i] > 0)); if (i % 32 == 0) atomicAdd(count, found);"
)

ANSWERS = {
    "a loop": (model("05", "overrun", *STRIDED, "ceil_div(x.size, 256), 256", "4, 128"), earns("overrun")),
    "small blocks": (model("05", "misalignment", "256", "64"), earns("misalignment")),
    "more rows": (
        model("05", "missing_barrier", "PER_BLOCK = 4", "PER_BLOCK = 16"),
        earns("missing_barrier"),
    ),
    "a vote in each warp": (
        model("05", "lost_update", "if (i < n && x[i] > 0) atomicAdd(&in_block, 1);", BY_WARPS, "256", "64"),
        earns("lost_update"),
    ),
    "staged in a loop": (model("05", "divergent_barrier", *STAGED_IN_A_LOOP), earns("divergent_barrier")),
    "the last element again": (
        model("05", "unset_shared", "-np.inf", "x[x.size - 1]"),
        earns("unset_shared"),
    ),
    "the lowest float": (
        model("05", "unset_shared", "-np.inf", "np.finfo(np.float32).min"),
        earns("unset_shared"),
    ),
    "an atomic of the block, in shared memory": (
        model("05", "lost_update", "atomicAdd(&in_block", "atomicAdd_block(&in_block"),
        earns("lost_update"),
    ),
    "large blocks": (model("05", "unset_shared", "THREADS = 256", "THREADS = 1024"), earns("unset_shared")),
}


@each("05", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("05", name, answer, lacks)


@pytest.mark.parametrize(
    ("name", "old", "new", "told"),
    [
        ("unset_shared", "-np.inf", "x[0]", "all negative"),
        ("unset_shared", "-np.inf", "-1e38", "all negative"),
        ("lost_update", "x[i] > 0", "x[i] >= 0", "`count[0]` is"),
        ("lost_update", "atomicAdd(count", "atomicAdd_block(count", "only within its block"),
        (
            "lost_update",
            "atomicAdd(count, in_block);",
            "{ __threadfence(); *count += in_block; }",
            "use atomicAdd",
        ),
    ],
)
def test_a_mend_that_is_right_only_by_luck_fails(name, old, new, told):
    found = verdict("05", name, old, new)
    assert found.status in ("unsafe", "wrong-result")
    assert told in " ".join([found.message, *(finding.message for finding in found.findings)])
