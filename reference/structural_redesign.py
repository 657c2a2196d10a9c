"""Lab 17: a layer of experts, in which four good kernels make a slow program."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kernellab.course import (
    Array,
    Case,
    Choice,
    Counters,
    Decision,
    Definition,
    Metric,
    Number,
    Pass,
    Peer,
    Problem,
    Prose,
    Spec,
    Target,
    Tolerance,
)
from kernellab.course.metrics import BUSIEST_BLOCK_SHARE

from . import _expert_peers
from ._criteria import LAUNCHES

# <spec>
spec = Spec(
    computes="y[t] = sum(gates[t, j] * silu(x[t] @ w[choice[t, j]]) for j in (0, 1))",
    arguments={
        "x": Array("input", np.float16, ("tokens", "k")),
        "w": Array("input", np.float16, ("experts", "k", "n")),
        "choice": Array("input", np.int32, ("tokens", 2), metadata=True),
        "gates": Array("input", np.float16, ("tokens", 2)),
        "y": Array("output", np.float16, ("tokens", "n")),
    },
    tolerance=Tolerance(absolute=2e-3, relative=3e-3),
    target=Target(1.25, of="grouped cuBLAS"),
    constraints=(
        "k is a multiple of 64, and n of 128; no array has 2³¹ elements, nor would `experts` copies of x or y",
        "an expert may get any number of tokens, from none to all",
        "the products are summed in float32, and a sum may be in the thousands, with either sign",
    ),
)
# </spec>


# <reference>
def reference(x: np.ndarray, w: np.ndarray, choice: np.ndarray, gates: np.ndarray) -> np.ndarray:
    assignments = np.zeros((len(x), 2, w.shape[2]))
    for expert in range(len(w)):
        token, j = np.nonzero(choice == expert)
        z = x[token].astype(np.float64) @ w[expert].astype(np.float64)
        with np.errstate(over="ignore"):  # z / infinity is 0, as it should be
            assignments[token, j] = z / (1 + np.exp(-z))  # silu
    return (gates[:, :, None] * assignments).sum(axis=1)


# </reference>


def _draw(rng: np.random.Generator, tokens: int, odds: np.ndarray) -> dict[str, np.ndarray]:
    """Two different experts for each token, in proportion to `odds`: the first two to finish a race."""
    with np.errstate(divide="ignore"):
        times = rng.exponential(size=(tokens, len(odds))) / odds
    return {"choice": np.argsort(times, axis=1)[:, :2].astype(np.int32)}


def by_rank(rng: np.random.Generator, tokens: int, experts: int, **_: int) -> dict[str, np.ndarray]:
    return _draw(rng, tokens, 1 / np.arange(1, experts + 1))


def evenly(rng: np.random.Generator, tokens: int, experts: int, **_: int) -> dict[str, np.ndarray]:
    """Every expert gets the same number of assignments."""
    first = rng.permutation(tokens) % experts
    return {"choice": np.stack([first, (first + 1) % experts], axis=1).astype(np.int32)}


def with_idle_experts(rng: np.random.Generator, tokens: int, experts: int, **_: int) -> dict[str, np.ndarray]:
    """The first, the last and every third expert get nothing."""
    return _draw(rng, tokens, np.array([float(e % 3 and e < experts - 1) for e in range(experts)]))


def with_a_favourite(rng: np.random.Generator, tokens: int, experts: int, **_: int) -> dict[str, np.ndarray]:
    """Nearly every token is routed to the last expert."""
    return _draw(rng, tokens, np.array([1.0] * (experts - 1) + [10.0 * experts]))


def make_inputs(
    rng: np.random.Generator, tokens: int, experts: int, k: int, n: int, **_: np.ndarray
) -> dict[str, np.ndarray]:
    gate = rng.uniform(0.2, 0.8, tokens)
    total = np.where(np.arange(tokens) % 7, 1, 0.85)  # the spec does not promise that two gates add up to 1
    return {
        "x": rng.standard_normal((tokens, k), np.float32).astype(np.float16),
        "w": (rng.standard_normal((experts, k, n), np.float32) * k**-0.5).astype(np.float16),
        "gates": np.stack([gate, total - gate], axis=1).astype(np.float16),
    }


def with_outliers(make: Callable[..., dict[str, np.ndarray]]) -> Case:
    """One element of each token is large. Only one, so that no sum is a small difference of large terms."""

    def inputs(rng: np.random.Generator, tokens: int, k: int, **others: Any) -> dict[str, np.ndarray]:
        arrays = make(rng, tokens=tokens, k=k, **others)
        arrays["x"][np.arange(tokens), rng.integers(k, size=tokens)] = np.geomspace(32, 4096, tokens)
        return arrays

    return Case("products in the thousands", sizes(15, 3, 64, 128), make_inputs=inputs)


def sizes(tokens: int, experts: int, k: int, n: int) -> dict[str, int]:
    return {"tokens": tokens, "experts": experts, "k": k, "n": n}


COUNTED = Case("by rank", sizes(1024, 16, 256, 128), "count")
EVEN = Case("even, no padding", sizes(128, 4, 768, 128), "count", make_metadata=evenly)
PROBLEM = Problem(
    spec,
    reference,
    make_inputs,
    cases=(
        Case("one token", sizes(1, 3, 64, 128)),
        Case("idle experts", sizes(131, 6, 128, 256), make_metadata=with_idle_experts),
        Case("one expert with nearly all", sizes(199, 3, 64, 384), make_metadata=with_a_favourite),
        with_outliers(make_inputs),
        COUNTED,
        EVEN,
        Case("many tokens", sizes(32_771, 23, 64, 128), "large", make_metadata=evenly),
        Case("many, some idle", sizes(20_011, 37, 192, 384), "large", make_metadata=with_idle_experts),
        Case("the largest", sizes(16_383, 7, 16_384, 16_384), "limit"),
        Case("benchmark", sizes(8192, 64, 1024, 512), "time", wall=True),
        Case("few tokens", sizes(256, 64, 1024, 512), "time"),
        Case("even", sizes(8192, 64, 1024, 512), "time", make_metadata=evenly),
    ),
    elements=lambda tokens, **_: tokens,
    flops=lambda tokens, k, n, **_: 2 * tokens * 2 * k * n,
    peers=(
        Peer("grouped cuBLAS", _expert_peers.grouped, prepares=True),
        Peer("cuBLAS loop", _expert_peers.loop, prepares=True),
        Peer("loop on four streams", _expert_peers.loop_on_four_streams, prepares=True),
        Peer("padded cuBLAS", _expert_peers.padded, prepares=True),
    ),
    arithmetic="mma.sync",
    make_metadata=by_rank,
)

# <int8>
int8_spec = Spec(
    computes="the same, with the weights w[e] * scales[e]",
    arguments={
        "x": Array("input", np.float16, ("tokens", "k")),
        "w": Array("input", np.int8, ("experts", "k", "n")),
        "scales": Array("input", np.float32, ("experts", "n")),
        "choice": Array("input", np.int32, ("tokens", 2), metadata=True),
        "gates": Array("input", np.float16, ("tokens", 2)),
        "y": Array("output", np.float16, ("tokens", "n")),
    },
    tolerance=spec.tolerance,
    constraints=spec.constraints,
)
# </int8>


def int8_reference(w: np.ndarray, scales: np.ndarray, **others: np.ndarray) -> np.ndarray:
    return reference(w=w * scales[:, None, :].astype(np.float64), **others)


def make_int8_inputs(
    rng: np.random.Generator, tokens: int, experts: int, k: int, n: int, **_: np.ndarray
) -> dict[str, np.ndarray]:
    return make_inputs(rng, tokens, 0, k, n) | {
        "w": rng.integers(-128, 128, (experts, k, n), np.int8),
        "scales": (rng.uniform(0.5, 1.5, (experts, n)) / 74 * k**-0.5).astype(np.float32),
    }


def for_int8(case: Case) -> Case:
    if case.use == "time":
        return replace(case, name=f"int8, {case.name}", wall=False)
    return with_outliers(make_int8_inputs) if case.make_inputs else case


INT8 = replace(
    PROBLEM,
    spec=int8_spec,
    reference=int8_reference,
    make_inputs=make_int8_inputs,
    cases=tuple(for_int8(case) for case in PROBLEM.cases if case.name not in (EVEN.name, "even")),
    peers=(),
)

NEEDED_FLOPS = PROBLEM.work(COUNTED)


def stored_elsewhere(c: Counters, tokens: int) -> float:
    return sum(stored for name, stored in c.store_bytes_by_array.items() if name != "y") / tokens


def padding_factor() -> float:
    """Rows that the naive design multiplies in the counted case, for each assignment."""
    assignments = np.bincount(PROBLEM.metadata(COUNTED)["choice"].ravel())
    return COUNTED.values["experts"] * 64 * np.ceil(assignments.max() / 64) / assignments.sum()


INTERMEDIATE = Metric("intermediate bytes written per token", stored_elsewhere)
PADDING = Metric("tensor FLOPs done per FLOP needed", lambda c, _: c.flops_tensor / NEEDED_FLOPS)
OTHER_FLOPS = Metric(
    "other FLOPs per FLOP needed", lambda c, _: (c.flops_fp16 + c.flops_fp32 + c.flops_fp64) / NEEDED_FLOPS
)
BUSIEST = Metric("global requests of the busiest block", lambda c, _: c.busiest_block_requests)
WEIGHT_BYTES = Metric("bytes of w loaded per token", lambda c, n: c.load_bytes_by_array.get("w", 0) / n)
STAGED_BYTES = Metric(
    "shared bytes stored per global byte loaded",
    lambda c, _: sum(c.shared_store_bytes_by_width.values()) / c.global_load_bytes,
)
IMBALANCE = Metric(
    "% of the global requests by which the busiest block exceeds the average",
    lambda c, _: 100 * (c.busiest_block_requests - c.mean_block_requests) / c.global_requests,
)

# A copy of x alone takes 3,072 bytes there. h takes 1,024, or twice that if it is wider or padded.
NO_COPY = INTERMEDIATE.at_most(
    3000,
    "As much is written between launches as a copy of each assignment's row of x. "
    "The product can read the rows where they lie.",
    EVEN.name,
)
UNPADDED = (
    PADDING.at_most(
        2.5, "Most of the rows that are multiplied are padding. Only an expert's last tile needs any."
    ),
    OTHER_FLOPS.at_most(
        0.25,
        "Ordinary instructions do far more than the activation needs. The products belong on the tensor cores.",
    ),
    LAUNCHES.at_most(8, "There are too many launches. One can multiply for all the experts."),
)
GROUPED = (
    NO_COPY,
    *UNPADDED,
    INTERMEDIATE.should_be_at_most(
        2600, "One row of h for each assignment, with none for padding, would take far less."
    ),
)
BALANCED = (
    IMBALANCE.at_most(
        6, "One block has several tiles more than the average. Deal out tiles evenly, whoever's they are."
    ),
    BUSIEST_BLOCK_SHARE.at_most(
        33, "One block does over a third of the work, so some of the emulated card's 4 SMs stand idle."
    ),
)
FUSED = (
    INTERMEDIATE.at_most(
        64, "An array other than y is written. The sums can go from the registers straight to y."
    ),
    *UNPADDED,
    *BALANCED,
)

MISMATCH = Decision(
    "mismatch",
    "Name the mismatch",
    (
        Choice(
            "copying",
            "the mismatch that the launch `gather` shows by doing no FLOPs",
            ("boundary", "scheduler", "primitive", "pipeline", "metadata"),
            right="metadata",
            nudge="What does `gather` know that `multiply` does not, and how many bytes would it take to say it?",
            why_not={
                "boundary": "There is a boundary after every launch. One row is about this launch's kind of work."
            },
        ),
        Choice(
            "multiplying",
            "the mismatch that makes `multiply` slow",
            ("boundary", "scheduler", "primitive", "pipeline", "metadata"),
            right="scheduler",
            nudge="Compare the FLOPs that it does with those that the problem needs. Where do the others come from?",
            why_not={
                "primitive": "It is lab 12's best kernel, and tuning it gained little. Is its work worth doing?"
            },
        ),
        Number(
            "waste",
            "the FLOPs that `multiply` does for each one needed, in the counted case",
            right=padding_factor,
            relative=0.05,
            nudge="Both figures are in the pressure picture of `naive`: one in the table, and one above it.",
        ),
        Prose("why", "Why would no tuning of these four kernels cure it?"),
    ),
    after="tune",
)

LAB = Definition(
    title="Lab 17: When the structure is the problem",
    problem=PROBLEM,
    passes=(
        Pass(
            "naive",
            "Gather, multiply, activate, combine",
            "worked",
            "With every expert padded to one size, the layer is four regular kernels.",
        ),
        Pass(
            "tune",
            "A local pass: a taller tile",
            "worked",
            "The product takes most of the time, so a faster product should mend the layer.",
        ),
        Pass(
            "indices",
            "Indices in place of copies",
            "counted",
            "A kernel that is told where its rows are does not need them moved.",
            (NO_COPY,),
            predict=INTERMEDIATE,
        ),
        Pass(
            "grouped",
            "A grouped product, without padding",
            "counted",
            "If each expert loops over its own tiles, only its last tile has padding.",
            GROUPED,
            predict=PADDING,
        ),
        Pass(
            "queue",
            "Share out a list of tiles",
            "counted",
            "Experts differ in size but tiles do not, so blocks that share out tiles finish together.",
            (*GROUPED, *BALANCED),
            predict=BUSIEST,
        ),
        Pass(
            "fuse",
            "Fuse the epilogue",
            "counted",
            "Sums that are finished in their registers need no array between launches.",
            FUSED,
            predict=INTERMEDIATE,
        ),
        Pass(
            "int8",
            "Stretch: weights of one byte",
            "counted",
            "Weights that are widened only in the registers cross every level of memory at half the size.",
            (
                *FUSED,
                WEIGHT_BYTES.at_most(
                    5000,
                    "Each weight is loaded too often. One load should serve a whole tile of assignments.",
                ),
                STAGED_BYTES.should_be_at_most(
                    1.35,
                    "More reaches shared memory than was loaded. Weights can stay bytes as far as the registers.",
                ),
            ),
            predict=WEIGHT_BYTES,
            problem=INT8,
        ),
    ),
    shown=(INTERMEDIATE, PADDING, BUSIEST, LAUNCHES),
    decisions=(MISMATCH,),
    questions={
        "diagnosis": "What is wrong with the design, and why would tuning not cure it?",
        "redesign": "What is the redesign?",
        "proof": "How will we know that it worked, and when should we give up?",
        "numerics": "What could go wrong numerically?",
        "architecture": "Which GPU architecture does it need?",
        "owner": "Who takes it next, and what should they do first?",
    },
)
