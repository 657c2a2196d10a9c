# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201, ANN202, B023
"""The kernels whose misses were looked into while the model was built."""

import itertools
import math
from functools import partial
from pathlib import Path

import numpy as np
from numba import cuda, float32

from benchmarks.estimates.launches import M, Timed, floats, integers, kernels_of, zeros

c = kernels_of(Path(__file__).with_suffix(".cu"))
i32 = np.int32
N = 32 * M


@cuda.jit
def triad(a, b, out):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[i] = a[i] + 3.0 * b[i]


@cuda.jit
def scale(a, out, swap):
    x, y = cuda.grid(2)
    if swap:
        x, y = y, x
    if y < a.shape[0] and x < a.shape[1]:
        out[y, x] = 2 * a[y, x]


@cuda.jit
def scale_flat(a, out):
    i = cuda.grid(1)
    row, col = i // a.shape[1], i % a.shape[1]
    out[row, col] = 2 * a[row, col]


@cuda.jit
def jacobi(a, out):
    x, y = cuda.grid(2)
    if 0 < y < a.shape[0] - 1 and 0 < x < a.shape[1] - 1:
        out[y, x] = 0.25 * (a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1])


@cuda.jit
def product(a, b, out):
    col, row = cuda.grid(2)
    total = 0.0
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, col]
    out[row, col] = total


@cuda.jit
def product_tiled(a, b, out):
    left, right = cuda.shared.array((16, 16), float32), cuda.shared.array((16, 16), float32)
    col, row = cuda.grid(2)
    x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, float32(0)
    for start in range(0, a.shape[1], 16):
        left[y, x], right[y, x] = a[row, start + x], b[start + y, col]
        cuda.syncthreads()
        for k in range(16):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    out[row, col] = total


@cuda.jit
def options(price, years, out):
    i = cuda.grid(1)
    s, t = price[i] + 0.5, years[i] + 0.1
    d = (math.log(s) + 0.07 * t) / (0.3 * math.sqrt(t))
    out[i] = s * math.erfc(-d) - math.exp(-0.02 * t) * math.erfc(0.3 * math.sqrt(t) - d)


@cuda.jit
def collatz(out):
    n, steps = cuda.grid(1) + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    out[cuda.grid(1)] = steps


@cuda.jit
def median(a, out):
    i = cuda.grid(1)
    window = cuda.local.array(15, float32)
    for k in range(15):
        value, j = a[i + k], k
        while j > 0 and window[j - 1] > value:
            window[j] = window[j - 1]
            j -= 1
        window[j] = value
    out[i] = window[7]


@cuda.jit
def column_sums(a, out):
    col, total = cuda.grid(1), float32(0)
    for row in range(cuda.blockIdx.y, a.shape[0], cuda.gridDim.y):
        total += a[row, col]
    cuda.atomic.add(out, col, total)


@cuda.jit
def column_atomics(a, out):
    col, row = cuda.grid(2)
    cuda.atomic.add(out, col, a[row, col])


@cuda.jit
def nearest(points, centres, out):
    i = cuda.grid(1)
    best, least = 0, float32(1e30)
    for k in range(centres.shape[0]):
        distance = float32(0)
        for d in range(points.shape[1]):
            distance += (points[i, d] - centres[k, d]) ** 2
        if distance < least:
            best, least = k, distance
    out[i] = best


@cuda.jit
def sparse_rows(starts, columns, x, out):
    row, total = cuda.grid(1), float32(0)
    for k in range(starts[row], starts[row + 1]):
        total += x[columns[k]]
    out[row] = total


@cuda.jit
def running_sum(a, out):
    total = float32(0)
    for i in range(a.size):
        total += a[i]
        out[i] = total


def sparse(mean):
    starts = np.append(0, np.cumsum(integers(16 * M // mean, 2 * mean))).astype(i32)
    return starts, integers(17 * M, M), floats(M), zeros(len(starts) - 1)


def streaming():
    def vectors(n=N):
        return floats(n), floats(n, 1), zeros(n), i32(n)

    for block in (32, 64, 96, 128, 256, 1024):
        yield Timed("triad", f"blocks of {block}", c("triad"), -(-N // block), block, vectors)
    for grid, block in ((16, 256), (132, 64), (132, 256), (132, 1024), (200, 1024), (1056, 256), (8192, 128)):
        yield Timed("triad", f"loop {grid} x {block}", c("triad_loop"), grid, block, vectors)
    for kb in (40, 100):
        yield Timed("triad", f"{kb} KB unused", c("triad"), N // 256, 256, vectors, kb * 1024)
    for each in (4, 16, 256):
        yield Timed("triad", f"chunks of {each}", c("triad_chunks"), N // 256 // each, 256, vectors)
    for grid in (64, 1024, N // 256):
        yield Timed("triad", f"Numba, {grid} blocks", triad, grid, 256, lambda: vectors()[:3])
    for n in (2**10, 2**18, M, 4 * M):
        yield Timed(f"triad of {n}", "plain", c("triad"), n // 256, 256, partial(vectors, n))
    for kind, dtype, size in (
        ("char", "i1", 1),
        ("short", "i2", 2),
        ("float", "f4", 4),
        ("float4", "f4", 16),
    ):
        count = 4 * N // size
        arguments = lambda d=dtype, n=count: (floats(N).view(d), zeros(N).view(d), i32(n))  # noqa: E731
        yield Timed("copy", kind, c("copy", TYPE=kind), count // 512, 512, arguments)
    for s in (1, 2, 8, 16, 33):
        n = 4 * M
        yield Timed(
            "strided read",
            f"{s}",
            c("strided"),
            n // 256,
            256,
            lambda s=s: (floats(33 * n), zeros(n), i32(n), i32(s)),
        )
        yield Timed(
            "strided write", f"{s}", c("fill"), n // 256, 256, lambda s=s: (zeros(33 * n), i32(n), i32(s))
        )
    for way, apart, step in (("structs", 1, 6), ("arrays", 8 * M, 1)):
        yield Timed(
            "particles",
            way,
            c("particles"),
            8 * M // 256,
            256,
            lambda a=apart, s=step: (floats(48 * M), i32(8 * M), i32(a), i32(s)),
        )
    side = 4096
    for block, swap in (
        ((32, 8), 0),
        ((16, 16), 0),
        ((8, 8), 0),
        ((4, 64), 0),
        ((32, 32), 0),
        ((32, 8), 1),
        ((16, 16), 1),
        ((256, 1), 1),
    ):
        grid = side // block[0], side // block[1]
        yield Timed(
            "scale",
            f"{block}, swap {swap}",
            scale,
            grid,
            block,
            lambda s=swap: (floats((side, side)), zeros((side, side)), s),
        )
    yield Timed(
        "scale",
        "flat",
        scale_flat,
        side * side // 256,
        256,
        lambda: (floats((side, side)), zeros((side, side))),
    )


def irregular():
    n = 16 * M
    for size in (2**10, 2**15, M, 8 * M, 64 * M):
        yield Timed(
            "gather",
            f"from {size}",
            c("gather"),
            n // 256,
            256,
            lambda s=size: (floats(s), integers(n, s), zeros(n), i32(n)),
        )
    for size in (M, 64 * M):
        yield Timed(
            "scatter",
            f"to {size}",
            c("scatter"),
            n // 256,
            256,
            lambda s=size: (floats(n), integers(n, s), zeros(s), i32(n)),
        )
    for kind, dtype in (("int", "i4"), ("float", "f4")):
        for bins in (1, 16, 256, 4096, M, 32 * M):

            def arguments(b=bins, d=dtype):
                return integers(4 * M, b), zeros(b, d), i32(4 * M)

            yield Timed(f"{bins} bins", kind, c("tally", TYPE=kind), 4 * M // 256, 256, arguments)
            if bins <= 4096:
                yield Timed(
                    f"{bins} bins",
                    f"shared {kind}",
                    c("tally_shared", TYPE=kind),
                    528,
                    256,
                    lambda a=arguments, b=bins: (*a(), i32(b)),
                )
    yield Timed(
        "compact",
        "atomic",
        c("compact"),
        n // 256,
        256,
        lambda: (floats(n), zeros(16 * n), zeros(1, "i4"), i32(n)),
    )
    for way in range(3):
        for grid, block in ((n // 256, 256), (n // 1024, 1024), (528, 256))[way == 0 :]:
            yield Timed(
                "dot",
                f"way {way}, {grid} x {block}",
                c("dot", WAY=way),
                grid,
                block,
                lambda: (floats(n), floats(n, 1), zeros(1), i32(n)),
            )
    for size in (2**12, M, 64 * M):
        for grid, block in ((1, 32), (528, 256)):
            yield Timed(
                f"follow {grid}",
                f"in {size}",
                c("follow"),
                grid,
                block,
                lambda s=size: (integers(max(s, M), s), zeros(M, "i4"), i32(300)),
            )
    for size in (2**12, 16 * M):
        yield Timed(
            "search",
            f"in {size}",
            c("search"),
            4 * M // 256,
            256,
            lambda s=size: (np.arange(s, dtype=i32), integers(4 * M, s), zeros(4 * M, "i4"), i32(s)),
        )
    for mean in (4, 64):
        yield Timed(
            "sparse rows", f"of {mean}", sparse_rows, 16 * M // mean // 128, 128, partial(sparse, mean)
        )
    matrix = lambda: (floats((8192, 4096)), zeros(4096))  # noqa: E731
    for parts in (1, 16, 256):
        yield Timed("column sums", f"{parts} parts", column_sums, (32, parts), 128, matrix)
    yield Timed("column sums", "atomics", column_atomics, (32, 8192), 128, matrix)


def arithmetic():
    def vectors(n, dtype, times):
        return floats(n, 0, dtype), zeros(n, dtype), i32(n), i32(times)

    for kind, dtype in (("float", "f4"), ("double", "f8")):
        for n, terms in ((16 * M, 16), (4 * M, 500), (132 * 128, 50_000), (32, 100_000)):
            yield Timed(
                f"horner {terms}",
                kind,
                c("horner", TYPE=kind),
                -(-n // 128),
                min(n, 128),
                partial(vectors, n, dtype, terms),
            )
        for step in ("sin(x)+1", "exp(-x)", "1/(x+1)", "sqrt(x+1)", "pow(x+1,(TYPE)0.3)", "tanh(x)+1"):
            yield Timed(
                step,
                kind,
                c("repeat", TYPE=kind, STEP=step),
                2 * M // 256,
                256,
                partial(vectors, 2 * M, dtype, 40),
            )
    for job, step in (
        ("sin(x)+1", "__sinf(x)+1"),
        ("exp(-x)", "__expf(-x)"),
        ("scale by 0.9", "x*0.9+0.1"),
        ("scale by 0.9", "x*0.9f+0.1f"),
    ):
        yield Timed(
            job,
            step,
            c("repeat", TYPE="float", STEP=step),
            2 * M // 256,
            256,
            partial(vectors, 2 * M, "f4", 40),
        )
    for kind, dtype in (("unsigned", "u4"), ("size_t", "u8")):
        for step in ("(x^x>>13)*2654435761u+k", "(x*48271+k)%(n-1)"):
            yield Timed(
                step,
                kind,
                c("repeat", TYPE=kind, STEP=step),
                M // 256,
                256,
                lambda d=dtype: (integers(M, M, d), zeros(M, d), i32(M), i32(200)),
            )
    for shift in (0, 4, 5):
        yield Timed(
            "branches",
            f"runs of {2**shift}",
            c("branches"),
            4 * M // 256,
            256,
            lambda s=shift: (floats(4 * M), zeros(4 * M), i32(200), i32(s)),
        )
    for kind, block in (("float", (16, 16)), ("float", (256, 1)), ("double", (16, 16))):
        yield Timed(
            "mandelbrot",
            f"{kind} {block}",
            c("mandelbrot", TYPE=kind),
            (2048 // block[0], 2048 // block[1]),
            block,
            lambda: (zeros(4 * M, "i4"), i32(2048), i32(500)),
        )
    for size, sharing in ((16, 1), (16, 32), (256, 1), (256, 32)):
        yield Timed(
            "private table",
            f"{size}, shared by {sharing}",
            c("private_table", SIZE=size, SHARING=sharing),
            M // 512,
            256,
            lambda: (integers(M, M), zeros(M), i32(200)),
        )
    for kind, stride in (
        ("float", 1),
        ("float", 2),
        ("float", 8),
        ("float", 32),
        ("double", 1),
        ("double", 4),
    ):
        yield Timed(
            "banks",
            f"{kind}, stride {stride}",
            c("banks", TYPE=kind),
            4096,
            256,
            lambda s=stride: (zeros(M), i32(s), i32(256)),
        )
    for tiled in (0, 1):
        for inverse in ("rsqrtf(d*d*d)", "(1/sqrtf(d*d*d))"):
            yield Timed(
                "bodies",
                f"tiled {tiled}, {inverse}",
                c("bodies", TILED=tiled, INVERSE=inverse),
                128,
                256,
                lambda: (floats(2**17), zeros(2**15), i32(2**15)),
            )
    for block in (128, 1024):
        yield Timed(
            "bitonic", f"{block}", c("bitonic"), 4 * M // block, block, lambda: (floats(4 * M), zeros(4 * M))
        )
    yield Timed("triangle", "plain", c("triangle"), 512, 128, lambda: (floats(2**16), zeros(2**16)))
    yield Timed(
        "options",
        "Numba",
        options,
        8 * M // 256,
        256,
        lambda: (floats(8 * M), floats(8 * M, 1), zeros(8 * M)),
    )
    yield Timed("collatz", "Numba", collatz, 2 * M // 256, 256, lambda: (zeros(2 * M, "i4"),))
    yield Timed("median", "Numba", median, 4 * M // 128, 128, lambda: (floats(4 * M + 15), zeros(4 * M)))
    yield Timed("running sum", "Numba", running_sum, 1, 1, lambda: (floats(2**17), zeros(2**17)))
    for order in "CF":
        yield Timed(
            "nearest",
            order,
            nearest,
            M // 256,
            256,
            lambda o=order: (np.asarray(floats((M, 16)), order=o), floats((32, 16), 1), zeros(M, "i4")),
        )


def reuse():
    for block, depth in (((32, 8), 1), ((8, 8), 1), ((128, 4), 1), ((32, 8), 32), ((32, 4), 384)):
        grid = 384 // block[0], 384 // block[1], 384 // depth
        yield Timed(
            "heat",
            f"{block} x {depth}",
            c("heat", DEPTH=depth),
            grid,
            block,
            lambda: (floats(384**3), zeros(384**3), i32(384)),
        )
    n = 4096
    for block in ((16, 16), (128, 1), (2, 64)):
        yield Timed(
            "jacobi",
            f"{block}",
            jacobi,
            (n // block[0], n // block[1]),
            block,
            lambda: (floats((n, n)), zeros((n, n))),
        )
    for radius in ("3", "radius"):
        yield Timed(
            "convolve",
            radius,
            c("convolve", RADIUS=radius),
            (n // 32, n // 8),
            (32, 8),
            lambda: (floats(n * n), floats(256), zeros(n * n), i32(n), i32(3)),
        )
    vector = lambda: (floats(4 * n * n), floats(2 * n, 1), zeros(2 * n), i32(2 * n))  # noqa: E731
    yield Timed("matvec", "rows", c("matvec_threads"), 64, 128, lambda: (*vector(), i32(2 * n), i32(1)))
    yield Timed("matvec", "columns", c("matvec_threads"), 64, 128, lambda: (*vector(), i32(1), i32(2 * n)))
    yield Timed("matvec", "warps", c("matvec_warps"), 1024, 256, vector)

    def matrices(dtype="f4", out="f4", n=2048):
        return floats((n, n), 0, dtype), floats((n, n), 1, dtype), zeros((n, n), out), i32(n)

    for block, swap in ((16, 0), (32, 0), (16, 1)):
        yield Timed(
            "product",
            f"{block}, swap {swap}",
            c("product", TYPE="float", SWAP=swap),
            (2048 // block,) * 2,
            (block, block),
            matrices,
        )
    yield Timed(
        "product",
        "double",
        c("product", TYPE="double", SWAP=0),
        (128, 128),
        (16, 16),
        partial(matrices, "f8", "f8"),
    )
    for tile in (8, 16, 32):
        yield Timed(
            "product",
            f"tiles of {tile}",
            c("product_tiled", TILE=tile),
            (2048 // tile,) * 2,
            (tile, tile),
            matrices,
        )
    for way, kernel in (("Numba", product), ("Numba tiles", product_tiled)):
        yield Timed("product", way, kernel, (128, 128), (16, 16), lambda: matrices()[:3])
    for tiles in (1, 2, 4):
        yield Timed(
            "product",
            f"wmma {tiles}",
            c("product_wmma", TILES=tiles),
            (64 // tiles,) * 2,
            (64, 2),
            partial(matrices, "f2"),
        )


def own_stretches():
    def data(threads, length):
        return floats(threads * length), zeros(threads * length), i32(length)

    for writes, length, warps in itertools.product((0, 1), (72, 256), (16, 32, 64)):
        job, blocks = f"own stretches of {length}, {warps} warps, writes {writes}", 132 * warps // 4
        yield Timed(
            job, "plain", c("own_stretch", WRITES=writes), blocks, 128, partial(data, 128 * blocks, length)
        )


LAUNCHES = [*streaming(), *irregular(), *arithmetic(), *reuse(), *own_stretches()]
