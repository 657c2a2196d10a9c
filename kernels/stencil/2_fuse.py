"""The tiled kernel compares each strength at once, so no strength is ever stored."""

from operator import itemgetter

from numba import cuda, float32

from kernellab import Lab, earlier_pass

lab = Lab("07_stencil")
TILE, SPAN, BLOCK_ROWS, fill_tile, my_pixel, my_strength, by_tiles = itemgetter(
    "TILE", "SPAN", "BLOCK_ROWS", "fill_tile", "my_pixel", "my_strength", "by_tiles"
)(earlier_pass(__file__, "1_tile.py"))


# %%
@cuda.jit
def edges_fused(image, threshold, edges):
    tile = cuda.shared.array((SPAN, SPAN), float32)
    fill_tile(tile, image)
    for step in range(0, TILE, BLOCK_ROWS):
        # <gap> Store whether this thread's pixel, if it exists, is an edge.
        row, col = my_pixel(step)
        if row < image.shape[0] and col < image.shape[1]:
            edges[row, col] = my_strength(tile, step) > threshold
        # </gap>


@lab.answer("fuse")
def fused(image, threshold, edges):
    # <gap> One launch, and no scratch array.
    edges_fused[by_tiles(image)](image, threshold, edges)
    # </gap>
