"""Known-wrong kernels for lab 10, and other right ones."""

import numpy as np
import pytest

from kernellab.judge.workload import first_fault, make_workload
from tests.labs.support import COURSE, reasons, verdict

WRONG = "wrong-result"
STORE = "c[row, col] = total"
FOUR_OF_B = "four(tiles.b[r][c]) = four(b[(k0 + r) * n + col0 + c]);"
B_ONE_BY_ONE = "for (int q = 0; q < 4; ++q) tiles.b[r][c + q] = b[(k0 + r) * n + col0 + c + q];"

WRONG_KERNELS = {
    "no guard": ("coalesce", "out-of-bounds", "row < c.shape[0] and col < c.shape[1]", "True"),
    "grid not swapped": ("coalesce", WRONG, "(n, 32), ceil_div(m", "(m, 32), ceil_div(n"),
    "all zeros": ("coalesce", WRONG, STORE, "c[row, col] = 0"),
    "NaN": ("coalesce", WRONG, STORE, f"{STORE} * (1e999 - 1e999)"),
    "changed input": ("coalesce", WRONG, STORE, f"{STORE}; a[0, 0] = 0"),
    "last product dropped": ("coalesce", WRONG, "range(a.shape[1])", "range(min(a.shape[1], 191))"),
    "local index": ("tile", WRONG, "a[row, k0 + tx]", "a[ty, k0 + tx]"),
    "no guard on k": ("tile", "out-of-bounds", "row < m and k0 + tx < k", "row < m"),
    "threads outside c load nothing": ("tile", WRONG, "row < m and k0", "row < m and col < n and k0"),
    "no first barrier": ("tile", "race", "cuda.syncthreads()  # the tiles", "#"),
    "no second barrier": ("tile", "race", "cuda.syncthreads()  # nobody", "#"),
    "sums in float64": ("tile", "not-shown", "total = float32(0)", "total = 0.0"),
    "rows side by side": ("registers", WRONG, "tiles.a[place(ty, DOWN, i)]", "tiles.a[ty * THREAD_M + i]"),
    "no second barrier in C": ("registers", "race", "__syncthreads();  // nobody", "//"),
    "a not aligned": ("vectorize", "misaligned", "k % 4 != 0 || ", ""),
    "b not aligned": ("vectorize", "misaligned", "n % 4 != 0 || ", ""),
    "last step not guarded": ("vectorize", "out-of-bounds", " || k0 + TILE_K > k", ""),
    "only a is vectorized": ("vectorize", "not-shown", FOUR_OF_B, B_ONE_BY_ONE),
}


@pytest.mark.parametrize("name", WRONG_KERNELS)
def test_a_known_wrong_kernel_is_rejected_for_the_right_reason(name):
    source, expected, *edit = WRONG_KERNELS[name]
    found = verdict("10", source, *edit)
    assert expected in reasons(found), found


@pytest.mark.parametrize(
    ("source", "judged_as", "edit"),
    [("tile", "tile", ("TILE = 32", "TILE = 16")), ("vectorize", "registers", ())],
)
def test_any_kernel_with_the_outcome_earns_the_pass(source, judged_as, edit):
    assert verdict("10", source, *edit, judged_as=judged_as).status == "passed"


def test_the_tolerance_admits_float32_and_not_tf32():
    problem = COURSE.lab("10").definition.problem
    workload = make_workload(problem, problem.cases_for("count")[0], seed=0)
    a, b = workload.inputs["a"], workload.inputs["b"]

    def to_tf32(x):
        return ((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)

    assert first_fault(workload, {"a": a, "b": b, "c": a @ b}) is None
    assert first_fault(workload, {"a": a, "b": b, "c": to_tf32(a) @ to_tf32(b)}) is not None
