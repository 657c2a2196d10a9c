"""One thread asks the TMA for whole tiles, and a barrier counts their bytes."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("13_hopper")
launch = earlier_pass(__file__, "_tiles.py")["launch"]
FRAGMENTS = earlier_pass(__file__, "_fragments.py")["FRAGMENTS"]
BARRIERS = earlier_pass(__file__, "_barriers.py")["BARRIERS"]

# %%
TMA = Path(__file__).with_suffix(".cu").read_text()


def input_maps(a, b):
    # <gap> Return the tensor maps of `a` and of `b`.
    return lab.tensor_map(a, (128, 64), swizzle=128), lab.tensor_map(b, (64, 64), swizzle=128)
    # </gap>


def ring_bytes(width=256, stages=4):
    # <gap> Return sizeof(Shared), for TILE_N = width and STAGES = stages.
    return stages * (128 + width) * 64 * 2 + 1024  # the barriers are padded to the alignment of Tiles
    # </gap>


@lab.answer("tma")
def with_tma(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    source, grid = FRAGMENTS + BARRIERS + TMA, (n // 256, m // 128)
    launch(source, "matmul_tma<ByWarps>", grid, 256, ring_bytes(), (*input_maps(a, b), c), (n, k))
