"""The blank page, first half: a spec, a reference and cases for the weighted degree count."""

import numpy as np

from kernellab import Lab
from kernellab.course import Array, Spec, Tolerance

lab = Lab("15_pagerank")


# %%
@lab.tests("degrees_tests")
def degrees_tests():
    # <gap> Set `spec`.
    spec = Spec(
        computes="degrees[node] += sum(weights[sources == node])",
        arguments={
            "sources": Array("input", np.int32, ("edges",)),
            "weights": Array("input", np.float32, ("edges",)),
            "degrees": Array("inout", np.float32, ("nodes",)),
        },
        tolerance=Tolerance(absolute=1e-4, relative=1e-5),
    )
    # </gap>

    # <gap> Define `reference(sources, weights, degrees)`, which returns the new degrees.
    def reference(sources, weights, degrees):
        return degrees + np.bincount(sources, weights, minlength=degrees.size)

    # </gap>

    # <gap> Set `cases`: a list of at most six dicts, each with a "sources", "weights" and "degrees".
    def case(sources, nodes):
        return {
            "sources": np.array(sources, np.int32),
            "weights": np.linspace(2, 3, len(sources), dtype=np.float32),
            "degrees": np.arange(1, nodes + 1, dtype=np.float32),
        }

    cases = [
        case([1, 1, 3], nodes=5),  # nodes without edges, at both ends and between
        case([0] * 30 + [1] * 15, nodes=2),  # a run that crosses from one warp into a ragged one
        case([0] * 2048, nodes=1),  # a hub
    ]
    # </gap>
    return spec, reference, cases
