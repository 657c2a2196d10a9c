"""Lab 05: a mend may change the launch. tests/labs/test_debugging.py has the false mends."""

from tests.fair.small import each, earns, expect, model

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
    "large blocks": (model("05", "unset_shared", "THREADS = 256", "THREADS = 1024"), earns("unset_shared")),
}


@each("05", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("05", name, answer, lacks)
