"""Known-wrong kernels for lab 07, other right ones, and what its inputs must be like."""

import itertools

import numpy as np
import pytest

from kernellab.authoring.solutions import model_answer
from kernellab.judge.suites import collect_suite, judge_suite
from kernellab.judge.workload import make_workload
from tests.labs.support import COURSE, reasons, verdict

LAB = COURSE.lab("07")
STORE = "edges[row, col] = gx * gx + gy * gy > threshold"
MEAN = "total / float32(inside(row, rows) * inside(col, cols))"
WRONG = "wrong-result"

WRONG_KERNELS = {
    "no guard": ("fuse", "out-of-bounds", "if row < image.shape[0] and col < image.shape[1]:", "if True:"),
    "no barrier": ("fuse", "race", "cuda.syncthreads()", "pass"),
    "local index": ("fuse", WRONG, "clamp(col0 + c - 1, cols)", "clamp(c - 1, cols)"),
    "half-filled tile": ("fuse", "uninitialized", "SPAN * SPAN, TILE", "TILE * TILE, TILE"),
    "halo not shifted": ("fuse", WRONG, "row0 + r - 1", "row0 + r"),
    "all zeros": ("registers", WRONG, STORE, "edges[row, col] = 0"),
    "NaN": ("registers", WRONG, "gy = level_down - level_up", "gy = 1e999 - 1e999"),
    "changed input": ("naive", "race", "= gx * gx + gy * gy", "= gx * gx + gy * gy; image[row, col] = 0"),
    "a tie is an edge": ("registers", WRONG, "> threshold", ">= threshold"),
    "a tie is an edge in the fast path": ("vectorize", WRONG, "s.w > threshold", "s.w >= threshold"),
    "the top wraps round": ("registers", WRONG, "max(row, 0)", "row"),
    "the left wraps round": ("registers", WRONG, "max(col - 1, 0)", "col - 1"),
    "the border is mirrored": ("registers", WRONG, "max(row, 0)", "abs(row)"),
    "the bottom is not clamped": ("registers", "out-of-bounds", "min(max(row, 0), rows - 1)", "max(row, 0)"),
    "the window does not slide": ("registers", WRONG, "slope_up, level_up = slope, level", "pass"),
    "strengths of 16 bits": ("registers", WRONG, "gx * gx + gy * gy >", "int(gx * gx + gy * gy) % 65536 >"),
    "a strip of two": ("registers", "not-shown", "STRIP = 16", "STRIP = 2"),
    "rows not aligned": ("vectorize", "misaligned", "if (cols % 4 != 0)", "if (false)"),
    "a black right border": (
        "vectorize",
        WRONG,
        "line[clamp(col0 + 4, cols)]",
        "col0 + 4 < cols ? line[col0 + 4] : 0",
    ),
    "split with no tail": ("split", WRONG, "i < n; ++i", "i < 0; ++i"),
    "blur: always 25": ("blur", WRONG, MEAN, "total / float32(25)"),
    "blur: NaN": ("blur", WRONG, MEAN, "1e999 - 1e999"),
    "blur: wraps round": ("blur", WRONG, "0 <= row < rows", "-rows <= row < rows"),
    "blur: no barrier": ("blur", "race", "cuda.syncthreads()", "pass"),
    "blur: no reuse": (
        "blur",
        "not-shown",
        "total += tile[r + down, tx + across]",
        "i, j = row + down - 2, col + across - 2; total += image[i, j] if 0 <= i < rows and 0 <= j < cols else 0",
    ),
}


@pytest.mark.parametrize("name", WRONG_KERNELS)
def test_a_known_wrong_kernel_is_rejected_for_the_right_reason(name):
    source, expected, *edit = WRONG_KERNELS[name]
    found = verdict("07", source, *edit)
    assert expected in reasons(found), found


def test_an_idle_second_launch_is_no_split():
    launch = "    edges_vectors(grid, block, (image, threshold, edges, np.int32(rows), np.int32(cols)))"
    idle = launch.replace("np.int32(cols)", "np.int32(0)")
    found = verdict("07", "vectorize", launch, f"{launch}\n{idle}", judged_as="split")
    assert (found.counters.launches, found.status) == (2, "not-shown")


@pytest.mark.parametrize(
    ("source", "judged_as", "edit"),
    [
        ("registers", "fuse", ()),
        ("registers", "registers", ("STRIP = 16", "STRIP = 8")),
        ("registers", "registers", ("float32(2)", "2")),
        ("vectorize", "vectorize", ("STRIP = 4", "STRIP = 8")),
        ("vectorize", "vectorize", ("STRIP = 4", "STRIP = 2")),
        ("fuse", "tile", ()),
    ],
)
def test_any_kernel_with_the_outcome_earns_the_pass(source, judged_as, edit):
    assert verdict("07", source, *edit, judged_as=judged_as).status == "passed"


@pytest.mark.parametrize("seed", range(3))
def test_the_reference_agrees_with_the_weights_added_in_any_order_in_float32(seed):
    problem = LAB.definition.problem
    weights = np.outer([1, 2, 1], [-1, 0, 1]).astype(np.float32)
    taps = np.random.default_rng(seed).permutation(list(itertools.product(range(3), repeat=2)))
    for case in problem.cases_for("check", "count"):
        workload = make_workload(problem, case, seed)
        rows, cols, threshold = case.values.values()
        padded = np.pad(workload.inputs["image"], 1, mode="edge")
        gx, gy = (
            sum(w[r, c] * padded[r : r + rows, c : c + cols] for r, c in taps) for w in (weights, weights.T)
        )
        strength = gx * gx + gy * gy
        assert strength.dtype == np.float32
        assert np.array_equal(strength > threshold, workload.expected["edges"])
        if case.name in ("primes", "powers of two"):
            assert np.count_nonzero(strength == threshold) > 20


@pytest.mark.parametrize(("shape", "caught"), [((32, 32), 2), ((64, 64), 3), ((67, 131), 4), ((1, 1), 2)])
def test_one_random_image_does_not_catch_every_faulty_blur(shape, caught):
    design = LAB.definition.find_test_design("blur_tests")
    spec, reference, _ = model_answer(LAB, "blur_tests")()
    cases = [{"image": np.random.default_rng(0).random(shape, np.float32)}]
    found = judge_suite(design, collect_suite(design, lambda: (spec, reference, cases)))
    assert sum(check.met for check in found.checks) == caught
