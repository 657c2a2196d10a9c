"""Lab 00: squares, a job so small that only the method is left to see."""

import numpy as np

from kernellab.course import Array, Case, Definition, Metric, Pass, Problem, Spec, Tolerance

# <spec>
spec = Spec(
    computes="y[i] = x[i] * x[i]",
    arguments={"x": Array("input", np.float32, ("n",)), "y": Array("output", np.float32, ("n",))},
    tolerance=Tolerance(relative=1e-6),
    constraints=("any n from 1 to 2^30",),
)


def reference(x: np.ndarray) -> np.ndarray:
    return x.astype(np.float64) ** 2


# </spec>

BYTES_WRITTEN = Metric(
    "bytes written per element", lambda c, n: (c.global_store_bytes + 4 * c.global_atomics) / n
)

LAB = Definition(
    title="Lab 00: Start here",
    problem=Problem(
        spec,
        reference,
        make_inputs=lambda rng, n: {"x": rng.uniform(3, 9, n).astype(np.float32)},
        cases=(
            Case("one element", {"n": 1}),
            Case("prime", {"n": 101}),
            Case("power of two", {"n": 256}, "count"),
            Case("large and ragged", {"n": 2**24 + 3}, "large"),
            Case("the largest", {"n": 2**30}, "limit"),
        ),
        elements=lambda n: n,
    ),
    passes=(
        Pass("naive", "Copy, then multiply", "worked", "It is right, but writes each result twice."),
        Pass(
            "once",
            "Write each result once",
            "counted",
            "A result that is finished before it is written needs only one write.",
            (BYTES_WRITTEN.at_most(4, "Something is still written besides the finished results."),),
            predict=BYTES_WRITTEN,
        ),
    ),
    shown=(BYTES_WRITTEN,),
    questions={"evidence": "Both kernels give the same results. How did the lab tell them apart?"},
)
