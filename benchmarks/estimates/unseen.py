# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201
"""Kernels from applications, written without sight of the estimator or of any estimate.

Each job is a function of its size, so that it can also be run small on the emulator.
"""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numba import cuda, float32, float64

from benchmarks.estimates.launches import M, Timed, floats, integers, kernels_of, zeros

c = kernels_of(Path(__file__).with_suffix(".cu"))
i32 = np.int32
Ways = Iterator[Timed]
LEAVES, CENTRES, FEATURES, GROUPS = 128, 32, 16, 16


@cuda.jit
def gamma_power(image, out):
    i = cuda.grid(1)
    if i < image.size:
        out[i] = 255 * (image[i] / 255) ** 0.4545


@cuda.jit
def gamma_table(image, table, out):
    i = cuda.grid(1)
    if i < image.size:
        out[i] = table[image[i]]


def gamma(n: int = 32 * M) -> Ways:
    way, table = partial(Timed, "gamma correction"), (255 * (np.arange(256) / 255) ** 0.4545).astype("u1")
    yield way("power", gamma_power, n // 256, 256, lambda: (integers(n, 256, "u1"), zeros(n, "u1")))
    for block in (32, 512):
        yield way(
            f"table, blocks of {block}",
            gamma_table,
            n // block,
            block,
            lambda: (integers(n, 256, "u1"), table, zeros(n, "u1")),
        )


@cuda.jit(device=True)
def edge(a, y, x):
    corners, others = a[y + 1, x + 1] - a[y - 1, x - 1], a[y - 1, x + 1] - a[y + 1, x - 1]
    across = corners + others + float32(2) * (a[y, x + 1] - a[y, x - 1])
    down = corners - others + float32(2) * (a[y + 1, x] - a[y - 1, x])
    return math.sqrt(across * across + down * down)


@cuda.jit
def sobel_down(image, out):
    y, x = cuda.grid(2)
    out[y, x] = edge(image, y + 1, x + 1)


@cuda.jit
def sobel_across(image, out):
    x, y = cuda.grid(2)
    out[y, x] = edge(image, y + 1, x + 1)


@cuda.jit
def sobel_tiled(image, out):
    tile = cuda.shared.array((18, 18), float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    for j in range(ty, 18, 16):
        for i in range(tx, 18, 16):
            tile[j, i] = image[y - ty + j, x - tx + i]
    cuda.syncthreads()
    out[y, x] = edge(tile, ty + 1, tx + 1)


def sobel(side: int = 4096) -> Ways:
    def data() -> tuple:
        return floats((side + 2, side + 2)), zeros((side, side))

    for way, kernel in (("x down", sobel_down), ("x across", sobel_across), ("shared tile", sobel_tiled)):
        yield Timed("Sobel edges", way, kernel, (side // 16, side // 16), (16, 16), data)


@cuda.jit(device=True)
def put_at_expiry(strike, leaf):
    return max(strike - math.exp(float32(0.035) * float32(leaf - LEAVES // 2)), float32(0))


@cuda.jit
def tree_by_thread(strikes, prices):
    option = cuda.grid(1)
    value = cuda.local.array(LEAVES, float32)
    for j in range(LEAVES):
        value[j] = put_at_expiry(float32(0.5) + strikes[option], j)
    for level in range(LEAVES - 1, 0, -1):
        for j in range(level):
            value[j] = float32(0.49) * value[j] + float32(0.5) * value[j + 1]
    prices[option] = value[0]


@cuda.jit
def tree_by_block(strikes, prices):
    option, j = cuda.blockIdx.x, cuda.threadIdx.x
    value = cuda.shared.array(LEAVES, float32)
    own = put_at_expiry(float32(0.5) + strikes[option], j)
    for level in range(LEAVES - 1, 0, -1):
        value[j] = own
        cuda.syncthreads()
        if j < level:
            own = float32(0.49) * own + float32(0.5) * value[j + 1]
        cuda.syncthreads()
    if j == 0:
        prices[option] = own


def binomial(n: int = 2**16) -> Ways:
    way = partial(Timed, "binomial options", arguments=lambda: (floats(n), zeros(n)))
    yield way("thread each", tree_by_thread, n // 128, 128)
    yield way("block each", tree_by_block, n, LEAVES)


@cuda.jit
def assign(points, centres, labels):
    i = cuda.grid(1)
    best, label = math.inf, 0
    for k in range(centres.shape[0]):
        distance = 0.0
        for d in range(centres.shape[1]):
            distance += (points[i, d] - centres[k, d]) ** 2
        if distance < best:
            best, label = distance, k
    labels[i] = label


@cuda.jit
def assign_cached(points, centres, labels):
    i = cuda.grid(1)
    near, point = cuda.shared.array((CENTRES, FEATURES), float32), cuda.local.array(FEATURES, float32)
    for j in range(cuda.threadIdx.x, CENTRES * FEATURES, cuda.blockDim.x):
        near[j // FEATURES, j % FEATURES] = centres[j // FEATURES, j % FEATURES]
    for d in range(FEATURES):
        point[d] = points[i, d]
    cuda.syncthreads()
    best, label = float32(math.inf), 0
    for k in range(CENTRES):
        distance = float32(0)
        for d in range(FEATURES):
            gap = point[d] - near[k, d]
            distance += gap * gap
        if distance < best:
            best, label = distance, k
    labels[i] = label


def k_means(n: int = M) -> Ways:
    def data(order: str) -> tuple:
        points = np.asarray(floats((n, FEATURES)), order=order)
        return points, floats((CENTRES, FEATURES), 1), zeros(n, "i4")

    way = partial(Timed, "k-means labels")
    yield way("point by point", assign, n // 256, 256, partial(data, "C"))
    yield way("feature by feature", assign, n // 256, 256, partial(data, "F"))
    yield way("shared centres, float32", assign_cached, n // 256, 256, partial(data, "F"))


@cuda.jit
def revenue_global(group, price, totals):
    i = cuda.grid(1)
    cuda.atomic.add(totals, group[i], price[i])


@cuda.jit
def revenue_shared(group, price, totals):
    own, t = cuda.shared.array(GROUPS, float64), cuda.threadIdx.x
    if t < GROUPS:
        own[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), price.size, cuda.gridsize(1)):
        cuda.atomic.add(own, group[i], price[i])
    cuda.syncthreads()
    if t < GROUPS:
        cuda.atomic.add(totals, t, own[t])


@cuda.jit
def revenue_local(group, price, totals):
    own = cuda.local.array(GROUPS, float64)
    for g in range(GROUPS):
        own[g] = 0
    for i in range(cuda.grid(1), price.size, cuda.gridsize(1)):
        own[group[i]] += price[i]
    for g in range(GROUPS):
        cuda.atomic.add(totals, g, own[g])


def group_by(n: int = 4 * M) -> Ways:
    def data() -> tuple:
        return integers(n, GROUPS), floats(n, 0, "f8"), zeros(GROUPS, "f8")

    way = partial(Timed, "group by", block=256, arguments=data)
    yield way("global atomics", revenue_global, n // 256)
    yield way("shared atomics", revenue_shared, max(n // 4096, 1))
    yield way("local totals", revenue_local, max(n // 32768, 1))


@cuda.jit
def garch(returns, out):
    stock, variance = cuda.grid(1), 0.1
    for day in range(returns.shape[1]):
        variance = 0.01 + 0.09 * returns[stock, day] ** 2 + 0.9 * variance
        out[stock, day] = math.sqrt(variance)


def volatility(stocks: int = 4096, days: int = 2520) -> Ways:
    def data(order: str) -> tuple:
        returns = np.asarray(floats((stocks, days)), order=order)
        return returns, np.zeros_like(returns)

    way = partial(Timed, "GARCH volatility")
    yield way("stock by stock, blocks of 256", garch, stocks // 256, 256, partial(data, "C"))
    yield way("stock by stock, blocks of 32", garch, stocks // 32, 32, partial(data, "C"))
    yield way("day by day, blocks of 32", garch, stocks // 32, 32, partial(data, "F"))


@cuda.jit
def power_by_thread(times, flux, power):
    k, real, imaginary = cuda.grid(1), 0.0, 0.0
    for i in range(times.size):
        phase = 2 * math.pi * k * times[i]
        real += flux[i] * math.cos(phase)
        imaginary += flux[i] * math.sin(phase)
    power[k] = real**2 + imaginary**2


@cuda.jit
def power_by_warp(times, flux, power):
    k, real, imaginary = cuda.grid(1) // 32, 0.0, 0.0
    for i in range(cuda.laneid, times.size, 32):
        phase = 2 * math.pi * k * times[i]
        real += flux[i] * math.cos(phase)
        imaginary += flux[i] * math.sin(phase)
    for step in range(5):
        real += cuda.shfl_xor_sync(0xFFFFFFFF, real, 1 << step)
        imaginary += cuda.shfl_xor_sync(0xFFFFFFFF, imaginary, 1 << step)
    if cuda.laneid == 0:
        power[k] = real**2 + imaginary**2


def periodogram(tones: int = 4096, samples: int = 10_000) -> Ways:
    def data() -> tuple:
        return np.sort(floats(samples, 0, "f8")), floats(samples, 1, "f8"), zeros(tones, "f8")

    yield Timed("periodogram", "thread each", power_by_thread, tones // 128, 128, data)
    yield Timed("periodogram", "warp each", power_by_warp, tones // 4, 128, data)


def bias_relu(rows: int = 10_240, width: int = 3072) -> Ways:
    n = rows * width
    way = partial(Timed, "bias and ReLU", arguments=lambda: (floats(n), -floats(width), zeros(n), i32(width)))
    for block in (64, 1024):
        yield way(f"blocks of {block}", c("bias_relu"), n // block, block)
    yield way("float4", c("bias_relu4"), n // 1024, 256)


def layer_norm(rows: int = 2**15, width: int = 768) -> Ways:
    def data() -> tuple:
        return floats((rows, width)), floats(width, 1), zeros((rows, width)), i32(width)

    way = partial(Timed, "layer norm", arguments=data)
    yield way("thread each", c("layer_norm", TEAM=1), rows // 128, 128)
    yield way("warp each", c("layer_norm", TEAM=32), rows // 4, 128)
    yield way("block each", c("layer_norm_block"), rows, width)


def dense(rows: int = 8192, width: int = 1024) -> Ways:
    def data() -> tuple:
        x, w = floats((rows, width), 0, "f2"), floats((width, width), 1, "f2")
        return x, w, zeros((rows, width)), i32(width)

    way = partial(Timed, "dense layer", arguments=data)
    yield way("scalar", c("dense"), (width // 32, rows // 8), (32, 8))
    yield way("WMMA", c("dense_wmma"), (width // 64, rows // 16), 128)
    for pad in (0, 8):
        yield way(f"WMMA, tiles padded by {pad}", c("dense_staged", PAD=pad), (width // 64, rows // 64), 128)


def lennard_jones(atoms: int = 2**18, each: int = 64) -> Ways:
    def data(transposed: int, padded: int) -> tuple:
        """Atoms are sorted in space, so a neighbour is near in memory. None is its own."""
        offsets = (integers(atoms * each, 2048).reshape(atoms, each) - 1024) | 1
        near = (np.arange(atoms, dtype="i4")[:, None] + offsets) & (atoms - 1)
        xyz = np.random.default_rng(0).random((atoms, 4), np.float32)[:, : 3 + padded].copy()
        return xyz, near.T.copy() if transposed else near, zeros((3, atoms)), i32(atoms), i32(each)

    for way, transposed, padded in (("lists", 0, 0), ("transposed lists", 1, 0), ("float4 too", 1, 1)):
        kernel = c("lennard_jones", TRANSPOSED=transposed, PADDED=padded)
        yield Timed("Lennard-Jones", way, kernel, atoms // 128, 128, partial(data, transposed, padded))


def coulomb(side: int = 512, atoms: int = 3000) -> Ways:
    def data() -> tuple:
        return floats((atoms, 4)), zeros((side, side)), i32(atoms), i32(side)

    for way, rsqrt, each in (("divide by sqrt", 0, 1), ("rsqrt", 1, 1), ("rsqrt, 8 points each", 1, 8)):
        kernel = c("coulomb", RSQRT=rsqrt, EACH=each)
        yield Timed("Coulomb map", way, kernel, (side // 16 // each, side // 16), (16, 16), data)


def asian(paths: int = 2**19, days: int = 252) -> Ways:
    def data(dtype: str) -> tuple:
        return zeros(paths, dtype), i32(days)

    way = partial(Timed, "Asian option", grid=paths // 256, block=256)
    yield way("float64", c("asian", TYPE="double", FAST=0), arguments=partial(data, "f8"))
    yield way("float32", c("asian", TYPE="float", FAST=0), arguments=partial(data, "f4"))
    yield way("intrinsics", c("asian", TYPE="float", FAST=1), arguments=partial(data, "f4"))


def join(n: int = 8 * M, bits: int = 22) -> Ways:
    count = 2**bits // 2

    def columns() -> tuple:
        keys = np.cumsum(integers(count, 3) + 1, dtype="i4")
        return integers(n, 2 * count), keys, np.arange(count, dtype="i4"), zeros(n, "i4"), i32(count)

    def hashed() -> tuple:
        wanted, keys, values, out, _ = columns()
        mixed = keys.view("u4") * np.uint32(0x85EBCA6B)
        home = ((mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35) >> (32 - bits)).astype("i8")
        order = np.argsort(home)
        slots = np.maximum.accumulate(home[order] - values) + values  # where linear probing puts them
        table = np.full((max(2**bits, slots[-1] + 2), 2), -1, "i4")
        table[slots, 0], table[slots, 1] = keys[order], order
        return wanted, table, out, i32(32 - bits)

    yield Timed("join", "binary search", c("join_sorted"), n // 256, 256, columns)
    yield Timed("join", "hash table", c("join_hashed"), n // 256, 256, hashed)


def select(n: int = 16 * M) -> Ways:
    def data() -> tuple:
        return floats(n), zeros(n, "i4"), zeros(1, "u4"), np.uint32(n - 1)

    way = partial(Timed, "select rows", block=256, arguments=data)
    yield way("one counter", c("select_rows"), n // 256)
    for each in (1, 8):
        yield way(f"staged, {each} each", c("select_staged", EACH=each), n // 256 // each)


def page_rank(n: int = M) -> Ways:
    edges = 12 * n

    def data(by_edge: bool) -> tuple:
        """In-degrees have a long tail."""
        weights = np.cumsum(np.minimum(np.random.default_rng(0).pareto(1.5, n) + 0.2, 1000))
        starts = np.append(0, np.rint(weights / weights[-1] * edges)).astype("i4")
        rest = integers(edges, n), floats(n), zeros(n)
        if by_edge:
            return np.repeat(np.arange(n, dtype="i4"), np.diff(starts)), *rest, i32(edges)
        return starts, *rest

    way = partial(Timed, "PageRank step")
    yield way("thread per edge", c("rank_edges"), edges // 256, 256, partial(data, True))
    yield way("thread per vertex", c("rank_vertices", TEAM=1), n // 256, 256, partial(data, False))
    yield way("warp per vertex", c("rank_vertices", TEAM=32), n // 8, 256, partial(data, False))


def median(side: int = 2048) -> Ways:
    def data() -> tuple:
        return integers(side * side, 256, "u1"), zeros((side, side), "u1"), i32(side)

    for network, way in enumerate(("insertion sort", "min and max")):
        yield Timed(
            "median filter", way, c("median", NETWORK=network), (side // 32, side // 8), (32, 8), data
        )


def decimate(n: int = 4 * M) -> Ways:
    def data() -> tuple:
        return floats(8 * n + 64), floats(64, 1), zeros(n)

    way = partial(Timed, "decimation", grid=n // 256, block=256, arguments=data)
    yield way("direct", c("decimate"))
    yield way("shared tile", c("decimate_tiled", PAD=0))
    yield way("padded tile", c("decimate_tiled", PAD=1))


def fft(frames: int = 8192) -> Ways:
    def data() -> tuple:
        return floats((frames, 1024, 2)), zeros((frames, 1024, 2))

    yield Timed("batched FFT", "in place", c("fft_in_place"), frames, 512, data)
    yield Timed("batched FFT", "Stockham", c("fft_stockham"), frames, 512, data)


def boltzmann(side: int = 1280) -> Ways:
    def data(planes: int) -> tuple:
        cells = floats((side * side, 9), 0, "f8")
        return cells.T.copy() if planes else cells, zeros(cells.size, "f8"), i32(side)

    for planes, way in enumerate(("cell by cell", "nine planes")):
        kernel = c("boltzmann", PLANES=planes)
        yield Timed("lattice Boltzmann", way, kernel, (side // 128, side), 128, partial(data, planes))


def edit_distance(pairs: int = 2**18, length: int = 60) -> Ways:
    def data() -> tuple:
        reads, references = integers(2 * pairs * length, 4, "u1").reshape(2, -1)
        return reads.copy(), references.copy(), zeros(pairs, "i4"), i32(length)

    way = partial(Timed, "edit distance", grid=pairs // 64, block=64, arguments=data)
    yield way("local row", c("edit_rows", SHARED=0))
    yield way("shared row", c("edit_rows", SHARED=1))
    yield way("bit-parallel", c("edit_myers"))


def sphere_tracing(side: int = 2048) -> Ways:
    way = partial(Timed, "sphere tracing", arguments=lambda: (zeros((side, side)), i32(side)))
    for wide, high in ((min(side, 1024), 1), (8, 8)):
        yield way(f"blocks of {wide} x {high}", c("sphere_trace"), (side // wide, side // high), (wide, high))


IN_NUMBA = gamma, sobel, binomial, k_means, group_by, volatility, periodogram
IN_C = bias_relu, layer_norm, dense, lennard_jones, coulomb, asian, join, select, page_rank, median, decimate
IN_C += fft, boltzmann, edit_distance, sphere_tracing
LAUNCHES = [launch for job in IN_NUMBA + IN_C for launch in job()]
