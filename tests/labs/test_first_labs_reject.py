"""Known-wrong kernels for labs 01 to 04, and other right ones."""

import numpy as np
import pytest

from kernellab.judge.workload import first_fault, make_workload
from tests.labs.support import COURSE, reasons, verdict

SAXPY = "y[i] = a * x[i] + y[i]"
BIAS = "out[row, col] = x[row, col] + bias[col]"
MOVE = "dst[col0 + r, row0 + c] = value"
FINISH = "cuda.atomic.add(total, 0, partial[0])"
NAN = "(1e999 - 1e999)"
WRONG = "wrong-result"

WRONG_KERNELS = {
    "01 no guard": ("01", "guard", "out-of-bounds", "if i < x.size:", "if True:"),
    "01 local index": ("01", "guard", "race", "cuda.blockIdx.x * cuda.blockDim.x + ", ""),
    "01 blocks rounded down": ("01", "guard", "argument", "(x.size + THREADS - 1)", "x.size"),
    "01 all zeros": ("01", "guard", WRONG, SAXPY, "y[i] = 0"),
    "01 NaN": ("01", "guard", WRONG, SAXPY, f"y[i] = {NAN}"),
    "01 changed input": ("01", "guard", WRONG, SAXPY, f"{SAXPY}; x[i] = 0"),
    "01 no loop": ("01", "stride", WRONG, "cuda.gridsize(1)", "2**40"),
    "01 Python float": ("01", "raw", "argument", "np.float32(a)", "a"),
    "01 no tail": ("01", "vectorize", WRONG, "i < n; ++i", "i < 0; ++i"),
    "01 no tail of two": ("01", "vectorize", WRONG, "i < n; ++i", "i < n && n % 2; ++i"),
    "02 no guard": ("02", "coalesce", "out-of-bounds", "row < x.shape[0] and col < x.shape[1]", "True"),
    "02 local index": ("02", "coalesce", WRONG, "cuda.grid(2)", "cuda.threadIdx.x, cuda.threadIdx.y"),
    "02 grid not swapped": (
        "02",
        "coalesce",
        WRONG,
        "(cols, 32), ceil_div(rows",
        "(rows, 32), ceil_div(cols",
    ),
    "02 all zeros": ("02", "coalesce", WRONG, BIAS, "out[row, col] = 0"),
    "02 NaN": ("02", "coalesce", WRONG, BIAS, f"out[row, col] = {NAN}"),
    "02 changed input": ("02", "coalesce", WRONG, BIAS, f"{BIAS}; x[row, col] = 0"),
    "02 even is not aligned": ("02", "vectorize", "misaligned", "cols % 4 == 0", "cols % 2 == 0"),
    "03 no guard": ("03", "tile", "out-of-bounds", "if row0 + r < rows and col0 + c < cols:", "if True:"),
    "03 no barrier": ("03", "tile", "race", "cuda.syncthreads()", "pass"),
    "03 local index": ("03", "tile", WRONG, "src[row0 + r, col0 + c]", "src[r, c]"),
    "03 all zeros": ("03", "tile", WRONG, MOVE, "dst[col0 + r, row0 + c] = 0"),
    "03 NaN": ("03", "tile", WRONG, MOVE, f"{MOVE} * {NAN}"),
    "03 changed input": ("03", "naive", WRONG, "= src[row, col]", "= src[row, col]; src[row, col] = 0"),
    "03 even padding": ("03", "pad", "not-shown", "TILE + 1", "TILE + 2"),
    "03 rows not aligned": ("03", "vectorize", "misaligned", "rows % 4 != 0 || ", ""),
    "03 columns not aligned": ("03", "vectorize", "misaligned", "cols % 4 != 0 || ", ""),
    "04 no guard": ("04", "tree", "out-of-bounds", "x[i] if i < x.size else float32(0)", "x[i]"),
    "04 no barrier": ("04", "sequential", "race", "cuda.syncthreads()  # the next", "pass  #"),
    "04 local index": ("04", "sequential", WRONG, "i = cuda.grid(1)", "i = t"),
    "04 all zeros": ("04", "sequential", WRONG, FINISH, "cuda.atomic.add(total, 0, 0)"),
    "04 NaN": ("04", "sequential", WRONG, FINISH, f"cuda.atomic.add(total, 0, {NAN})"),
    "04 changed input": ("04", "sequential", WRONG, FINISH, f"{FINISH}; x[i] = 0"),
    "04 not cleared": ("04", "sequential", "uninitialized", "total.fill(0)", "pass"),
    "04 lost update": ("04", "sequential", "race", FINISH, "total[0] += partial[0]"),
    "04 shuffle by one lane": ("04", "shuffle", "sync", "if warp == 0:", "if cuda.threadIdx.x == 0:"),
    "04 no tail": ("04", "vectorize", WRONG, "first < n % 4", "false"),
    "04 arg-max: last tie": ("04", "argmax", WRONG, "places[other] < places[t]", "places[other] > places[t]"),
    "04 arg-max: -0.0 below 0.0": (
        "04",
        "argmax",
        WRONG,
        "values[other] > values[t] or",
        "1 / values[other] > 0 > 1 / values[t] or values[other] > values[t] or",
    ),
    "04 arg-max: from nowhere": (
        "04",
        "argmax",
        WRONG,
        "index[0] = winner",
        "index[0] = winner if x[winner] > -np.inf else -1",
    ),
    "04 arg-max: from 0": ("04", "argmax", WRONG, "best_value = x[0]", "best_value = float32(0)"),
}


@pytest.mark.parametrize("name", WRONG_KERNELS)
def test_a_known_wrong_kernel_is_rejected_for_the_right_reason(name):
    lab, source, expected, *edit = WRONG_KERNELS[name]
    found = verdict(lab, source, *edit)
    assert expected in reasons(found), found


@pytest.mark.parametrize(
    "edit",
    [
        ("candidates.size, THREADS)", "min(candidates.size, THREADS), THREADS)"),
        (" or (x[i] == x[j] and i < j)", ""),
    ],
    ids=["one candidate for each thread", "no rule for ties"],
)
def test_a_second_launch_must_serve_the_grid_of_a_real_card(edit):
    found = verdict("04", "argmax", *edit, in_full=True)
    assert found.status == WRONG and "132 SMs" in found.message


def test_a_token_shuffle_beside_a_slow_reduction_earns_nothing():
    token = ("    if t == 0:", "    extra = cuda.shfl_down_sync(0xFFFFFFFF, float32(0), 1)\n    if t == 0:")
    found = verdict("04", "sequential", *token, "partial[0])", "partial[0] + extra)", judged_as="shuffle")
    assert found.counters.shuffles > 0
    assert found.status == "not-shown"


@pytest.mark.parametrize(
    ("lab", "source", "judged_as", "edit"),
    [
        ("03", "swizzle", "pad", ()),
        ("03", "pad", "pad", ("TILE + 1", "TILE + 3")),
        ("03", "swizzle", "swizzle", ("tx ^ ty", "(tx + ty) % TILE", "ty ^ tx", "(tx + ty) % TILE")),
        ("03", "vectorize", "tile", ()),
        ("04", "vectorize", "tree", ()),
        ("01", "vectorize", "float32", ()),
    ],
)
def test_any_kernel_with_the_outcome_earns_the_pass(lab, source, judged_as, edit):
    assert verdict(lab, source, *edit, judged_as=judged_as).status == "passed"


@pytest.mark.parametrize("seed", range(5))
def test_the_sum_misses_its_smallest_element_in_every_small_case(seed):
    definition = COURSE.lab("04").definition
    problem = definition.problem_of(definition.ladder[0])  # the cases that every pass has
    for case in problem.cases_for("check", "count"):
        workload = make_workload(problem, case, seed)
        x = workload.inputs["x"]
        total = workload.expected["total"].astype(np.float32)
        assert first_fault(workload, {"x": x, "total": total}) is None
        assert first_fault(workload, {"x": x, "total": total - x[np.abs(x).argmin()]}) is not None
