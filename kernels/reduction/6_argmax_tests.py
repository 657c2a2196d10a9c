"""The blank page, first half: a spec, a reference and cases for arg-max."""

import numpy as np

from kernellab import Lab
from kernellab.course import EXACT, Array, Spec

lab = Lab("04_reduction")


# %%
@lab.tests("argmax_tests")
def argmax_tests():
    # <gap> Set `spec`.
    spec = Spec(
        computes="index[0] = the lowest i at which x[i] is largest",
        arguments={"x": Array("input", np.float32, ("n",)), "index": Array("output", np.int32, (1,))},
        tolerance=EXACT,
    )
    # </gap>

    # <gap> Define `reference(x)`, which returns the output array.
    def reference(x):
        return np.array([np.argmax(x)], np.int32)

    # </gap>

    # <gap> Set `cases`: a list of at most six dicts, such as {"x": np.array([...], np.float32)}.
    cases = [
        {"x": np.array([-3, -1, -2], np.float32)},  # nothing beats 0
        {"x": np.array([7, 2, 7], np.float32)},  # a tie, won by the first element
        {"x": np.arange(10_007, dtype=np.float32)},  # the winner is far away, in a ragged last block
    ]
    # </gap>
    return spec, reference, cases
