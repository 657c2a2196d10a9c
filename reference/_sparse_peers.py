"""Lab 15's problems from library calls. Each function sets up, untimed, and returns what is to be timed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ._cusparse import CSR_ALGORITHMS, Product

Work = Callable[[], object]


def fastest(*ways: Work) -> Work:
    from kernellab.gpu.timing import measure

    return min(ways, key=lambda way: measure(way).p50)


def cusparse(offsets: Any, columns: Any, values: Any, x: Any, y: Any) -> Work:
    return fastest(*(Product(offsets, columns, values, x, y, algorithm) for algorithm in CSR_ALGORITHMS))


def gather_then_reduce(offsets: Any, columns: Any, values: Any, x: Any, y: Any) -> Work:
    """CuPy can sum rows of unequal lengths with atomics, or as the differences of a running sum."""
    import cupy

    products = cupy.empty_like(values)
    rows = cupy.asarray(np.repeat(np.arange(y.size, dtype=np.int32), np.diff(offsets.get())))
    running = cupy.zeros(values.size + 1, np.float64)  # in float32 the differences would be noise
    at_offsets = cupy.empty(offsets.size, np.float64)

    def gather() -> None:
        cupy.take(x, columns, out=products)
        cupy.multiply(products, values, out=products)

    def with_atomics() -> None:
        gather()
        y.fill(0)
        cupy.add.at(y, rows, products)

    def with_a_scan() -> None:
        gather()
        cupy.cumsum(products, dtype=np.float64, out=running[1:])
        cupy.take(running, offsets, out=at_offsets)
        cupy.subtract(at_offsets[1:], at_offsets[:-1], out=y)

    return fastest(with_atomics, with_a_scan)


def pagerank_loop(
    product: Callable[..., Work],
    offsets: Any,
    columns: Any,
    values: Any,
    dangling: Any,
    rank: Any,
    damping: float,
    iterations: int,
) -> Work:
    import cupy

    rank.fill(1 / rank.size)
    sums = cupy.empty_like(rank)
    multiply = product(offsets, columns, values, rank, sums)
    dead_ends = cupy.flatnonzero(dangling)
    held, lost = cupy.empty(dead_ends.size, np.float32), cupy.zeros((), np.float32)
    update = cupy.ElementwiseKernel(
        "float32 sum, float32 lost, float32 damping, float32 share",
        "float32 rank",
        "rank = damping * (sum + lost * share) + (1 - damping) * share",
        "update_ranks",
    )

    def run() -> None:
        rank.fill(1 / rank.size)
        for _ in range(iterations):
            multiply()
            if dead_ends.size:
                cupy.take(rank, dead_ends, out=held).sum(out=lost)
            update(sums, lost, damping, np.float32(1 / rank.size), rank)

    return run


cusparse_loop = partial(pagerank_loop, cusparse)
gather_then_reduce_loop = partial(pagerank_loop, gather_then_reduce)


def cusparse_graph(*arguments: Any) -> Work:
    import cupy

    run = cusparse_loop(*arguments)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream() as stream:
        run()  # compiles and allocates, so that the capture need not
        stream.synchronize()
        stream.begin_capture()
        run()
        graph = stream.end_capture()
    return partial(_replay, graph, run)


def _replay(graph: Any, owner_of_its_arrays: Work) -> None:
    graph.launch()
