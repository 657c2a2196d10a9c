"""One spare word in each row of the tile spreads a column over all the banks."""

from operator import itemgetter

from numba import cuda, float32

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("03_transpose")
TILE, turn = itemgetter("TILE", "turn")(earlier_pass(__file__, "1_tile.py"))

# %%
# <gap> Set PITCH, the length of a row of the tile in shared memory.
PITCH = TILE + 1
# </gap>


@cuda.jit
def transpose_padded(src, dst):
    tile = cuda.shared.array((TILE, PITCH), float32)
    turn(tile, src, dst)


@lab.answer("pad")
def padded(src, dst):
    rows, cols = src.shape
    grid = (ceil_div(cols, TILE), ceil_div(rows, TILE))
    transpose_padded[grid, (TILE, TILE)](src, dst)
