"""Sound Numba kernels of the kinds that learners write. None may draw a finding."""

import cmath
import math

import numpy as np
from numba import cuda, float32, int32
from numba.cuda.random import xoroshiro128p_dtype, xoroshiro128p_uniform_float32

from tests.emulator.truth.case import Case, floats, ints, zeros

TILE = 16
ALL = 0xFFFFFFFF
WEIGHTS = np.array([1, 4, 6, 4, 1], np.float32)


def whole(*shape, seed=0, dtype=np.float32):
    return (ints(9, *shape, seed=seed) - 4).astype(dtype)


@cuda.jit
def matmul_tiled(a, b, c):
    tile_a = cuda.shared.array((TILE, TILE), float32)
    tile_b = cuda.shared.array((TILE, TILE), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    col, row = cuda.grid(2)
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        tile_a[ty, tx] = a[row, start + tx] if row < a.shape[0] and start + tx < a.shape[1] else 0
        tile_b[ty, tx] = b[start + ty, col] if start + ty < b.shape[0] and col < b.shape[1] else 0
        cuda.syncthreads()
        for k in range(TILE):
            total += tile_a[ty, k] * tile_b[k, tx]
        cuda.syncthreads()
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = total


@cuda.jit
def four_each(x, y):
    tile = cuda.shared.array(256, float32)
    t = cuda.threadIdx.x
    for j in range(4):
        tile[64 * j + t] = x[64 * j + t]
    cuda.syncthreads()
    y[t] = tile[4 * t] + tile[4 * t + 1] + tile[4 * t + 2] + tile[4 * t + 3]


@cuda.jit
def tree_sum(x, out):
    partial = cuda.shared.array(0, float32)
    t = cuda.threadIdx.x
    total = float32(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        total += x[i]
    partial[t] = total
    half = cuda.blockDim.x // 2
    while half:
        cuda.syncthreads()
        if t < half:
            partial[t] += partial[t + half]
        half //= 2
    if t == 0:
        cuda.atomic.add(out, 0, partial[0])


@cuda.jit
def volume(x, y):
    i, j, k = cuda.grid(3)
    if i < x.shape[0] and j < x.shape[1] and k < x.shape[2]:
        y[k, j, i] = x[i, j, k] - x[-1 - i, j, k]


@cuda.jit
def blur(x, y):
    weights = cuda.const.array_like(WEIGHTS)
    window = cuda.local.array(5, float32)
    i = cuda.grid(1)
    if i >= x.size:
        return
    for j in range(5):
        window[(i + j) % 5] = x[min(max(i + j - 2, 0), x.size - 1)]
    total = float32(0)
    for j in range(5):
        total += weights[j] * window[(i + j) % 5]
    y[i] = total


@cuda.jit
def mandelbrot(counts):
    x, y = cuda.grid(2)
    c, z = complex(x / 8 - 2, y / 8 - 1), 0j
    for step in range(40):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4:
            counts[y, x] = step
            break


@cuda.jit
def complex_math(x, y):
    i = cuda.grid(1)
    y[i] = cmath.exp(x[i]) / (x[i].conjugate() + 3) + abs(x[i])


@cuda.jit
def python_arithmetic(x, y, z):
    i = cuda.grid(1)
    a, b = x[0, i], x[1, i] | 1
    y[0, i], y[1, i] = divmod(a, b)
    y[2, i] = a**2 >> 3 ^ np.int8(a) * np.uint16(b)
    y[3, i] = round(a / 4) + math.floor(a / b) + cuda.popc(a) + cuda.clz(b) + cuda.ffs(a)
    z[i] = a * 0.25 % 1.5 + a * 0.5 // 3


@cuda.jit(fastmath=True)
def gelu(x, y):
    i = cuda.grid(1)
    y[i] = x[i] * (float32(1) + math.tanh(x[i])) / math.sqrt(math.exp(x[i]) + math.cos(x[i])) + math.log(
        x[i] + float32(2)
    )


@cuda.jit
def halves(x, y):
    i = cuda.grid(1)
    y[i] = cuda.fp16.hfma(x[i], y[i], x[i]) if x[i] > y[i] else cuda.fp16.hmax(-x[i], abs(y[i]))


@cuda.jit
def every_atomic(x, real, whole_numbers, counters):
    i = cuda.grid(1)
    cuda.atomic.max(real, 0, x[i])
    cuda.atomic.nanmin(real, 1, x[i])
    cuda.atomic.sub(real, 2, 1)
    cuda.atomic.min(whole_numbers, 0, -i)
    cuda.atomic.or_(whole_numbers, 1, 1 << i % 40)
    cuda.atomic.xor(whole_numbers, 2, i * i)
    cuda.atomic.add(whole_numbers, 3, cuda.atomic.inc(counters, 0, 6))
    cuda.atomic.add(whole_numbers, 4, cuda.atomic.dec(counters, 1, 9))
    cuda.atomic.add(whole_numbers, 5, cuda.atomic.cas(whole_numbers, 6, 0, 77))
    cuda.atomic.add(whole_numbers, 7, cuda.atomic.exch(counters, 2, 5))


@cuda.jit
def votes(x, y):
    i = cuda.grid(1)
    y[0, i] = cuda.ballot_sync(ALL, x[i] > 0) + cuda.any_sync(ALL, x[i] > 3) + cuda.all_sync(ALL, x[i] > -4)
    y[1, i] = cuda.match_any_sync(ALL, x[i]) & cuda.lanemask_lt()
    y[2, i] = cuda.syncthreads_count(x[i]) + cuda.syncthreads_or(x[i]) + cuda.syncthreads_and(x[i])
    y[3, i] = cuda.shfl_sync(ALL, x[i] * 2.5, 7) + cuda.shfl_up_sync(ALL, i << 33, 3) + cuda.laneid


@cuda.jit
def relax(rows):
    grid = cuda.cg.this_grid()
    i = cuda.grid(1)
    for row in range(1, rows.shape[0]):
        rows[row, i] = rows[row - 1, -1 - i] + i
        grid.sync()


@cuda.jit
def chain(values, flags):
    block = cuda.blockIdx.x
    if cuda.threadIdx.x == 0:
        if block:
            while cuda.atomic.add(flags, block - 1, 0) == 0:
                pass
            cuda.threadfence()
            values[block] += values[block - 1]
        cuda.threadfence()
        flags[block] = 1


@cuda.jit
def any_negative(x, found):
    seen = cuda.shared.array(1, int32)
    if cuda.threadIdx.x == 0:
        seen[0] = 0
    cuda.syncthreads()
    if x[cuda.grid(1)] < 0:
        seen[0] = 1
    cuda.syncthreads()
    if seen[0]:
        found[0] = 1


@cuda.jit
def slices(x, y):
    row = x[cuda.threadIdx.x]
    for n, value in enumerate(row[::-2]):
        y[cuda.threadIdx.x] += value * n


@cuda.jit
def throw_darts(seeds, hits):
    i = cuda.grid(1)
    states = cuda.local.array(1, xoroshiro128p_dtype)
    states[0]["s0"], states[0]["s1"] = seeds[0, i], seeds[1, i]
    for _ in range(8):
        hits[i] += xoroshiro128p_uniform_float32(states, 0) < 0.5


i32, i64 = np.int32, np.int64
CASES = [
    Case(
        "matmul_tiled",
        matmul_tiled,
        (3, 2),
        (16, 16),
        lambda: (floats(29, 50), floats(50, 37, seed=1), zeros(29, 37)),
    ),
    Case("four_each", four_each, (1,), (64,), lambda: (floats(256), zeros(64))),
    Case("tree_sum", tree_sum, (3,), (128,), lambda: (whole(3001), zeros(1)), shared_bytes=512),
    Case(
        "volume", volume, (2, 2, 3), (4, 3, 3), lambda: (np.asfortranarray(floats(7, 5, 9)), zeros(9, 5, 7))
    ),
    Case("blur", blur, (3,), (50,), lambda: (whole(131), zeros(131))),
    Case("mandelbrot", mandelbrot, (3, 2), (8, 8), lambda: (zeros(16, 24, dtype=np.uint8),)),
    Case(
        "complex_math",
        complex_math,
        (1,),
        (64,),
        lambda: (floats(128).view(np.complex64), zeros(64, dtype=np.complex128)),
        rtol=1e-6,
    ),
    Case(
        "python_arithmetic",
        python_arithmetic,
        (1,),
        (96,),
        lambda: (ints(999, 2, 96, dtype=i64) - 500, zeros(4, 96, dtype=i64), zeros(96, dtype=float)),
    ),
    Case("gelu", gelu, (1,), (64,), lambda: (floats(64), zeros(64)), rtol=1e-3),
    Case(
        "halves",
        halves,
        (1,),
        (64,),
        lambda: (floats(64, dtype=np.float16), floats(64, seed=1, dtype=np.float16)),
    ),
    Case(
        "every_atomic",
        every_atomic,
        (3,),
        (70,),
        lambda: (floats(210), zeros(3), zeros(8, dtype=i64), zeros(3, dtype=np.uint32)),
        profiled=False,
    ),
    Case("votes", votes, (2,), (64,), lambda: (whole(128, dtype=i32), zeros(4, 128, dtype=i64))),
    Case("relax", relax, (4,), (32,), lambda: (zeros(5, 128, dtype=i32),), profiled=False),
    Case("chain", chain, (9,), (32,), lambda: (whole(9), zeros(9, dtype=i32)), profiled=False),
    Case("any_negative", any_negative, (3,), (64,), lambda: (floats(192), zeros(1, dtype=i32))),
    Case("slices", slices, (1,), (20,), lambda: (whole(20, 9), zeros(20))),
    Case(
        "throw_darts",
        throw_darts,
        (1,),
        (64,),
        lambda: (ints(2**62, 2, 64, dtype=np.uint64), zeros(64, dtype=i32)),
    ),
]
