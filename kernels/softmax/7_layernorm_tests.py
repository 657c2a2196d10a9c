"""The blank page, first half: a spec, a reference and cases for layer norm."""

import numpy as np

from kernellab import Lab
from kernellab.course import Array, Spec, Tolerance

lab = Lab("09_softmax")


# %%
@lab.tests("layernorm_tests")
def layernorm_tests():
    # <gap> Set `spec`.
    spec = Spec(
        computes="y = (x - mean) / sqrt(variance + 1e-5) * gain + bias, along each row",
        arguments={
            "x": Array("input", np.float32, ("rows", "cols")),
            "gain": Array("input", np.float32, ("cols",)),
            "bias": Array("input", np.float32, ("cols",)),
            "y": Array("output", np.float32, ("rows", "cols")),
        },
        tolerance=Tolerance(absolute=1e-4, relative=1e-4),
    )
    # </gap>

    # <gap> Define `reference(x, gain, bias)`, which returns the output array.
    def reference(x, gain, bias):
        x = x.astype(np.float64)
        centred = x - x.mean(axis=1, keepdims=True)
        return centred / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain + bias

    # </gap>

    # <gap> Set `cases`: a list of at most six dicts, each with a float32 "x", "gain" and "bias".
    def case(rows):
        x = np.array(rows, np.float32)
        ramp = np.linspace(1, 2, x.shape[1], dtype=np.float32)
        return {"x": x, "gain": ramp, "bias": -ramp}

    cases = [
        case([[1, 2, 4], [30, 10, 70]]),  # short rows that differ from each other
        case([[0.001, 0.002, 0.004]]),  # a variance smaller than 1e-5
        case([[10_000, 10_001, 10_003]]),  # a mean far larger than the spread
        case([np.arange(45)]),  # more than a warp, and ragged
    ]
    # </gap>
    return spec, reference, cases
