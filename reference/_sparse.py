"""Sparse test matrices for lab 15. The rows' lengths are metadata, and the entries are not."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._inputs import signed

LONGEST_ROW = 50_000
MOST_NONZEROS = 10**9


def with_lengths(
    lengths_of: Callable[[np.random.Generator, int], np.ndarray],
) -> Callable[..., dict[str, Any]]:
    def make_metadata(rng: np.random.Generator, nodes: int, **_: Any) -> dict[str, Any]:
        offsets = np.zeros(nodes + 1, np.int32)
        np.cumsum(lengths_of(rng, nodes), out=offsets[1:])
        return {"offsets": offsets, "nodes + 1": nodes + 1, "nonzeros": int(offsets[-1])}

    return make_metadata


@with_lengths
def power_law(rng: np.random.Generator, nodes: int) -> np.ndarray:
    """The same in every case of one size, so that their times can be compared."""
    return np.minimum(np.random.default_rng(0).zipf(1.9, nodes), min(nodes, LONGEST_ROW))


@with_lengths
def by_rank(rng: np.random.Generator, nodes: int) -> np.ndarray:
    """A power law in which chance decides only the order: the k-th longest row has nodes // k entries."""
    return rng.permutation(nodes // np.arange(1, nodes + 1))


@with_lengths
def no_entries(rng: np.random.Generator, nodes: int) -> np.ndarray:
    return np.zeros(nodes, np.int32)


@with_lengths
def with_empty_rows(rng: np.random.Generator, nodes: int) -> np.ndarray:
    """Empty rows at both ends, here and there, and for half the matrix on end."""
    lengths = np.minimum(rng.zipf(1.6, nodes) - 1, 150)
    lengths[:3] = lengths[-3:] = lengths[nodes // 4 : 3 * nodes // 4] = 0
    return lengths


@with_lengths
def on_the_edges(rng: np.random.Generator, nodes: int) -> np.ndarray:
    """Rows that end at every multiple of 256 entries, each of those with an empty row after it."""
    return np.resize([1, 31, 32, 33, 64, 95, 0, 256, 0], nodes)


@with_lengths
def one_huge_row(rng: np.random.Generator, nodes: int) -> np.ndarray:
    lengths = np.ones(nodes, np.int32)
    lengths[nodes // 3] = nodes
    return lengths


@with_lengths
def crowded(rng: np.random.Generator, nodes: int) -> np.ndarray:
    """Some 18 entries in a row on average, though a third of the rows are empty."""
    return np.minimum(rng.zipf(1.48, nodes) - 1, 150)


@with_lengths
def at_the_limit(rng: np.random.Generator, nodes: int) -> np.ndarray:
    return np.full(nodes, MOST_NONZEROS // nodes)


def rows_of(offsets: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(offsets.size - 1, dtype=np.int32), np.diff(offsets))


def columns_near(rng: np.random.Generator, offsets: np.ndarray, reach: int) -> np.ndarray:
    columns = rows_of(offsets)
    columns += rng.integers(-reach, reach, columns.size, np.int32)
    return np.mod(columns, offsets.size - 1, out=columns)


def anywhere(rng: np.random.Generator, nodes: int, nonzeros: int, **_: Any) -> dict[str, np.ndarray]:
    columns = rng.integers(nodes, size=nonzeros, dtype=np.int32)
    return {"columns": columns, "values": signed(rng, nonzeros), "x": signed(rng, nodes)}


def near_the_diagonal(
    rng: np.random.Generator, nodes: int, nonzeros: int, offsets: np.ndarray, **_: Any
) -> dict[str, np.ndarray]:
    return {
        "columns": columns_near(rng, offsets, 512),
        "values": signed(rng, nonzeros),
        "x": signed(rng, nodes),
    }


def links_from(columns: np.ndarray, nodes: int) -> dict[str, np.ndarray]:
    """PageRank's inputs: each node shares its rank equally among its links."""
    links_out = np.bincount(columns, minlength=nodes)
    shares = (1 / np.maximum(links_out, 1)).astype(np.float32)
    return {"columns": columns, "values": shares[columns], "dangling": (links_out == 0).astype(np.uint8)}


def any_links(rng: np.random.Generator, nodes: int, nonzeros: int, **_: Any) -> dict[str, np.ndarray]:
    return links_from(rng.integers(nodes, size=nonzeros, dtype=np.int32), nodes)


def half_dangling(rng: np.random.Generator, nodes: int, nonzeros: int, **_: Any) -> dict[str, np.ndarray]:
    linking = rng.permutation(nodes - 1)[: nodes // 2].astype(np.int32)  # the last node always dangles
    return links_from(rng.choice(linking, nonzeros), nodes)


def short_links(rng: np.random.Generator, nodes: int, offsets: np.ndarray, **_: Any) -> dict[str, np.ndarray]:
    """Rank spreads slowly along these, so every iteration shows in the result."""
    return links_from(columns_near(rng, offsets, 4), nodes)
