"""Known-wrong kernels for lab 09, and other right ones."""

from dataclasses import replace

import numpy as np
import pytest

from kernellab.core.errors import UsageError
from kernellab.judge.workload import first_fault, make_workload
from tests.labs.support import COURSE, reasons, verdict

DEFINITION = COURSE.lab("09").definition
WRONG = "wrong-result"
RESULT = "y[row, col] = math.exp(x[row, col] - largest) / total"
START = "my_largest = LOWEST"
CENTRED = "centred = x[row, col] - mean"
VARIANCE = "warp_sum(squares) / float32(cols)"

# The pass, the reason, words that the message must have, and then the edit.
WRONG_KERNELS = {
    "no guard": ("fuse", "out-of-bounds", "", "row >= rows", "False"),
    "local index": ("fuse", WRONG, "", "cuda.grid(1) // 32", "cuda.threadIdx.x // 32"),
    "all zeros": ("fuse", WRONG, "", RESULT, "y[row, col] = 0"),
    "NaN": ("fuse", WRONG, "", RESULT, "y[row, col] = math.nan"),
    "changed input": ("fuse", WRONG, "changed", RESULT, f"{RESULT}; x[row, col] = 0"),
    "a maximum from 0": ("fuse", WRONG, "large logits", "float32(-math.inf)", "float32(0)"),
    "a maximum from -1e30": ("online", WRONG, "large logits", START, "my_largest = float32(-1e30)"),
    "one lane's maximum": (
        "fuse",
        WRONG,
        "large logits",
        "return warp_max(largest)",
        "return cuda.shfl_sync(0xFFFFFFFF, largest, 0)",
    ),
    "only lane 0 gets the result": ("fuse", WRONG, "", "shfl_xor_sync", "shfl_down_sync"),
    "online from -inf": ("online", WRONG, "masked", START, "my_largest = float32(-math.inf)"),
    "the sum is not rescaled": ("online", WRONG, "", " * math.exp(my_largest - new_largest)", ""),
    "the lanes are not rescaled": ("online", WRONG, "", " * math.exp(my_largest - largest)", ""),
    "padded with 0": ("vectorize", WRONG, "", "PADDING MINUS_INFINITY", "PADDING 0.0f"),
    "no barrier": ("vectorize", "race", "", "__syncthreads();", ""),
    "one set of slots for both": ("vectorize", "race", "", "sums, 0.0f", "maxima, 0.0f"),
    "even is not aligned": ("vectorize", "misaligned", "", "cols % 4", "cols % 2"),
    "a butterfly across rows": ("short_rows", WRONG, "", "if (distance < blockDim.x) value +=", "value +="),
    "lanes that are no power of two": ("short_rows", "sync", "", "(2, 4, 8, 16, 32)", "range(2, 33)"),
    "no guard for the last block": ("short_rows", "out-of-bounds", "", "if (row >= rows) cols = 0;", ""),
    "one short row in a block": ("short_rows", "not-shown", "", "(2, 4, 8, 16, 32)", "()"),
    "layer norm: cancellation": (
        "layernorm",
        WRONG,
        "large means",
        CENTRED,
        "centred = x[row, col]",
        VARIANCE,
        f"{VARIANCE} - mean * mean",
    ),
    "layer norm: no epsilon": ("layernorm", WRONG, "", "float32(1e-5)", "float32(1e-12)"),
    "layer norm: cols - 1": ("layernorm", WRONG, "", VARIANCE, "warp_sum(squares) / max(cols - 1, 1)"),
}


@pytest.mark.parametrize("name", WRONG_KERNELS)
def test_a_known_wrong_kernel_is_rejected_for_the_right_reason(name):
    source, expected, words, *edit = WRONG_KERNELS[name]
    found = verdict("09", source, *edit)
    assert expected in reasons(found), found
    assert words in found.message


def test_a_warp_for_each_short_row_will_do_if_they_share_a_block():
    assert verdict("09", "short_rows", "(2, 4, 8, 16, 32)", "(32,)").status == "passed"


def test_the_naive_kernel_is_spared_only_until_the_stable_pass():
    assert verdict("09", "naive").status == "passed"
    found = verdict("09", "naive", judged_as="stable")
    assert found.status == WRONG
    assert "large logits" in found.message


def test_a_case_that_starts_at_an_unknown_pass_is_refused():
    case = replace(DEFINITION.problem.cases[0], from_pass="stabel")
    definition = replace(DEFINITION, problem=replace(DEFINITION.problem, cases=(case,)))
    with pytest.raises(UsageError, match="Did you mean 'stable'"):
        definition.problem_of(definition.ladder[0])


def test_skipping_masked_entries_is_as_good_as_a_finite_start():
    skip = "        if value == -math.inf:\n            continue\n        new_largest ="
    edit = (START, "my_largest = float32(-math.inf)", "        new_largest =", skip)
    assert verdict("09", "online", *edit).status == "passed"


@pytest.mark.parametrize("name", ["shorter than a warp", "primes", "powers of two"])
def test_a_sum_that_misses_its_smallest_term_fails(name):
    (case,) = (case for case in DEFINITION.problem.cases if case.name == name)
    workload = make_workload(DEFINITION.problem, case, seed=0)
    y = workload.expected["y"].astype(np.float32)
    assert first_fault(workload, {**workload.inputs, "y": y}) is None
    y[0] /= 1 - y[0].min()
    assert first_fault(workload, {**workload.inputs, "y": y}) is not None
