"""A wrong result is told with its pattern, and before the findings that came with it."""

import numpy as np
import pytest

from kernellab.course import Tolerance
from kernellab.judge.workload import Workload, first_fault
from kernellab.views.verdicts import counts_panel
from tests.labs.support import verdict

RNG = np.random.default_rng(0)
VECTOR, MATRIX = RNG.uniform(1, 2, 1000).astype(np.float32), RNG.uniform(1, 2, (40, 40)).astype(np.float32)
UNWRITTEN = np.frombuffer(b"\xff" * 4, np.float32)[0]


def changed(array, where, value):
    result = array.copy()
    result[where] = value
    return result


def pattern(actual, expected, **inputs):
    fault = first_fault(Workload(inputs, {"out": expected}, Tolerance(relative=1e-6)), {"out": actual})
    return fault.rpartition("tolerance: ")[2].partition(").")[2].strip()


@pytest.mark.parametrize(
    ("actual", "said"),
    [
        (
            changed(VECTOR, np.s_[768:], UNWRITTEN),
            "Only the elements from 768 on are wrong. None of them was written",
        ),
        (changed(VECTOR, np.s_[255::256], 0), "Only the elements at 255 in each 256 are wrong."),
        (changed(VECTOR, np.s_[1::2], 0), "Only the elements at 1 in each 2 are wrong. They are all 0."),
        (changed(VECTOR, [0, 999], 7), "Only the elements 0 and 999 are wrong."),
        (np.roll(VECTOR, 1), "They hold what belongs in the element before"),
        (VECTOR * 2, "Each is 2 times the right value."),
        (changed(VECTOR, np.s_[256:], VECTOR[256:] - 5), "from 256 on are wrong. Each is 5 too low."),
        (VECTOR[::-1].copy(), "right values in the wrong places"),
        (VECTOR * np.nan, "They are NaN or infinite."),
        (MATRIX.T.copy(), "transposed"),
        (np.roll(MATRIX, -1, axis=0), "what belongs in the next row"),
        (changed(MATRIX, np.s_[:, 32:], UNWRITTEN), "They all lie in the columns from 32 on."),
        (changed(MATRIX, np.s_[32:, :8], 0), "in the rows from 32 on, and in the columns 0 to 7."),
        (changed(MATRIX, np.s_[:, 1], 0), "They all lie in column 1."),
        (np.pad(MATRIX[1:-1, 1:-1], 1), "They all lie on the border."),
    ],
)
def test_a_pattern_is_named(actual, said):
    assert said in pattern(actual, VECTOR if actual.ndim == 1 else MATRIX)


def test_an_array_that_was_to_be_updated_and_was_not():
    assert "as they were" in pattern(VECTOR, VECTOR * 3 + 1, out=VECTOR)


@pytest.mark.parametrize("expected", [VECTOR, MATRIX, (VECTOR * 3).astype(np.int32)])
@pytest.mark.parametrize("share", [0.02, 0.3, 0.7, 1])
def test_noise_has_no_pattern(expected, share):
    rng = np.random.default_rng(1)
    noise = rng.uniform(3, 30, expected.shape) * (rng.random(expected.shape) < share)
    assert pattern((expected + noise).astype(expected.dtype), expected) == ""


def test_the_wrong_result_leads_the_findings_that_came_with_it():
    guarded = "if load(src, ty, tx) != 0: tile[ty, tx] = load"  # places outside the matrix stay unset
    found = verdict("03", "pad", "tile[tx, ty]", "tile[ty, tx]", "tile[ty, tx] = load", guarded)
    first, *findings = counts_panel(found, "").lead
    assert found.status == "unsafe"
    assert "are wrong" in first
    assert findings
    assert "syncthreads" not in " ".join(findings)


def test_a_kernel_that_was_stopped_is_not_told_about_its_result():
    found = verdict("03", "pad", "    cuda.syncthreads()", "    while tile[0, 0] != 12345: pass")
    assert found.findings
    assert "wrong" not in found.message
