"""Lab 10: multiply two float32 matrices."""

from collections.abc import Mapping

from kernellab.course import Definition, Metric, Pass

from ._sgemm import CONFLICTS, FEW_SHARED_LOADS, GLOBAL_BYTES, PROBLEM, SHARED_FLOATS


def mean_width(bytes_by_width: Mapping[int, int]) -> float:
    accesses = sum(total / width for width, total in bytes_by_width.items())
    return sum(bytes_by_width.values()) / accesses if accesses else 0.0


LOAD_SECTORS = Metric("load sectors per 32 FMAs", lambda c, fmas: 32 * c.global_load_sectors / fmas)
GLOBAL_WIDTH = Metric("bytes per global load", lambda c, _: mean_width(c.global_load_bytes_by_width))
SHARED_WIDTH = Metric("bytes per shared load", lambda c, _: mean_width(c.shared_load_bytes_by_width))

IN_FLOAT32 = Metric("float64 FLOPs per FMA", lambda c, fmas: c.flops_fp64 / fmas).at_most(
    0, "Something is a float64. In Numba, write a zero as float32(0)."
)
TILED = (
    GLOBAL_BYTES.at_most(0.25, "Load each element once for the whole block, and multiply from the tiles."),
    LOAD_SECTORS.at_most(0.5, "Fill both tiles with the lanes of a warp along a row of the matrix."),
    CONFLICTS.at_most(0, "Some lanes ask one bank for different words. Check the layout of the tiles."),
    IN_FLOAT32,
)

LAB = Definition(
    title="Lab 10: Matrix multiplication",
    problem=PROBLEM,
    passes=(
        Pass(
            "naive",
            "One thread for each element of c",
            "worked",
            "Every FMA loads both of its factors from global memory.",
        ),
        Pass(
            "coalesce",
            "Lay the warps along the rows",
            "counted",
            "Along a row of c, a warp shares one element of a and reads neighbouring elements of b.",
            (LOAD_SECTORS.at_most(5.5, "Along a warp, `col` must go up by one and `row` stay."), IN_FLOAT32),
            predict=LOAD_SECTORS,
        ),
        Pass(
            "tile",
            "Share tiles within the block",
            "counted",
            "An element that is loaded once can serve a whole row or column of the block's threads.",
            TILED,
            predict=GLOBAL_BYTES,
        ),
        Pass(
            "registers",
            "A tile of sums in each thread's registers",
            "counted",
            "An outer product makes 64 FMAs out of 16 values from shared memory.",
            (*TILED, FEW_SHARED_LOADS),
            predict=SHARED_FLOATS,
        ),
        Pass(
            "vectorize",
            "Four floats in every load",
            "counted",
            "The same bytes in a quarter of the loads leave more turns for FMAs.",
            (
                *TILED,
                FEW_SHARED_LOADS,
                GLOBAL_WIDTH.at_least(15, "Load both `a` and `b` a float4 at a time."),
                SHARED_WIDTH.at_least(15, "Read both tiles a float4 at a time."),
            ),
            predict=SHARED_WIDTH,
        ),
    ),
    shown=(LOAD_SECTORS, GLOBAL_BYTES, SHARED_FLOATS, GLOBAL_WIDTH, SHARED_WIDTH, CONFLICTS),
    questions={
        "shape": (
            "A thread has room for 64 sums. How many shared floats does it load per FMA if they are "
            "8 × 8? If they are 4 × 16, or 1 × 64? Give the rule."
        ),
        "zeros": (
            "Past the end of k, both tiles are filled with zeros. Zero times anything is zero, so why is "
            "it not enough to fill one of them?"
        ),
        "thin": (
            "With m = k = 4096 and n = 1, the product is a matrix times a vector. Which roof is it under, "
            "and would this lab's tiles help?"
        ),
    },
)
