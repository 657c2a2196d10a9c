# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201
"""Kernels from data analysis, graphics, signal processing and simulation.

They were written without sight of the estimator or of any estimate.
"""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numba import cuda, float32, int32, uint8, uint32

from benchmarks.estimates.launches import M, Timed, floats, integers, kernels_of, zeros

c = kernels_of(Path(__file__).with_suffix(".cu"))
i32 = np.int32
Ways = Iterator[Timed]
BANDS, RED, INFRARED = 12, 3, 7
CELLS, SECTIONS, BEAT, REACH = 256, 4, 96, 3
SPAN, HALO = 2 * REACH + 1, 16 + 2 * REACH


@cuda.jit
def correct_each(raw, dark, gain, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = (float32(raw[i]) - dark[i]) * gain[i]


@cuda.jit
def correct_loop(raw, dark, gain, out):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[i] = (float32(raw[i]) - dark[i]) * gain[i]


def flat_field(n: int = 6000 * 4000) -> Ways:
    def data() -> tuple:
        return integers(n, 16384, "u2"), floats(n), floats(n, 1), zeros(n)

    way = partial(Timed, "flat-field correction", arguments=data)
    for block in (32, 96, 1024):
        yield way(f"blocks of {block}", correct_each, math.ceil(n / block), block)
    yield way("grid-stride, 64 blocks", correct_loop, 64, 256)


@cuda.jit
def greenness(scene, out):
    i = cuda.grid(1)
    if i < out.size:
        red, infrared = scene[i, RED], scene[i, INFRARED]
        out[i] = (infrared - red) / (infrared + red + float32(1e-6))


def vegetation(pixels: int = 8 * M) -> Ways:
    def data(order: str) -> tuple:
        return np.asarray(floats((pixels, BANDS)), order=order), zeros(pixels)

    way = partial(Timed, "vegetation index", kernel=greenness, grid=pixels // 256, block=256)
    yield way("pixel by pixel", arguments=partial(data, "C"))
    yield way("band by band", arguments=partial(data, "F"))


@cuda.jit(device=True)
def along_ray(image, radius, cosine, sine):
    centre = float32(image.shape[0] // 2)
    x, y = centre + radius * cosine, centre + radius * sine
    left, top = int32(x), int32(y)
    across, down = x - float32(left), y - float32(top)
    upper = image[top, left] + across * (image[top, left + 1] - image[top, left])
    lower = image[top + 1, left] + across * (image[top + 1, left + 1] - image[top + 1, left])
    return upper + down * (lower - upper)


@cuda.jit
def unwrap(image, out):
    column, ring = cuda.grid(2)
    if ring < out.shape[0] and column < out.shape[1]:
        angle = float32(column) * float32(2 * math.pi) / float32(out.shape[1])
        out[ring, column] = along_ray(image, float32(ring), math.cos(angle), math.sin(angle))


@cuda.jit
def unwrap_by_ray(image, out):
    column = cuda.grid(1)
    angle = float32(column) * float32(2 * math.pi) / float32(out.shape[1])
    cosine, sine = math.cos(angle), math.sin(angle)
    for ring in range(out.shape[0]):
        out[ring, column] = along_ray(image, float32(ring), cosine, sine)


def panorama(rings: int = 2048, columns: int = 8192) -> Ways:
    def data() -> tuple:
        return floats((2 * rings + 2, 2 * rings + 2)), zeros((rings, columns))

    way = partial(Timed, "fisheye to panorama", arguments=data)
    for wide, high in ((256, 1), (16, 16)):
        yield way(f"blocks of {wide} x {high}", unwrap, (columns // wide, rings // high), (wide, high))
    yield way("thread per ray", unwrap_by_ray, columns // 64, 64)


@cuda.jit
def count_pickups(places, maps):
    i = cuda.grid(1)
    if i < places.shape[0]:
        x, y = int32(places[i, 0] * float32(CELLS)), int32(places[i, 1] * float32(CELLS))
        cuda.atomic.add(maps, (cuda.blockIdx.x % maps.shape[0], y, x), 1)


def heat_map(n: int = 16 * M) -> Ways:
    def data(copies: int) -> tuple:
        """The places crowd towards the centre. The map is the sum of its copies."""
        offsets = 2 * floats((n, 2)) - 1
        return 0.5 + 0.49 * offsets * offsets * offsets, zeros((copies, CELLS, CELLS), "i4")

    way = partial(Timed, "heat map", kernel=count_pickups, grid=n // 256, block=256)
    yield way("one map", arguments=partial(data, 1))
    yield way("16 copies", arguments=partial(data, 16))


@cuda.jit
def biquads(sound, taps, out):
    channel = cuda.grid(1)
    if channel >= sound.shape[0]:
        return
    state = cuda.local.array((SECTIONS, 2), float32)
    for s in range(SECTIONS):
        state[s, 0] = 0
        state[s, 1] = 0
    for t in range(sound.shape[1]):
        x = sound[channel, t]
        for s in range(SECTIONS):
            y = taps[s, 0] * x + state[s, 0]
            state[s, 0] = taps[s, 1] * x - taps[s, 3] * y + state[s, 1]
            state[s, 1] = taps[s, 2] * x - taps[s, 4] * y
            x = y
        out[channel, t] = x


def equalizer(channels: int = 2048, samples: int = 8000) -> Ways:
    def data(order: str) -> tuple:
        sound = np.asarray(floats((channels, samples)), order=order)
        taps = np.tile(np.float32([0.0675, 0.135, 0.0675, -1.143, 0.413]), (SECTIONS, 1))
        return sound, taps, np.zeros_like(sound)

    for name, order, block in (("planar", "C", 256), ("planar", "C", 32), ("interleaved", "F", 32)):
        way = f"{name}, blocks of {block}"
        yield Timed("biquad cascade", way, biquads, channels // block, block, partial(data, order))


@cuda.jit
def density_plain(samples, places, width, out):
    i = cuda.grid(1)
    total = 0.0
    for j in range(samples.size):
        total += math.exp(-0.5 * ((places[i] - samples[j]) / width) ** 2)
    out[i] = total / (samples.size * width * math.sqrt(2 * math.pi))


@cuda.jit(fastmath=True)
def density_tiled(samples, places, width, out):
    i, t = cuda.grid(1), cuda.threadIdx.x
    tile = cuda.shared.array(128, float32)
    place, scale, total = places[i], float32(-0.5 / (width * width)), float32(0)
    for first in range(0, samples.size, 128):
        tile[t] = samples[first + t]
        cuda.syncthreads()
        for j in range(128):
            gap = place - tile[j]
            total += math.exp(scale * gap * gap)
        cuda.syncthreads()
    out[i] = total / (samples.size * width * math.sqrt(2 * math.pi))


@cuda.jit
def density_by_warp(samples, places, width, out):
    i, lane = cuda.grid(1) // 32, cuda.laneid
    place, scale, total = places[i], float32(-0.5 / (width * width)), float32(0)
    for j in range(lane, samples.size, 32):
        gap = place - samples[j]
        total += math.exp(scale * gap * gap)
    for step in range(5):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, 16 >> step)
    if lane == 0:
        out[i] = total / (samples.size * width * math.sqrt(2 * math.pi))


def density(n: int = 2**15, places: int = 2**14) -> Ways:
    def data() -> tuple:
        return floats(n), np.linspace(0, 1, places, dtype="f4"), 0.1, zeros(places)

    way = partial(Timed, "kernel density", arguments=data)
    yield way("Python literals", density_plain, places // 256, 256)
    yield way("shared tile, fast math", density_tiled, places // 128, 128)
    yield way("warp per place", density_by_warp, places // 16, 512)


@cuda.jit(device=True)
def warping_cost(beats, beat, pattern, row):
    for j in range(BEAT):
        row[j] = math.inf
    for i in range(BEAT):
        sample, left = beats[beat, i], float32(math.inf)
        diagonal = float32(0) if i == 0 else left
        for j in range(pattern.size):
            above = row[j]
            left = abs(sample - pattern[j]) + min(left, above, diagonal)
            row[j] = left
            diagonal = above
    return row[pattern.size - 1]


@cuda.jit
def warp_local(beats, pattern, costs):
    beat = cuda.grid(1)
    row = cuda.local.array(BEAT, float32)
    costs[beat] = warping_cost(beats, beat, pattern, row)


@cuda.jit
def warp_shared_rows(beats, pattern, costs):
    beat = cuda.grid(1)
    rows = cuda.shared.array((64, BEAT), float32)
    costs[beat] = warping_cost(beats, beat, pattern, rows[cuda.threadIdx.x])


@cuda.jit
def warp_shared_columns(beats, pattern, costs):
    beat = cuda.grid(1)
    rows = cuda.shared.array((BEAT, 64), float32)
    costs[beat] = warping_cost(beats, beat, pattern, rows[:, cuda.threadIdx.x])


def time_warping(beats: int = 2**16, length: int = 80) -> Ways:
    def data() -> tuple:
        return floats((beats, BEAT)), floats(length, 1), zeros(beats)

    way = partial(Timed, "dynamic time warping", arguments=data)
    yield way("local row", warp_local, beats // 256, 256)
    yield way("shared, a row each", warp_shared_rows, beats // 64, 64)
    yield way("shared, a column each", warp_shared_columns, beats // 64, 64)


@cuda.jit
def poisson_gamma(counts, rates, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = counts[i] * math.log(rates[i]) - rates[i] - math.lgamma(counts[i] + 1.0)


@cuda.jit
def poisson_product(counts, rates, out):
    i = cuda.grid(1)
    if i < out.size:
        factorial = 1.0
        for k in range(2, counts[i] + 1):
            factorial *= k
        out[i] = counts[i] * math.log(rates[i]) - rates[i] - math.log(factorial)


def poisson(n: int = 10 * M) -> Ways:
    def data() -> tuple:
        return integers(n, 40), 1 + 30 * floats(n, 0, "f8"), zeros(n, "f8")

    way = partial(Timed, "Poisson likelihood", grid=n // 512, block=512, arguments=data)
    yield way("log gamma", poisson_gamma)
    yield way("factorial", poisson_product)


@cuda.jit
def dilate(image, out):
    x, y = cuda.grid(2)
    high, wide = image.shape
    brightest = uint8(0)
    for j in range(-REACH, REACH + 1):
        for i in range(-REACH, REACH + 1):
            if 0 <= y + j < high and 0 <= x + i < wide:
                brightest = max(brightest, image[y + j, x + i])
    out[y, x] = brightest


@cuda.jit
def dilate_tiled(image, out):
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    tile = cuda.shared.array((HALO, HALO), uint8)
    for j in range(ty, HALO, 16):
        for i in range(tx, HALO, 16):
            row = min(max(y - ty + j - REACH, 0), image.shape[0] - 1)
            column = min(max(x - tx + i - REACH, 0), image.shape[1] - 1)
            tile[j, i] = image[row, column]
    cuda.syncthreads()
    brightest = uint8(0)
    for j in range(SPAN):
        for i in range(SPAN):
            brightest = max(brightest, tile[ty + j, tx + i])
    out[y, x] = brightest


def dilation(high: int = 2160, wide: int = 3840) -> Ways:
    def data() -> tuple:
        return integers(high * wide, 256, "u1").reshape(high, wide), zeros((high, wide), "u1")

    way = partial(Timed, "dilation", arguments=data)
    yield way("blocks of 32 x 8", dilate, (wide // 32, high // 8), (32, 8))
    yield way("blocks of 4 x 16", dilate, (wide // 4, high // 16), (4, 16))
    yield way("shared tile", dilate_tiled, (wide // 16, high // 16), (16, 16))


@cuda.jit(device=True)
def accelerations(upper, lower, upper_speed, lower_speed):
    sine, cosine = math.sin(upper - lower), math.cos(upper - lower)
    first = -lower_speed * lower_speed * sine - 2 * 9.81 * math.sin(upper)
    second = upper_speed * upper_speed * sine - 9.81 * math.sin(lower)
    inertia = 2 - cosine * cosine
    return (first - cosine * second) / inertia, (2 * second - cosine * first) / inertia


@cuda.jit
def swing(starts, ends, dt, steps):
    i = cuda.grid(1)
    if i >= ends.size:
        return
    upper, lower = starts[i, 0], starts[i, 1]
    upper_speed, lower_speed = 0.0, 0.0
    for _ in range(steps):
        upper_push, lower_push = accelerations(upper, lower, upper_speed, lower_speed)
        upper_speed += dt * upper_push
        lower_speed += dt * lower_push
        upper += dt * upper_speed
        lower += dt * lower_speed
    ends[i] = lower


def pendulums(n: int = 200 * 200, steps: int = 3000) -> Ways:
    def data() -> tuple:
        return 6 * floats((n, 2), 0, "f8") - 3, zeros(n, "f8"), 1e-3, steps

    for block in (32, 512):
        yield Timed("double pendulums", f"blocks of {block}", swing, math.ceil(n / block), block, data)


@cuda.jit(device=True)
def scramble(key):
    key = uint32((key ^ (key >> 16)) * 0x7FEB352D)
    key = uint32((key ^ (key >> 15)) * 0x846CA68B)
    return uint32(key ^ (key >> 16))


@cuda.jit
def resample_by_thread(values, means):
    trial, n = cuda.grid(1), values.size
    total = 0.0
    for draw in range(n):
        total += values[scramble(uint32(trial * n + draw)) % n]
    means[trial] = total / n


@cuda.jit
def resample_by_block(values, means):
    trial, t, n = cuda.blockIdx.x, cuda.threadIdx.x, values.size
    sums = cuda.shared.array(256, np.float64)
    total = 0.0
    for draw in range(t, n, 256):
        total += values[scramble(uint32(trial * n + draw)) % n]
    sums[t] = total
    cuda.syncthreads()
    half = 128
    while half > 0:
        if t < half:
            sums[t] += sums[t + half]
        cuda.syncthreads()
        half //= 2
    if t == 0:
        means[trial] = sums[0] / n


def bootstrap(n: int = 40_000, trials: int = 10_240) -> Ways:
    way = partial(Timed, "bootstrap", arguments=lambda: (floats(n, 0, "f8"), zeros(trials, "f8")))
    yield way("thread per trial", resample_by_thread, trials // 128, 128)
    yield way("block per trial", resample_by_block, trials, 256)


@cuda.jit(device=True)
def uniform(state):
    state = uint32(state * 1664525 + 1013904223)
    return state, float32((state >> 8) + 1) * float32(2**-24)


@cuda.jit(device=True)
def fly(state, depth, direction, thickness):
    """To the next collision, after which the photon goes on unless it is absorbed or has left the slab."""
    state, path = uniform(state)
    state, fate = uniform(state)
    state, turn = uniform(state)
    depth -= direction * math.log(path)
    alive = float32(0) <= depth <= thickness and fate < float32(0.99)
    return state, depth, float32(2) * turn - float32(1), alive


@cuda.jit
def photon_each(thickness, collisions):
    i = cuda.grid(1)
    state, depth, direction = scramble(uint32(i)), float32(0), float32(1)
    count, alive = 0, True
    while alive:
        state, depth, direction, alive = fly(state, depth, direction, thickness)
        count += 1
    collisions[i] = count


@cuda.jit
def photon_after_photon(thickness, collisions):
    i, count = cuda.grid(1), 0
    state, depth, direction = scramble(uint32(i)), float32(0), float32(1)
    while i < collisions.size:
        state, depth, direction, alive = fly(state, depth, direction, thickness)
        count += 1
        if not alive:
            collisions[i] = count
            i += cuda.gridsize(1)
            count = 0
            state, depth, direction = scramble(uint32(i)), float32(0), float32(1)


def photons(n: int = 16 * M) -> Ways:
    way = partial(Timed, "photons in a slab", block=128, arguments=lambda: (np.float32(10), zeros(n, "i4")))
    yield way("thread per photon", photon_each, n // 128)
    yield way("64 photons in one loop", photon_after_photon, n // 128 // 64)


def cosine_transform(high: int = 4096, wide: int = 4096) -> Ways:
    way = partial(
        Timed, "8 x 8 DCT", arguments=lambda: (floats((high, wide)), zeros((high, wide)), i32(wide))
    )
    yield way("from the definition", c("dct_direct"), (wide // 8, high // 8), (8, 8))
    yield way("separable, shared", c("dct_shared"), (wide // 32, high // 8), (32, 8))
    yield way("thread per patch", c("dct_patch"), (wide // 256, high // 32), (32, 4))


def mel_bands(frames: int = 2**16, bins: int = 512) -> Ways:
    def data() -> tuple:
        return floats((frames, bins), 0, "f2"), floats((bins, 128), 1, "f2"), zeros((frames, 128)), i32(bins)

    way = partial(Timed, "log-mel bands", arguments=data)
    yield way("thread per band", c("mel"), frames, 128)
    yield way("WMMA", c("mel_wmma"), frames // 16, 256)
    yield way("WMMA, shared tiles", c("mel_staged"), frames // 128, 256)


def matching(queries: int = 2**14, known: int = 2**12) -> Ways:
    def data() -> tuple:
        descriptors = (
            integers(n * 128, top, "i1").reshape(n, 128) for n, top in ((queries, 127), (known, 126))
        )
        return *descriptors, zeros(queries, "i4"), i32(known)

    way = partial(Timed, "descriptor matching", arguments=data)
    yield way("dp4a, thread each", c("match_by_thread"), queries // 64, 64)
    yield way("dp4a, warp each", c("match_by_warp"), queries // 8, 256)
    yield way("int8 mma.sync", c("match_mma"), queries // 64, 128)


def vertex_normals(side: int = 1536) -> Ways:
    count = 2 * (side - 1) ** 2

    def data(shuffled: bool) -> tuple:
        corners = np.arange(side * side, dtype="i4").reshape(side, side)[:-1, :-1].reshape(-1, 1)
        faces = (corners + i32([0, 1, side, 1, side + 1, side])).reshape(count, 3)
        if shuffled:
            faces = faces[np.random.default_rng(0).permutation(count)]
        return floats((side * side, 3)), faces, zeros((side * side, 3)), i32(count)

    way = partial(Timed, "vertex normals", kernel=c("add_normals"), grid=math.ceil(count / 256), block=256)
    yield way("faces in order", arguments=partial(data, False))
    yield way("faces in any order", arguments=partial(data, True))


def hadamard(signals: int = 2**14) -> Ways:
    def data() -> tuple:
        return floats((signals, 1024)), zeros((signals, 1024))

    way = partial(Timed, "Walsh-Hadamard transform", arguments=data)
    yield way("thread per butterfly", c("hadamard_pairs"), signals, 512)
    yield way("shuffles and a transpose", c("hadamard_shuffles"), signals, (32, 32))
    yield way("warp per signal", c("hadamard_registers"), signals // 4, 128)


def maxwell(side: int = 192) -> Ways:
    def data() -> tuple:
        shape = 3, side, side, side
        return floats(shape, 0, "f8"), zeros(shape, "f8"), np.float64(0.5), i32(side)

    way = partial(Timed, "FDTD magnetic step", arguments=data)
    yield way("rows of 64 x 4", c("curl"), (side // 64, side // 4, side), (64, 4))
    yield way("axes swapped", c("curl_swapped"), (side // 8,) * 3, (8, 8, 8))
    yield way("thread per column", c("curl_columns"), (side // 32, side // 4), (32, 4))


def ray_casting(side: int = 1024, triangles: int = 1024) -> Ways:
    def data() -> tuple:
        centres = 2 * floats((triangles, 1, 3)) + np.float32([-1, -1, 1])
        return centres + 0.3 * (floats((triangles, 3, 3), 1) - 0.5), zeros((side, side)), i32(triangles)

    way = partial(Timed, "ray casting", grid=(side // 16, side // 16), block=(16, 16), arguments=data)
    yield way("early exits", c("cast", EARLY=1))
    yield way("one test", c("cast", EARLY=0))
    yield way("triangles in shared memory", c("cast_staged", EARLY=1))


def volume(side: int = 384, pixels: int = 1024) -> Ways:
    def data(depth_first: bool) -> tuple:
        voxels = integers(side**3, 256, "u1").reshape(side, side, side)
        strides = (1, side, side * side)
        if depth_first:
            voxels, strides = voxels.T.copy(), strides[::-1]
        return voxels, floats((256, 4)), zeros((pixels, pixels, 4)), i32(side), *map(i32, strides)

    way = partial(
        Timed, "volume rendering", kernel=c("march"), grid=(pixels // 16, pixels // 8), block=(16, 8)
    )
    yield way("slice by slice", arguments=partial(data, False))
    yield way("depth first", arguments=partial(data, True))


def tracers(n: int = 4 * M, side: int = 200) -> Ways:
    def data(packed: bool) -> tuple:
        wind = floats((side**3, 4))
        places = np.random.default_rng(1).random((n, 3), np.float32) * (side - 2)
        return wind if packed else wind[:, :3].T.copy(), places, zeros((n, 3)), i32(side)

    way = partial(Timed, "tracer advection", grid=n // 128, block=128)
    yield way("three fields", c("advect", PACKED=0), arguments=partial(data, False))
    yield way("one float4 field", c("advect", PACKED=1), arguments=partial(data, True))


def bounding_boxes(n: int = 4 * M, objects: int = 64) -> Ways:
    def data() -> tuple:
        """The points of an object lie together."""
        labels = np.repeat(np.arange(objects, dtype="i4"), n // objects)
        boxes = np.tile(i32([2**30, 2**30, 2**30, 0, 0, 0]), (objects, 1))
        return integers(3 * n, 10**6).reshape(n, 3), labels, boxes

    way = partial(Timed, "bounding boxes", arguments=data)
    yield way("atomics per point", c("boxes_by_point"), n // 256, 256)
    yield way("atomics per warp", c("boxes_by_warp"), n // 256, 256)
    yield way("shared atomics", c("boxes_by_block", OBJECTS=objects), n // 1024, 1024)


def entropy(high: int = 1080, wide: int = 1920) -> Ways:
    def data() -> tuple:
        return integers((high + 8) * (wide + 8), 256, "u1"), zeros((high, wide))

    way = partial(Timed, "entropy filter", grid=(wide // 32, high // 4), block=(32, 4), arguments=data)
    yield way("local histogram", c("entropy", SHARED=0))
    yield way("shared histograms", c("entropy", SHARED=1))


IN_NUMBA = flat_field, vegetation, panorama, heat_map, equalizer, density, time_warping, poisson, dilation
IN_NUMBA += pendulums, bootstrap, photons
IN_C = cosine_transform, mel_bands, matching, vertex_normals, hadamard, maxwell, ray_casting, volume, tracers
IN_C += bounding_boxes, entropy
LAUNCHES = [launch for job in IN_NUMBA + IN_C for launch in job()]
