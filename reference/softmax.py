"""Lab 09: the softmax of each row of a matrix, and layer norm as a blank page."""

from typing import Any

import numpy as np

from kernellab.course import Array, Case, Definition, Pass, Peer, Problem, Spec, Target, Tolerance
from kernellab.course.metrics import (
    GLOBAL_REQUESTS,
    LOAD_SECTORS,
    STORE_SECTORS,
    THREADS,
    Metric,
    per_elements,
)

from ._layernorm import LAYERNORM, LAYERNORM_TESTS

# <spec>
spec = Spec(
    computes="y[row, col] = exp(x[row, col]) / sum(exp(x[row, :]))",
    arguments={
        "x": Array("input", np.float32, ("rows", "cols")),
        "y": Array("output", np.float32, ("rows", "cols")),
    },
    tolerance=Tolerance(absolute=1e-30, relative=2e-5),
    target=Target(1.15, of="torch.softmax"),
    constraints=(
        "rows of 1 to 16,384 elements",
        "an entry is any finite float32, or −inf",
        "every row has a finite entry",
    ),
)
# </spec>


# <reference>
def reference(x: np.ndarray) -> np.ndarray:
    y = x.astype(np.float64)
    y -= y.max(axis=1, keepdims=True)  # changes no result: pass 1 says why it is here
    np.exp(y, out=y)
    y /= y.sum(axis=1, keepdims=True)
    return y


# </reference>


def make_inputs(rng: np.random.Generator, rows: int, cols: int) -> dict[str, np.ndarray]:
    """Logits from -1 to 1. No share of a row's sum is so small that losing it could pass for rounding."""
    x = rng.random((rows, cols), np.float32)
    x *= 2
    x -= 1
    return {"x": x}


def large_logits(rng: np.random.Generator, rows: int, cols: int) -> dict[str, np.ndarray]:
    """Rows on which exp overflows or vanishes, unless the row's own, true maximum is subtracted."""
    x = make_inputs(rng, rows, cols)["x"]
    x[0::6] += 1000
    x[1::6] -= 1000
    x[2::6, -1] = 200
    x[np.arange(3, rows, 6), rng.integers(cols, size=len(x[3::6]))] = 200
    x[4::6] += np.linspace(-150, 150, cols, dtype=np.float32)  # the maximum keeps growing
    x[5::6] = np.finfo(np.float32).min
    return {"x": x}


def masked(rng: np.random.Generator, rows: int, cols: int) -> dict[str, np.ndarray]:
    """-inf at the start of a row, at its end, here and there, and everywhere but in one place."""
    x = make_inputs(rng, rows, cols)["x"]
    x[0::4, : cols // 2] = -np.inf
    x[1::4, cols // 3 :] = -np.inf
    x[2::4, ::3] = -np.inf
    x[3::4, :-1] = -np.inf
    return {"x": x}


def torch_softmax(x: Any, y: Any) -> Any:
    import torch

    return torch.softmax(torch.from_dlpack(x), dim=1)


def cupy_softmax(x: Any, y: Any) -> Any:
    from cupyx.scipy.special import softmax

    return softmax(x, axis=1)


LAUNCHES = Metric("launches", lambda counters, _: counters.launches)
SPECIAL_FUNCTIONS = per_elements("special functions", 1, "special_function_ops")

PARALLEL = THREADS.at_least(1024, "Too few threads to keep the card busy. Give each row a warp or more.")
FUSED = (
    PARALLEL,
    LAUNCHES.at_most(1, "Do it all in one kernel."),
    STORE_SECTORS.at_most(4.5, "Store nothing but the results, once, with coalesced stores."),
)

LAB = Definition(
    title="Lab 09: Softmax",
    problem=Problem(
        spec,
        reference,
        make_inputs,
        cases=(
            Case("one element", {"rows": 1, "cols": 1}),
            Case("shorter than a warp", {"rows": 259, "cols": 6}),
            Case("primes", {"rows": 11, "cols": 1031}),
            Case("large logits", {"rows": 19, "cols": 652}, make_inputs=large_logits, from_pass="stable"),
            Case("masked", {"rows": 9, "cols": 650}, make_inputs=masked),
            Case("the longest rows", {"rows": 2, "cols": 16_384}, from_pass="vectorize"),
            Case("powers of two", {"rows": 64, "cols": 1024}, "count"),
            Case("large and ragged", {"rows": 4099, "cols": 4111}, "large", masked),
            Case("benchmark", {"rows": 16_384, "cols": 4096}, "time"),
            Case("short rows", {"rows": 131_072, "cols": 128}, "survey"),
            Case("rows of 1,024", {"rows": 16_384, "cols": 1024}, "survey"),
            Case("unaligned rows", {"rows": 4096, "cols": 4099}, "survey"),
        ),
        elements=lambda rows, cols: rows * cols,
        # A comparison, a subtraction, an exponential, an addition and a division.
        flops=lambda rows, cols: 5 * rows * cols,
        peers=(Peer("torch.softmax", torch_softmax), Peer("CuPy's softmax", cupy_softmax)),
    ),
    passes=(
        Pass("naive", "The formula, step by step", "worked", "It is right as long as the logits are small."),
        Pass(
            "stable",
            "Subtract the maximum",
            "result-only",
            "Shifting a row changes no result, and with its maximum at 0 no exponential overflows.",
            predict=STORE_SECTORS,
        ),
        Pass(
            "warp",
            "A warp for each row",
            "counted",
            "When a warp reduces a row together, its lanes lie along the row and the loads are coalesced.",
            (
                PARALLEL,
                LOAD_SECTORS.at_most(
                    20, "A reduction still reads down the columns. Lane k takes columns k, k + 32 and so on."
                ),
            ),
            predict=LOAD_SECTORS,
        ),
        Pass(
            "fuse",
            "Fuse the four kernels",
            "counted",
            "In one kernel the maximum and the sum stay in registers, and only the results are stored.",
            (*FUSED, LOAD_SECTORS.at_most(12.5, "Three coalesced sweeps of the row are enough.")),
            predict=LOAD_SECTORS,
        ),
        Pass(
            "online",
            "Online softmax",
            "counted",
            "A sum can be rescaled when the maximum grows, so one sweep finds both.",
            (*FUSED, LOAD_SECTORS.at_most(8.5, "Find the maximum and the sum in one sweep, with one load.")),
            predict=LOAD_SECTORS,
        ),
        Pass(
            "vectorize",
            "The row in registers, in CUDA C",
            "counted",
            "A block's registers can hold a whole row, so it is read once, with wide loads.",
            (
                *FUSED,
                LOAD_SECTORS.at_most(4.5, "Read the row once, and keep it in registers."),
                GLOBAL_REQUESTS.at_most(17, "Both the load and the store must move a float4."),
            ),
            predict=GLOBAL_REQUESTS,
        ),
        Pass(
            "layernorm",
            "Blank page: the layer norm kernel",
            "result-only",
            "Layer norm has the shape of softmax: reduce a row twice, then rescale it.",
            (
                *FUSED,
                LOAD_SECTORS.at_most(
                    21, "Read `x` at most three times, and the gain and the bias once, with coalesced loads."
                ),
            ),
            problem=LAYERNORM,
        ),
    ),
    shown=(LAUNCHES, LOAD_SECTORS, STORE_SECTORS, GLOBAL_REQUESTS, SPECIAL_FUNCTIONS),
    questions={
        "shift": "Why subtract each row's own maximum? Would the maximum of the whole matrix do, or the row's mean?",
        "recompute": "Fusing and going online each added an exponential for every element. Why did they still pay?",
        "long": "Your last kernel has no use for the online trick. When would you need it?",
    },
    test_designs=(LAYERNORM_TESTS,),
)
