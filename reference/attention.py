"""Lab 14: the forward pass of attention, without ever storing the matrix of scores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from kernellab.course import (
    Array,
    Case,
    Counters,
    Definition,
    Metric,
    Pass,
    Peer,
    Problem,
    Spec,
    Target,
    Tolerance,
)

from ._inputs import signed
from ._sgemm import COPIES_OVERLAP

DIM = 64
FLOPS_PER_SCORE = 4 * DIM  # an FMA for each dimension, in each of the two products

# <spec>
spec = Spec(
    computes="out[b, h] = softmax(q[b, h] @ k[b, h].T / 8) @ v[b, h]",
    arguments={
        "q": Array("input", np.float16, ("batch", "heads", "queries", 64)),
        "k": Array("input", np.float16, ("batch", "heads", "keys", 64)),
        "v": Array("input", np.float16, ("batch", "heads", "keys", 64)),
        "out": Array("output", np.float16, ("batch", "heads", "queries", 64)),
    },
    tolerance=Tolerance(relative=1e-3, scale=lambda q, k, v: float(np.abs(v).max()), scale_text="max|v|"),
    target=Target(0.72, of="cuDNN"),
    constraints=(
        "queries is a multiple of 128, and keys of 64; neither is over 32,768, nor is batch × heads",
        "each array starts at a multiple of 16 bytes, as a whole CuPy array does",
        "the scores, q @ k.T / 8, lie between −1,000 and 1,000",
        "scores and sums are kept in float32; the weights may be rounded to float16",
    ),
)
# </spec>


# <reference>
def reference(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    """One head: q has a row for each query, and k and v have one for each key."""
    scores = q.astype(np.float64) / np.sqrt(q.shape[1]) @ k.astype(np.float64).T
    scores -= scores.max(axis=1, keepdims=True)
    weights = np.exp(scores, out=scores)
    return weights @ v.astype(np.float64) / weights.sum(axis=1, keepdims=True)


# </reference>


def in_tiles(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    """`reference`, as a stack of 64 × 64 products: too small for BLAS to start threads that fight ours."""
    scores = k.reshape(-1, 64, DIM) @ np.ascontiguousarray(q.T / 8)  # [tile, key, query]
    scores -= scores.max(axis=(0, 1))
    weights = np.exp(scores, out=scores)
    sums = (weights.transpose(0, 2, 1) @ v.reshape(-1, 64, DIM)).sum(axis=0)
    return sums / weights.sum(axis=(0, 1))[:, None]


def every_head(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    """In float64, with the heads shared among threads. The timed case has a billion scores."""
    out = np.empty(q.shape)

    def one_head(head: tuple[int, ...]) -> None:
        queries, keys, values = (array[head].astype(np.float64) for array in (q, k, v))
        for first in range(0, len(queries), 64):
            out[head][first : first + 64] = in_tiles(queries[first : first + 64], keys, values)

    with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        list(pool.map(one_head, np.ndindex(q.shape[:2])))
    return out


def make_inputs(
    rng: np.random.Generator, batch: int, heads: int, queries: int, keys: int
) -> dict[str, np.ndarray]:
    """The scores have a standard deviation of 1, so every key matters to some query."""
    return {
        "q": rng.standard_normal((batch, heads, queries, DIM), np.float32).astype(np.float16),
        "k": rng.standard_normal((batch, heads, keys, DIM), np.float32).astype(np.float16),
        "v": signed(rng, batch, heads, keys, DIM).astype(np.float16),
    }


def large_scores(
    rng: np.random.Generator, batch: int, heads: int, queries: int, keys: int
) -> dict[str, np.ndarray]:
    """Rows on which exp overflows or vanishes, unless the row's own maximum so far is subtracted.

    Each of the first five dimensions adds one pattern to the scores of a sixth of the queries.
    """
    inputs = make_inputs(rng, batch, heads, queries, keys)
    ramp = np.linspace(-150, 150, keys)
    spike = np.where(np.arange(keys) == rng.integers(keys), 200, 0)
    patterns = (np.full(keys, 900), np.full(keys, -900), ramp, -ramp, spike)
    inputs["q"][..., : len(patterns)] = 0
    for dim, pattern in enumerate(patterns):
        inputs["q"][:, :, dim::6, dim] = 8
        inputs["k"][..., dim] = pattern
    return inputs


def torch_attention(backend: str) -> Callable[..., Any]:
    """PyTorch's attention, held to one back end."""

    def call(q: Any, k: Any, v: Any, out: Any) -> Any:
        import torch
        from torch.nn.attention import SDPBackend, sdpa_kernel

        with sdpa_kernel(getattr(SDPBackend, backend)):
            return torch.nn.functional.scaled_dot_product_attention(*map(torch.from_dlpack, (q, k, v)))

    return call


def sizes(batch: int, heads: int, queries: int, keys: int) -> dict[str, int]:
    return {"batch": batch, "heads": heads, "queries": queries, "keys": keys}


PROBLEM = Problem(
    spec,
    every_head,
    make_inputs,
    cases=(
        Case("one block, one tile", sizes(1, 1, 128, 64)),
        Case("six heads", sizes(2, 3, 256, 128)),
        Case("large scores", sizes(1, 1, 128, 192), make_inputs=large_scores),
        Case("four tiles", sizes(1, 1, 128, 256), "count"),
        Case("many queries", sizes(3, 7, 25 * 128, 64), "large", from_pass="fuse"),
        Case("odd numbers of tiles", sizes(3, 5, 11 * 128, 17 * 64), "large", large_scores),
        Case("the largest", sizes(128, 256, 32_768, 32_768), "limit", from_pass="fuse"),
        Case("benchmark", sizes(4, 16, 4096, 4096), "time"),
        *(Case(f"length {n}", sizes(16_384 // n, 16, n, n), "survey") for n in (1024, 2048, 8192)),
        Case("more keys than queries", sizes(4, 16, 1536, 6144), "survey"),
    ),
    elements=lambda batch, heads, queries, keys: batch * heads * queries * keys,  # the scores
    flops=lambda batch, heads, queries, keys: batch * heads * queries * keys * FLOPS_PER_SCORE,
    peers=(
        Peer("PyTorch flash", torch_attention("FLASH_ATTENTION")),
        Peer("cuDNN", torch_attention("CUDNN_ATTENTION")),
    ),
    arithmetic="mma.sync",
)


def ordinary_flops(c: Counters) -> int:
    return c.flops_fp16 + c.flops_fp32 + c.flops_fp64


def useful_tensor_flops(c: Counters, scores: int) -> int:
    """No more than the two products need, so that idle work on the tensor cores improves no share."""
    return min(c.flops_tensor, scores * FLOPS_PER_SCORE)


def tensor_share(c: Counters, scores: int) -> float:
    useful = useful_tensor_flops(c, scores)
    return 100 * useful / max(useful + ordinary_flops(c), 1)


def overlap(c: Counters, scores: int) -> float:
    idle = c.flops_tensor - useful_tensor_flops(c, scores)
    return (
        100 * max(c.flops_during_async_copies - idle, 0) / max(c.flops_tensor - idle + ordinary_flops(c), 1)
    )


def detour(c: Counters, scores: int) -> float:
    """The copies of k and v are left out, since their number depends on the queries in a block."""
    stored = sum(c.shared_store_bytes_by_width.values())
    loaded = sum(c.load_bytes_by_array.get(name, 0) for name in "kv")
    return (stored - loaded if stored >= loaded else stored) / scores


GLOBAL_STORES = Metric(
    "global bytes stored per score", lambda c, scores: (c.global_store_bytes + 4 * c.global_atomics) / scores
)
GLOBAL_LOADS = Metric(
    "global bytes loaded per FLOP", lambda c, scores: c.global_load_bytes / (scores * FLOPS_PER_SCORE)
)
LOCAL_BYTES = Metric("bytes of local memory moved per score", lambda c, scores: c.local_bytes / scores)
TENSOR_SHARE = Metric("% of FLOPs done on tensor cores", tensor_share)
SHARED_STORES = Metric(
    "shared bytes stored per score", lambda c, scores: sum(c.shared_store_bytes_by_width.values()) / scores
)
CONFLICTS = Metric(
    "bank conflicts per 1,024 scores", lambda c, scores: 1024 * c.shared_bank_conflicts / scores
)
SHUFFLES = Metric("shuffles per 1,024 scores", lambda c, scores: 1024 * c.shuffles / scores)
ORDINARY_FLOPS = Metric("ordinary FLOPs per score", lambda c, scores: ordinary_flops(c) / scores)
OVERLAP = Metric("% of FLOPs done while copies are in flight", overlap)
KEY_LOADS = Metric(
    "bytes of k loaded per byte of v",
    lambda c, _: c.load_bytes_by_array.get("k", 0) / max(c.load_bytes_by_array.get("v", 0), 1),
)
DETOUR = Metric("shared bytes stored per score, besides k and v", detour)

IN_LOCAL_MEMORY = (
    "An array is in local memory. It can stay in registers only if every loop over it is unrolled."
)
FUSED = (
    GLOBAL_STORES.at_most(
        2.25, "Far more than `out` is stored. Scores, weights and running sums should stay on the chip."
    ),
    KEY_LOADS.at_most(
        1.5,
        "The keys are gone through more often than the values. An online softmax needs each score only once.",
    ),
    GLOBAL_LOADS.should_be_at_most(
        0.02, "Less would be loaded if each key and each value were loaded once for 64 queries or more."
    ),
)
NO_LOCAL_MEMORY = LOCAL_BYTES.should_be_at_most(0, IN_LOCAL_MEMORY)
ON_TENSOR_CORES = (
    *FUSED,
    TENSOR_SHARE.at_least(
        75,
        "Ordinary instructions do too much of the arithmetic. Only the softmax needs them, once for each score.",
    ),
    CONFLICTS.should_be_at_most(
        0, "Some lanes ask one bank for different words. A swizzle or padding of that array would avoid it."
    ),
)
IN_QUADS = (*ON_TENSOR_CORES, LOCAL_BYTES.at_most(1, IN_LOCAL_MEMORY))
IN_REGISTERS = (
    *IN_QUADS,
    DETOUR.at_most(
        1.75, "More than q, k and v goes through shared memory. The weights need not: see who holds them."
    ),
)
LEAN = (
    *IN_REGISTERS,
    ORDINARY_FLOPS.at_most(
        10, "A score takes too much arithmetic. Its weight needs only one FMA and one `exp2f`, and no `expf`."
    ),
    ORDINARY_FLOPS.should_be_at_most(
        5, "One FMA and one `exp2f` for each weight, and the rest once for 64 keys, would take fewer."
    ),
)

LAB = Definition(
    title="Lab 14: Attention",
    problem=PROBLEM,
    passes=(
        Pass(
            "naive",
            "Three kernels",
            "worked",
            "The matrix of scores is far larger than all that goes in or out.",
        ),
        Pass(
            "fuse",
            "Fuse, with an online softmax",
            "counted",
            "If old sums shrink when the maximum grows, a score can be used at once and forgotten.",
            (*FUSED, NO_LOCAL_MEMORY),
            predict=GLOBAL_STORES,
        ),
        Pass(
            "tensor",
            "Both products on the tensor cores",
            "counted",
            "A warp's 32 queries and a tile of keys make two small matrix products.",
            (*ON_TENSOR_CORES, NO_LOCAL_MEMORY),
            predict=SHARED_STORES,
        ),
        Pass(
            "quads",
            "The softmax where the scores are",
            "counted",
            "Four lanes hold a whole row of scores, so two shuffles can replace the trip to shared memory.",
            (
                *IN_QUADS,
                DETOUR.at_most(
                    3.75,
                    "More than q, k, v and the weights, as halves, goes through shared memory. "
                    "The scores can stay where `mma` put them.",
                ),
            ),
            predict=SHUFFLES,
        ),
        Pass(
            "registers",
            "Keep the weights in registers",
            "counted",
            "The sums of one product lie in just the lanes where the next product wants its left side.",
            IN_REGISTERS,
            predict=SHARED_STORES,
        ),
        Pass(
            "exp2",
            "A cheaper exponential",
            "counted",
            "The card works out powers of 2, and one FMA can do all that comes before.",
            LEAN,
            predict=ORDINARY_FLOPS,
        ),
        Pass(
            "overlap",
            "Fetch the next tiles early",
            "counted",
            "The next keys and values can travel while the present ones are used.",
            (*LEAN, COPIES_OVERLAP),
            predict=OVERLAP,
        ),
    ),
    shown=(GLOBAL_STORES, GLOBAL_LOADS, TENSOR_SHARE, SHARED_STORES, ORDINARY_FLOPS, OVERLAP),
    questions={
        "quad": (
            "The four lanes of a quad agree on the maximum at every step, but add up their totals only once, "
            "at the end. Why is that enough for the totals? Why can each lane not keep its own maximum too?"
        ),
        "half": (
            "The weights are rounded to float16 before they have been divided by their total. Why is that "
            "safe, and for a row of 32,768 keys even better than dividing first?"
        ),
        "decode": (
            "When a language model writes, each head has one new query and thousands of keys. Which roof "
            "limits attention then? What would you change in the kernel?"
        ),
    },
)
