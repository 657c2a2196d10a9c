# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201
"""Everyday kernels of the kind that people write after a CUDA course.

They were written without sight of the estimator or of any estimate.
"""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numba import cuda, float32, int32

from benchmarks.estimates.launches import M, Timed, floats, integers, kernels_of, zeros

c = kernels_of(Path(__file__).with_suffix(".cu"))
i32 = np.int32
Ways = Iterator[Timed]
CLASSES, LAYERS, WINDOW, DISTANCES = 20, 64, 50, 2048
PAIRS, TILE = CLASSES * CLASSES, 256 + WINDOW


@cuda.jit(device=True)
def adam_update(i, weights, gradients, means, squares):
    gradient = gradients[i]
    mean = float32(0.9) * means[i] + float32(0.1) * gradient
    square = float32(0.999) * squares[i] + float32(0.001) * gradient * gradient
    means[i], squares[i] = mean, square
    weights[i] -= float32(1e-3) * mean / (math.sqrt(square) + float32(1e-8))


@cuda.jit
def adam_each(weights, gradients, means, squares):
    i = cuda.grid(1)
    if i < weights.size:
        adam_update(i, weights, gradients, means, squares)


@cuda.jit
def adam_loop(weights, gradients, means, squares):
    for i in range(cuda.grid(1), weights.size, cuda.gridsize(1)):
        adam_update(i, weights, gradients, means, squares)


def adam(n: int = 24 * M) -> Ways:
    way = partial(Timed, "Adam step", arguments=lambda: (zeros(n), floats(n), zeros(n), zeros(n)))
    for block in (32, 256):
        yield way(f"blocks of {block}", adam_each, n // block, block)
    yield way("grid-stride, blocks of 1024", adam_loop, min(n // 1024, 128), 1024)


@cuda.jit
def dew_point_plain(celsius, humidity, out):
    i = cuda.grid(1)
    if i < out.size:
        g = math.log(humidity[i] / 100) + 17.62 * celsius[i] / (243.12 + celsius[i])
        out[i] = 243.12 * g / (17.62 - g)


@cuda.jit(fastmath=True)
def dew_point_fast(celsius, humidity, out):
    i = cuda.grid(1)
    b, d = float32(17.62), float32(243.12)
    if i < out.size:
        g = math.log(humidity[i] * float32(0.01)) + b * celsius[i] / (d + celsius[i])
        out[i] = d * g / (b - g)


def dew_point(n: int = 12 * M) -> Ways:
    def data() -> tuple:
        return 35 * floats(n), 20 + 80 * floats(n, 1), zeros(n)

    yield Timed("dew point", "Python literals", dew_point_plain, n // 128, 128, data)
    yield Timed("dew point", "float32, fast math", dew_point_fast, n // 512, 512, data)


@cuda.jit(device=True)
def colour_at(raw, rgb, y, x, odd_row, odd_column):
    """An RGGB mosaic with a border of one pixel."""
    own = raw[y + 1, x + 1]
    across = (raw[y + 1, x] + raw[y + 1, x + 2]) // 2
    down = (raw[y, x + 1] + raw[y + 2, x + 1]) // 2
    if odd_row == odd_column:
        corners = (raw[y, x] + raw[y, x + 2] + raw[y + 2, x] + raw[y + 2, x + 2]) // 4
        rgb[y, x, 0] = corners if odd_row else own
        rgb[y, x, 1] = (across + down) // 2
        rgb[y, x, 2] = own if odd_row else corners
    else:
        rgb[y, x, 0] = down if odd_row else across
        rgb[y, x, 1] = own
        rgb[y, x, 2] = across if odd_row else down


@cuda.jit
def demosaic_pixels(raw, rgb):
    x, y = cuda.grid(2)
    colour_at(raw, rgb, y, x, y % 2, x % 2)


@cuda.jit
def demosaic_quads(raw, rgb):
    x, y = cuda.grid(2)
    for j in range(2):
        for i in range(2):
            colour_at(raw, rgb, 2 * y + j, 2 * x + i, j, i)


def demosaic(high: int = 4000, wide: int = 6016) -> Ways:
    def data() -> tuple:
        raw = integers((high + 2) * (wide + 2), 4096, "u2").reshape(high + 2, wide + 2)
        return raw, zeros((high, wide, 3), "u2")

    yield Timed("demosaic", "thread per pixel", demosaic_pixels, (wide // 16, high // 16), (16, 16), data)
    yield Timed("demosaic", "thread per quad", demosaic_quads, (wide // 64, high // 8), (32, 4), data)


@cuda.jit(device=True)
def largest_of_four(maps, plane, y, x):
    upper = max(maps[plane, 2 * y, 2 * x], maps[plane, 2 * y, 2 * x + 1])
    return max(upper, maps[plane, 2 * y + 1, 2 * x], maps[plane, 2 * y + 1, 2 * x + 1])


@cuda.jit
def pool_planes_first(maps, out):
    plane, y, x = cuda.grid(3)
    out[plane, y, x] = largest_of_four(maps, plane, y, x)


@cuda.jit
def pool_flat(maps, out):
    i, side = cuda.grid(1), out.shape[1]
    if i < out.size:
        plane, y, x = i // (side * side), i // side % side, i % side
        out[plane, y, x] = largest_of_four(maps, plane, y, x)


@cuda.jit
def pool_by_block(maps, out):
    plane = cuda.blockIdx.x
    for y in range(cuda.threadIdx.y, out.shape[1], cuda.blockDim.y):
        for x in range(cuda.threadIdx.x, out.shape[2], cuda.blockDim.x):
            out[plane, y, x] = largest_of_four(maps, plane, y, x)


def max_pool(planes: int = 4096, side: int = 56) -> Ways:
    def data() -> tuple:
        return floats((planes, 2 * side, 2 * side)), zeros((planes, side, side))

    way = partial(Timed, "max pooling", arguments=data)
    yield way("planes along x", pool_planes_first, (planes // 8, side // 8, side // 8), (8, 8, 8))
    yield way("flat index", pool_flat, planes * side * side // 256, 256)
    yield way("block per plane", pool_by_block, planes, (32, 8))


@cuda.jit(device=True)
def laplacian(field, y, x):
    rows, columns = field.shape
    down = field[(y - 1) % rows, x] + field[(y + 1) % rows, x]
    return down + field[y, (x - 1) % columns] + field[y, (x + 1) % columns] - 4 * field[y, x]


@cuda.jit
def react(u, v, next_u, next_v):
    x, y = cuda.grid(2)
    reaction = u[y, x] * v[y, x] ** 2
    next_u[y, x] = u[y, x] + 0.16 * laplacian(u, y, x) - reaction + 0.035 * (1 - u[y, x])
    next_v[y, x] = v[y, x] + 0.08 * laplacian(v, y, x) + reaction - 0.1 * v[y, x]


def gray_scott(side: int = 2048) -> Ways:
    def data() -> tuple:
        shape = side, side
        return floats(shape, 0, "f8"), floats(shape, 1, "f8"), zeros(shape, "f8"), zeros(shape, "f8")

    for wide, high in ((8, 8), (32, 32)):
        grid = side // wide, side // high
        yield Timed("Gray-Scott step", f"blocks of {wide} x {high}", react, grid, (wide, high), data)


@cuda.jit(device=True)
def distance_bin(points, i, normals, angle):
    return int32(points[i, 0] * normals[angle, 0] + points[i, 1] * normals[angle, 1]) + DISTANCES // 2


@cuda.jit
def hough_by_point(points, normals, votes):
    i = cuda.grid(1)
    for angle in range(normals.shape[0]):
        cuda.atomic.add(votes, (angle, distance_bin(points, i, normals, angle)), 1)


@cuda.jit
def hough_by_angle(points, normals, votes):
    angle, t = cuda.blockIdx.x, cuda.threadIdx.x
    own = cuda.shared.array(DISTANCES, int32)
    for j in range(t, DISTANCES, cuda.blockDim.x):
        own[j] = 0
    cuda.syncthreads()
    for i in range(t, points.shape[0], cuda.blockDim.x):
        cuda.atomic.add(own, distance_bin(points, i, normals, angle), 1)
    cuda.syncthreads()
    for j in range(t, DISTANCES, cuda.blockDim.x):
        votes[angle, j] = own[j]


def hough(n: int = 2**18, angles: int = 180) -> Ways:
    def data() -> tuple:
        turns = np.linspace(0, np.pi, angles, endpoint=False, dtype="f4")
        normals = np.stack([np.cos(turns), np.sin(turns)], axis=1)
        return np.floor(1400 * floats((n, 2))) - 700, normals, zeros((angles, DISTANCES), "i4")

    yield Timed("Hough lines", "thread per point", hough_by_point, n // 256, 256, data)
    yield Timed("Hough lines", "block per angle", hough_by_angle, angles, 512, data)


@cuda.jit
def confusion_global(truth, guess, counts):
    i = cuda.grid(1)
    if i < truth.size:
        cuda.atomic.add(counts, (truth[i], guess[i]), 1)


@cuda.jit
def confusion_shared(truth, guess, counts):
    own = cuda.shared.array(PAIRS, int32)
    for j in range(cuda.threadIdx.x, PAIRS, cuda.blockDim.x):
        own[j] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), truth.size, cuda.gridsize(1)):
        cuda.atomic.add(own, truth[i] * CLASSES + guess[i], 1)
    cuda.syncthreads()
    for j in range(cuda.threadIdx.x, PAIRS, cuda.blockDim.x):
        cuda.atomic.add(counts, (j // CLASSES, j % CLASSES), own[j])


def confusion(n: int = 16 * M) -> Ways:
    def data() -> tuple:
        """Nine guesses in ten are right."""
        truth = integers(n, CLASSES, "u1")
        guess = np.where(floats(n) < 0.9, truth, truth[::-1])
        return truth, guess, zeros((CLASSES, CLASSES), "i4")

    way = partial(Timed, "confusion matrix", block=256, arguments=data)
    yield way("global atomics", confusion_global, n // 256)
    yield way("shared atomics", confusion_shared, max(n // 16384, 1))


@cuda.jit
def kepler_newton(mean, eccentricity, out):
    i = cuda.grid(1)
    m, e = mean[i], eccentricity[i]
    anomaly = m if e < 0.8 else math.pi
    for _ in range(50):
        step = (anomaly - e * math.sin(anomaly) - m) / (1 - e * math.cos(anomaly))
        anomaly -= step
        if abs(step) < 1e-12:
            break
    out[i] = anomaly


@cuda.jit
def kepler_bisection(mean, eccentricity, out):
    i = cuda.grid(1)
    low, high = 0.0, 2 * math.pi
    for _ in range(42):
        middle = (low + high) / 2
        if middle - eccentricity[i] * math.sin(middle) < mean[i]:
            low = middle
        else:
            high = middle
    out[i] = (low + high) / 2


def kepler(n: int = 4 * M) -> Ways:
    def data() -> tuple:
        return 2 * np.pi * floats(n, 0, "f8"), 0.95 * floats(n, 1, "f8"), zeros(n, "f8")

    yield Timed("Kepler's equation", "Newton", kepler_newton, n // 128, 128, data)
    yield Timed("Kepler's equation", "bisection", kepler_bisection, n // 128, 128, data)


@cuda.jit
def thomas(mixing, heat, out):
    column = cuda.grid(1)
    upper, right = cuda.local.array(LAYERS, float32), cuda.local.array(LAYERS, float32)
    factor, value = float32(0), float32(0)
    for k in range(LAYERS):
        rate = mixing[column, k]
        pivot = float32(1) + rate * (float32(2) - factor)
        factor, value = rate / pivot, (heat[column, k] + rate * value) / pivot
        upper[k], right[k] = factor, value
    value = float32(0)
    for k in range(LAYERS - 1, -1, -1):
        value = right[k] + upper[k] * value
        out[column, k] = value


def tridiagonal(columns: int = 2**18) -> Ways:
    def data(order: str) -> tuple:
        mixing, heat = (np.asarray(floats((columns, LAYERS), seed), order=order) for seed in (0, 1))
        return mixing, heat, np.zeros_like(heat)

    way = partial(Timed, "tridiagonal systems", kernel=thomas, grid=columns // 128, block=128)
    yield way("column by column", arguments=partial(data, "C"))
    yield way("layer by layer", arguments=partial(data, "F"))


@cuda.jit(device=True)
def ray_sum(sinogram, view, along):
    place = along + float32(sinogram.shape[1] // 2)
    left = int32(place)
    share = place - float32(left)
    return (float32(1) - share) * sinogram[view, left] + share * sinogram[view, left + 1]


@cuda.jit
def back_project(sinogram, angles, image):
    x, y = cuda.grid(2)
    dx, dy = float32(x - image.shape[1] // 2), float32(y - image.shape[0] // 2)
    total = float32(0)
    for view in range(angles.size):
        total += ray_sum(sinogram, view, dx * math.cos(angles[view]) + dy * math.sin(angles[view]))
    image[y, x] = total


@cuda.jit
def back_project_tables(sinogram, cosines, sines, image):
    x, y = cuda.grid(2)
    dx, dy = float32(x - image.shape[1] // 2), float32(y - image.shape[0] // 2)
    total = float32(0)
    for view in range(cosines.size):
        total += ray_sum(sinogram, view, dx * cosines[view] + dy * sines[view])
    image[y, x] = total


def tomography(side: int = 1024, views: int = 720) -> Ways:
    def data(tables: bool) -> tuple:
        angles = np.linspace(0, np.pi, views, endpoint=False, dtype="f4")
        directions = (np.cos(angles), np.sin(angles)) if tables else (angles,)
        return floats((views, side * 3 // 2 + 4)), *directions, zeros((side, side))

    way = partial(Timed, "back-projection", grid=(side // 16, side // 16), block=(16, 16))
    yield way("sine and cosine", back_project, arguments=partial(data, False))
    yield way("tables", back_project_tables, arguments=partial(data, True))


@cuda.jit
def neurons(currents, spikes, steps):
    i = cuda.grid(1)
    if i >= currents.size:
        return
    voltage, recovery, count = -65.0, -13.0, 0
    for _ in range(steps):
        voltage += 0.1 * (0.04 * voltage * voltage + 5 * voltage + 140 - recovery + currents[i])
        recovery += 0.002 * (0.2 * voltage - recovery)
        if voltage >= 30:
            voltage = -65.0
            recovery += 8
            count += 1
    spikes[i] = count


def izhikevich(n: int = 10_000, steps: int = 20_000) -> Ways:
    way = partial(Timed, "spiking neurons", arguments=lambda: (20 * floats(n), zeros(n, "i4"), steps))
    for block in (64, 1024):
        yield way(f"blocks of {block}", neurons, math.ceil(n / block), block)


@cuda.jit
def rolling_direct(prices, out):
    i = cuda.grid(1)
    total = float32(0)
    for k in range(WINDOW):
        total += prices[i + k]
    out[i] = total / WINDOW


@cuda.jit
def rolling_tiled(prices, out):
    i, t = cuda.grid(1), cuda.threadIdx.x
    tile = cuda.shared.array(TILE, float32)
    tile[t] = prices[i]
    if t < WINDOW:
        tile[256 + t] = prices[i + 256]
    cuda.syncthreads()
    total = float32(0)
    for k in range(WINDOW):
        total += tile[t + k]
    out[i] = total / WINDOW


@cuda.jit
def rolling_running(prices, out):
    each = out.size // cuda.gridsize(1)
    first = cuda.grid(1) * each
    total = 0.0
    for k in range(WINDOW):
        total += prices[first + k]
    for i in range(first, first + each):
        out[i] = total / WINDOW
        total += prices[i + WINDOW] - prices[i]


def rolling_mean(n: int = 16 * M) -> Ways:
    way = partial(Timed, "rolling mean", block=256, arguments=lambda: (floats(n + WINDOW), zeros(n)))
    yield way("direct", rolling_direct, n // 256)
    yield way("shared tile", rolling_tiled, n // 256)
    yield way("running sum, 64 each", rolling_running, n // 256 // 64)


@cuda.jit
def loss_by_thread(logits, labels, losses):
    row = cuda.grid(1)
    top, total = logits[row, 0], float32(0)
    for j in range(1, logits.shape[1]):
        top = max(top, logits[row, j])
    for j in range(logits.shape[1]):
        total += math.exp(logits[row, j] - top)
    losses[row] = top + math.log(total) - logits[row, labels[row]]


@cuda.jit
def loss_by_warp(logits, labels, losses):
    row, lane = cuda.grid(1) // 32, cuda.laneid
    top, total = logits[row, lane], float32(0)
    for j in range(lane + 32, logits.shape[1], 32):
        top = max(top, logits[row, j])
    for step in range(5):
        top = max(top, cuda.shfl_xor_sync(0xFFFFFFFF, top, 1 << step))
    for j in range(lane, logits.shape[1], 32):
        total += math.exp(logits[row, j] - top)
    for step in range(5):
        total += cuda.shfl_xor_sync(0xFFFFFFFF, total, 1 << step)
    if lane == 0:
        losses[row] = top + math.log(total) - logits[row, labels[row]]


def cross_entropy(rows: int = 2048, words: int = 32_000) -> Ways:
    def data() -> tuple:
        return floats((rows, words)), integers(rows, words), zeros(rows)

    yield Timed("cross-entropy", "thread each", loss_by_thread, rows // 64, 64, data)
    yield Timed("cross-entropy", "warp each", loss_by_warp, rows // 8, 256, data)


def quantize(n: int = 64 * M) -> Ways:
    def data() -> tuple:
        return floats(n), zeros(n, "i1"), np.float32(150), i32(n)

    way = partial(Timed, "quantize to int8", arguments=data)
    for block in (128, 1024):
        yield way(f"blocks of {block}", c("quantize"), n // block, block)
    yield way("four each", c("quantize4"), n // 1024, 256)


def channels_last(images: int = 64, channels: int = 128, pixels: int = 56 * 56) -> Ways:
    def data() -> tuple:
        maps = floats((images, channels, pixels))
        return maps, zeros((images, pixels, channels)), i32(channels), i32(pixels)

    way = partial(Timed, "NCHW to NHWC", arguments=data)
    yield way("direct", c("to_nhwc"), images * channels * pixels // 256, 256)
    for pad, name in enumerate(("shared tile", "padded tile")):
        yield way(name, c("to_nhwc_tiled", PAD=pad), (pixels // 32, channels // 32, images), (32, 8))


def squared_error(n: int = 16 * M) -> Ways:
    way = partial(Timed, "squared error", arguments=lambda: (floats(n), floats(n, 1), zeros(1, "f8"), i32(n)))
    yield way("atomic per warp", c("error_by_warp"), n // 256, 256)
    yield way("interleaved tree", c("error_by_tree"), n // 512, 512)
    yield way("grid-stride", c("error_by_loop"), min(n // 1024, 528), 256)


def attention(heads: int = 48, tokens: int = 1024) -> Ways:
    def data() -> tuple:
        queries, keys = (floats((heads, tokens, 64), seed, "f2") for seed in (0, 1))
        return queries, keys, zeros((heads, tokens, tokens)), i32(tokens)

    way = partial(Timed, "attention scores", arguments=data)
    yield way("shared tiles", c("scores_tiled"), (tokens // 16, tokens // 16, heads), (16, 16))
    yield way("WMMA", c("scores_wmma"), (tokens // 64, tokens // 16, heads), 128)
    yield way("mma.sync", c("scores_mma"), (tokens // 64, tokens // 64, heads), 128)


def convolution(side: int = 256, channels: int = 128) -> Ways:
    def data() -> tuple:
        image = floats((side + 2, side + 2, channels), 0, "f2")
        filters = floats((9, channels, channels), 1, "f2")
        return image, filters, zeros((side, side, channels)), i32(side), i32(channels)

    for tiles in (1, 4):
        kernel, grid = c("convolve", TILES=tiles), (side // 64, side, channels // 16 // tiles)
        yield Timed("convolution layer", f"WMMA, {16 * tiles} filters a warp", kernel, grid, 128, data)


def crc(packets: int = 2**16, length: int = 1500) -> Ways:
    def data() -> tuple:
        table = np.arange(256, dtype="u4")
        for _ in range(8):
            table = (table >> 1) ^ (table & 1) * np.uint32(0xEDB88320)
        return integers(packets * length, 256, "u1"), table, zeros(packets, "u4"), i32(length)

    way = partial(Timed, "CRC-32", grid=packets // 128, block=128, arguments=data)
    yield way("bit by bit", c("crc_bytes", TABLE=0))
    yield way("table", c("crc_bytes", TABLE=1))
    yield way("shared table, word loads", c("crc_words"))


def forest(rows: int = 2**18, trees: int = 100, depth: int = 10) -> Ways:
    def data() -> tuple:
        nodes = np.empty(trees << (depth + 1), [("feature", "i4"), ("value", "f4")])
        nodes["feature"], nodes["value"] = integers(nodes.size, 32), floats(nodes.size, 1)
        return floats((rows, 32)), nodes.view("i4"), zeros(rows), i32(trees), i32(depth)

    way = partial(Timed, "random forest", block=128, arguments=data)
    yield way("thread per row", c("forest", STAGED=0), rows // 128)
    yield way("rows in shared memory", c("forest", STAGED=1), rows // 128)
    yield way("warp per row", c("forest_by_warp"), rows // 4)


def seismic(side: int = 320) -> Ways:
    def data() -> tuple:
        shape = (side + 8,) * 3
        return floats(shape), floats(shape, 1), zeros(shape), i32(side + 8)

    way = partial(Timed, "25-point stencil", arguments=data)
    yield way("thread per cell", c("stencil"), (side // 8, side // 8, side // 8), (8, 8, 8))
    yield way("marching in z", c("stencil_marching"), (side // 32, side // 8), (32, 8))


def top_k(users: int = 2**14, items: int = 4000, k: int = 10) -> Ways:
    def data() -> tuple:
        return floats((users, items)), zeros((users, k)), i32(items), i32(k)

    yield Timed("top k", "insertion, thread each", c("top_by_thread"), users // 64, 64, data)
    yield Timed("top k", "k passes, block each", c("top_by_block"), users, 256, data)


def determinants(n: int = 2**17, size: int = 12) -> Ways:
    def data() -> tuple:
        return floats((n, size, size), 0, "f8"), zeros(n, "f8")

    way = partial(Timed, "determinants", arguments=data)
    yield way("local matrix", c("determinant", SIZE=size, SHARED=0), n // 128, 128)
    yield way("shared matrix", c("determinant", SIZE=size, SHARED=1), n // 32, 32)


def modular_power(n: int = 4 * M) -> Ways:
    def data() -> tuple:
        return integers(n, 10**9, "u4"), integers(n, 2**30, "u4"), zeros(n, "u4"), np.uint32(10**9 + 7)

    way = partial(Timed, "modular power", grid=n // 256, block=256, arguments=data)
    yield way("modulus as an argument", c("power", MODULUS="modulus"))
    yield way("constant modulus", c("power", MODULUS="1000000007u"))


def skinning(vertices: int = 2 * M, bones: int = 200) -> Ways:
    def data() -> tuple:
        mesh = floats((vertices, 3)), integers(4 * vertices, bones, "u1"), floats((vertices, 4), 1)
        return *mesh, floats((bones, 12), 2), zeros((vertices, 3))

    way = partial(Timed, "mesh skinning", arguments=data)
    yield way("scalar loads", c("skin"), vertices // 64, 64)
    yield way("vector loads", c("skin4"), vertices // 256, 256)


IN_NUMBA = adam, dew_point, demosaic, max_pool, gray_scott, hough, confusion, kepler, tridiagonal, tomography
IN_NUMBA += izhikevich, rolling_mean, cross_entropy
IN_C = quantize, channels_last, squared_error, attention, convolution, crc, forest, seismic, top_k
IN_C += determinants, modular_power, skinning
LAUNCHES = [launch for job in IN_NUMBA + IN_C for launch in job()]
