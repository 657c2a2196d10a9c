"""Sound CUDA C kernels of the kinds that learners write. None may draw a finding."""

from pathlib import Path

import numpy as np

from tests.emulator.truth.case import Case, floats, ints, zeros
from tests.emulator.truth.sources import kernels_in

i32, u32, i64, u64, f16, f32, f64 = (
    np.int32,
    np.uint32,
    np.int64,
    np.uint64,
    np.float16,
    np.float32,
    np.float64,
)
KERNELS = kernels_in(Path(__file__).with_suffix(".cu"))


def case(name, grid, block, args, **options):
    grid, block = (size if isinstance(size, tuple) else (size,) for size in (grid, block))
    return Case(name, KERNELS[name], grid, block, args, **options)


def whole(*shape, seed=0, dtype=f32):
    """Small whole numbers, whose sums are exact in any order."""
    return (ints(9, *shape, seed=seed) - 4).astype(dtype)


def gemm(n, dtype=f32):
    return lambda: (whole(n, n, dtype=dtype), whole(n, n, seed=1, dtype=dtype), zeros(n, n), i32(n))


def sums(n, outputs=1, dtype=i32):
    return lambda: (whole(n, dtype=dtype), zeros(outputs, dtype=dtype), i32(n))


def scans(tiles):
    return lambda: (
        whole(128 * tiles, dtype=i32),
        zeros(128 * tiles, dtype=i32),
        zeros(4 * tiles, dtype=u64),
        zeros(1, dtype=u32),
    )


def csr():
    offsets = np.concatenate([[0], np.cumsum(ints(70, 50) * ints(2, 50, seed=1))]).astype(i32)
    return offsets, ints(99, offsets[-1]), whole(offsets[-1]), whole(99, seed=1), zeros(50), i32(50)


CASES = [
    case("saxpy4", 3, 64, lambda: (f32(1.7), floats(2051), floats(2051, seed=1), i32(2051))),
    case("particles", 2, 64, lambda: (floats(128, 3), floats(128, 4, seed=1), zeros(128))),
    case("transpose_swizzled", (2, 2), (32, 8), lambda: (floats(64, 64), zeros(64, 64), i32(64))),
    case("sum_interleaved", 4, 256, sums(1000, 4)),
    case("sum_strided", 4, 256, sums(1000, 4)),
    case("sum_last_warp", 4, 128, sums(500, 4), shared_bytes=512),
    case("sum_volatile_warp", 4, 64, sums(256, 4)),
    case("sum_shuffles", 3, 256, sums(5000, dtype=f32)),
    case("sum_tiles", 2, 128, sums(256, 16)),
    case("sum_last_block", 9, 64, lambda: (whole(3000), zeros(10), i32(3000)), profiled=False),
    case(
        "sum_grid",
        6,
        64,
        lambda: (whole(3000, dtype=i32), zeros(6, dtype=i32), zeros(384, dtype=i32), i32(3000)),
        profiled=False,
    ),
    case("argmax_packed", 4, 128, lambda: (floats(1500), zeros(1, dtype=u64), i32(1500))),
    case(
        "max_by_swap", 4, 128, lambda: (floats(512), np.full(2, -9, f32), zeros(1, dtype=f64)), profiled=False
    ),
    case("locked_sum", 5, 64, lambda: (whole(320, dtype=i32), zeros(2, dtype=i32)), profiled=False),
    case(
        "hash_insert",
        2,
        128,
        lambda: (ints(90, 256) + 1, zeros(128, dtype=i32), zeros(1, dtype=i32)),
        profiled=False,
    ),
    case(
        "histogram_private",
        2,
        128,
        lambda: (ints(256, 4096, dtype=np.uint8) & 0x8F, zeros(256, dtype=u32), i32(4096)),
    ),
    case("histogram_matched", 2, 64, lambda: (ints(11, 100), zeros(11, dtype=i32), i32(100))),
    case("compact", 3, 96, lambda: (whole(288, dtype=i32), zeros(2, dtype=i32)), profiled=False),
    case("scan_double_buffer", 2, 128, sums(256, 256)),
    case("scan_blelloch", 2, 64, sums(256, 256)),
    case("scan_four_each", 2, 64, sums(512, 512)),
    case("scan_cub", 2, 128, sums(1024, 1024)),
    case("scan_packed_status", 40, 128, scans(40), profiled=False),
    case("scan_fenced_status", 12, 128, scans(12), profiled=False),
    case("scan_acquire_release", 12, 128, scans(12), profiled=False),
    case("sobel", (3, 3), (16, 16), lambda: (whole(37, 45), zeros(37, 45, dtype=np.uint8), i32(37), i32(45))),
    case("softmax_online", 5, 96, lambda: (floats(5, 333) * 20, zeros(5, 333), i32(333)), rtol=1e-6),
    case("bitonic", 2, 128, lambda: (floats(256),)),
    case("spmv_warp", 13, 128, csr),
    case("gemm_registers", (2, 2), 64, gemm(64)),
    case("gemm_pipelined", (2, 2), (16, 16), gemm(32)),
    case("copy_with_barrier", 2, 64, sums(1024, 128)),
    case("copy_with_pipeline", 2, 64, sums(1024, 128), profiled=False),
    case("copy_with_group", 2, 64, sums(250, 128)),
    case("copy_zero_filled", 1, 32, sums(77, 128)),
    case("producer_consumer", 2, 64, sums(512, 64)),
    case("gemm_wmma_shared", (2, 2), 128, gemm(64, f16)),
    case("gemm_mma", (4, 2), 32, gemm(32, f16)),
    case(
        "attention",
        2,
        32,
        lambda: (
            *(floats(n, 16, seed=s, dtype=f16) for s, n in enumerate((32, 64, 64))),
            zeros(32, 16),
            i32(64),
        ),
        rtol=1e-3,
    ),
    case(
        "half_math",
        1,
        128,
        lambda: (floats(256, dtype=f16), floats(256, seed=1, dtype=f16), zeros(128), zeros(2, dtype=f16)),
    ),
    case("library_math", 1, 128, lambda: (floats(128), zeros(24, 128), zeros(24, 128, dtype=f64)), rtol=1e-6),
    case("fast_math", 1, 128, lambda: (floats(128), zeros(6, 128)), rtol=1e-5),
    case("calls", 2, 48, lambda: (ints(12, 96), zeros(5, 96, dtype=i32))),
    case("wide_integers", 1, 64, lambda: (ints(2**62, 128, dtype=i64) - 2**61, zeros(4, 64, dtype=i64))),
    case("either_space", 2, (5, 3, 3), lambda: (whole(90, dtype=i32), zeros(90, dtype=i32))),
    case("divergent_syncwarp", 1, 64, sums(64, 64)),
]
