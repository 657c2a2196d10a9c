# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201, B023
"""Kernels that the model is not built on. Whoever mends a miss here says so in docs/estimates.md."""

import math
from pathlib import Path

import numpy as np
from numba import cuda, float32

from benchmarks.estimates.launches import M, Timed, floats, integers, kernels_of, zeros

c = kernels_of(Path(__file__).with_suffix(".cu"))
i32 = np.int32


@cuda.jit
def momentum(weights, speed, gradient):
    for i in range(cuda.grid(1), weights.size, cuda.gridsize(1)):
        speed[i] = 0.9 * speed[i] + gradient[i]
        weights[i] -= 0.01 * speed[i]


@cuda.jit
def rotate(a, out):
    x, y = cuda.grid(2)
    out[x, a.shape[0] - 1 - y] = a[y, x]


@cuda.jit
def life(cells, out):
    x, y = cuda.grid(2)
    rows, cols = cells.shape
    around = 0
    for j in range(-1, 2):
        for i in range(-1, 2):
            around += cells[(y + j) % rows, (x + i) % cols]
    out[y, x] = around == 3 or (around == 4 and cells[y, x] == 1)


@cuda.jit
def wave(before, now, after):
    x, y, z = cuda.grid(3)
    n = now.shape[0] - 1
    if 0 < x < n and 0 < y < n and 0 < z < n:
        around = now[z, y, x - 1] + now[z, y, x + 1] + now[z, y - 1, x] + now[z, y + 1, x]
        around += now[z - 1, y, x] + now[z + 1, y, x]
        after[z, y, x] = 1.4 * now[z, y, x] - before[z, y, x] + 0.1 * around


@cuda.jit
def haversine(lat, lon, out):
    i = cuda.grid(1)
    a = math.sin(lat[i]) ** 2 + math.cos(lat[i]) * math.sin(lon[i]) ** 2
    out[i] = math.atan2(math.sqrt(a), math.sqrt(abs(1 - a)))


@cuda.jit
def darts(hits, throws):
    state, inside = np.uint32(cuda.grid(1) * 7919 + 1), 0
    for _ in range(throws):
        state = np.uint32(state * np.uint32(1664525) + np.uint32(1013904223))
        x, y = float32(state >> 16) / float32(65536), float32(state & 65535) / float32(65536)
        inside += x * x + y * y < 1
    hits[cuda.grid(1)] = inside


@cuda.jit
def is_prime(out, first, step):
    n, d = first + cuda.grid(1) * step, 2
    while d * d <= n and n % d:
        d += 1
    out[cuda.grid(1)] = d * d > n


@cuda.jit
def group_sums(keys, values, out):
    i = cuda.grid(1)
    cuda.atomic.add(out, keys[i], values[i])


@cuda.jit
def smooth(a, out):
    series, level = cuda.grid(1), float32(0)
    for t in range(a.shape[1]):
        level += float32(0.1) * (a[series, t] - level)
        out[series, t] = level


@cuda.jit
def edit_distance(words, out):
    i = cuda.grid(1)
    row = cuda.local.array(33, np.int32)
    for k in range(words.shape[1] + 1):
        row[k] = k
    for j in range(words.shape[1]):
        corner, row[0] = row[0], j + 1
        for k in range(words.shape[1]):
            best = min(row[k] + 1, row[k + 1] + 1, corner + (words[i, j] != words[0, k]))
            corner, row[k + 1] = row[k + 1], best
    out[i] = row[words.shape[1]]


@cuda.jit
def distances(points, out):
    j, i = cuda.grid(2)
    total = float32(0)
    for d in range(points.shape[1]):
        total += abs(points[i, d] - points[j, d])
    out[i, j] = total


def moving_data():
    n = 24 * M
    for block, each in ((48, 1), (160, 1), (512, 1), (64, 4), (256, 8)):
        arrays = lambda: (floats(n), floats(n, 1), floats(n, 2), zeros(n), i32(n))  # noqa: E731
        yield Timed(
            "blend", f"{block} x {each}", c("blend", EACH=each), -(-n // block // each), block, arrays
        )
    for grid, block in ((40, 128), (264, 96), (264, 512), (n // 384, 384)):
        yield Timed(
            "momentum", f"{grid} x {block}", momentum, grid, block, lambda: (zeros(n), zeros(n), floats(n))
        )
    for way, pixel, plane in (("interleaved", 3, 1), ("planes", 1, n)):
        yield Timed(
            "grey",
            way,
            c("grey"),
            n // 256,
            256,
            lambda p=pixel, q=plane: (integers(3 * n, 256, "u1"), zeros(n, "u1"), i32(p), i32(q)),
        )
    for width in (1, 3, 12):
        yield Timed(
            "field",
            f"of {width}",
            c("field"),
            6 * M // 192,
            192,
            lambda w=width: (zeros(6 * M * w, "f8"), zeros(6 * M), i32(w)),
        )
    for block in ((32, 4), (8, 32), (2, 128)):
        yield Timed(
            "rotate",
            f"{block}",
            rotate,
            (6144 // block[0], 3072 // block[1]),
            block,
            lambda: (floats((3072, 6144)), zeros((6144, 3072))),
        )
    for rows in (2**11, M):
        arrays = lambda r=rows: (floats(64 * r), integers(M // 2, r), zeros(32 * M))  # noqa: E731
        yield Timed(f"embed {rows}", "threads", c("embed_threads"), M // 256, 128, arrays)
        yield Timed(f"embed {rows}", "rows", c("embed_rows"), M // 8, 256, arrays)
    for bits in (19, 24):
        for gathers in (0, 1):
            yield Timed(
                f"reverse {bits} bits",
                f"gathers {gathers}",
                c("reverse_bits", GATHERS=gathers),
                2**bits // 256,
                256,
                lambda b=bits: (floats(2 << b), zeros(2 << b), i32(b)),
            )
    for nodes in (2**17, 8 * M):
        yield Timed(
            "walk",
            f"among {nodes}",
            c("walk"),
            256,
            128,
            lambda s=nodes: (integers(4 * s, s), zeros(M, "i4"), i32(200)),
        )
    for order in "CF":
        yield Timed(
            "smooth",
            order,
            smooth,
            128,
            64,
            lambda o=order: (np.asarray(floats((8192, 2048)), order=o), np.zeros((8192, 2048), "f4", o)),
        )
    for lanes in (1, 4, 32):
        yield Timed(
            "normalize",
            f"{lanes} lanes",
            c("normalize", LANES=lanes),
            2**15 * lanes // 128,
            128,
            lambda: (floats(768 << 15), zeros(768 << 15), i32(768)),
        )


def contending():
    for cells, copies in ((64, 1), (64, 32), (2**16, 1)):
        yield Timed(
            f"deposit on {cells}",
            f"{copies} copies",
            c("deposit", COPIES=copies),
            2 * M // 256,
            256,
            lambda s=cells: (floats(2 * M), zeros(32 * s), i32(s)),
        )
    for way, grid in ((1, 2**16), (2, 2**16), (1, 1024), (2, 1024), (2, 66)):
        yield Timed(
            "largest",
            f"way {way}, {grid} blocks",
            c("largest", WAY=way),
            grid,
            256,
            lambda: (integers(16 * M, 2**30), zeros(1, "i4"), i32(16 * M)),
        )
    for way, arrange in (("shuffled", np.asarray), ("sorted", np.sort)):
        for groups in (10, 50_000):
            yield Timed(
                f"{groups} groups",
                way,
                group_sums,
                4 * M // 128,
                128,
                lambda a=arrange, g=groups: (a(integers(4 * M, g)), floats(4 * M, 0, "f8"), zeros(g, "f8")),
            )


def computing():
    for kind, dtype in (("float", "f4"), ("double", "f8")):
        for grid, block, steps in ((8, 64, 40_000), (2048, 256, 2000)):
            yield Timed(
                f"lorenz {steps}",
                kind,
                c("lorenz", TYPE=kind),
                grid,
                block,
                lambda d=dtype, s=steps: (floats(M, 0, d), zeros(M, d), i32(s)),
            )
        yield Timed(
            "haversine",
            kind,
            haversine,
            8 * M // 256,
            256,
            lambda d=dtype: (floats(8 * M, 0, d), floats(8 * M, 1, d), zeros(8 * M, d)),
        )
    for binary in (0, 1):
        yield Timed(
            "divisor",
            f"binary {binary}",
            c("divisor", BINARY=binary),
            8 * M // 256,
            256,
            lambda: (integers(8 * M + 1, 2**31, "u4"), zeros(8 * M, "u4")),
        )
    for run in (1, 32):
        yield Timed(
            "roles",
            f"runs of {run}",
            c("roles"),
            2 * M // 128,
            128,
            lambda r=run: (floats(2 * M), zeros(2 * M), i32(r)),
        )
    for function in ("sincosf", "__sincosf"):
        yield Timed(
            "fourier",
            function,
            c("fourier", SINCOS=function),
            512,
            128,
            lambda: (floats(4096), zeros(2**17), i32(4096)),
        )
    for grid in (32, 256, 4096):
        yield Timed("darts", f"{grid} blocks", darts, grid, 128, lambda g=grid: (zeros(M, "i4"), 2**21 // g))
    yield Timed("primes", "Numba", is_prime, M // 256, 256, lambda: (zeros(M, "u1"), 100_001, 2))
    for bins in (8, 64, 256):
        yield Timed(
            "own counts",
            f"{bins} bins",
            c("own_counts", BINS=bins),
            1024,
            256,
            lambda: (integers(32 * M, 256, "u1"), zeros(M, "i4")),
        )
    yield Timed(
        "edit distance",
        "Numba",
        edit_distance,
        2048,
        128,
        lambda: (integers(8 * M, 4, "u1").reshape(-1, 32), zeros(M, "i4")),
    )


def reusing():
    for pad in (0, 1, 4):
        yield Timed(
            "row scans",
            f"padded by {pad}",
            c("row_scans", PAD=pad),
            4096,
            64,
            lambda: (floats(16 * M), zeros(16 * M)),
        )
    for staged in (0, 1):
        yield Timed(
            "filter",
            f"staged {staged}",
            c("filter", STAGED=staged),
            16 * M // 256,
            256,
            lambda: (floats(16 * M + 32), floats(33), zeros(16 * M)),
        )
    for block in ((32, 8), (4, 16)):
        yield Timed(
            "life",
            f"{block}",
            life,
            (4096 // block[0], 4096 // block[1]),
            block,
            lambda: (integers(16 * M, 2, "u1").reshape(4096, -1), zeros((4096, 4096), "u1")),
        )
    for block in ((64, 2, 2), (8, 8, 8), (1, 8, 16)):
        shape = (256,) * 3
        yield Timed(
            "wave",
            f"{block}",
            wave,
            tuple(256 // side for side in block),
            block,
            lambda: (floats(shape, 0, "f8"), floats(shape, 1, "f8"), zeros(shape, "f8")),
        )
    for order in "CF":
        yield Timed(
            "distances",
            order,
            distances,
            (128, 512),
            (32, 8),
            lambda o=order: (np.asarray(floats((4096, 48)), order=o), zeros((4096, 4096))),
        )
    for each in (1, 2, 4):
        yield Timed(
            "shortest",
            f"{each} x {each}",
            c("shortest", EACH=each),
            (96 // each,) * 2,
            (16, 16),
            lambda: (floats(1536**2), zeros(1536**2), i32(1536)),
        )
    for pad in (0, 8):
        yield Timed(
            "gram",
            f"padded by {pad}",
            c("gram", PAD=pad),
            (48, 48),
            128,
            lambda: (floats(3072 * 1024, 0, "f2"), zeros(3072**2), i32(3072), i32(1024)),
        )


LAUNCHES = [*moving_data(), *contending(), *computing(), *reusing()]
