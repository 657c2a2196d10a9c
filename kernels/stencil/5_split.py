"""The vectorized kernel cut in two, with the strengths passing through global memory."""

from operator import itemgetter
from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div, earlier_pass

lab = Lab("07_stencil")
PATCH, by_patches = itemgetter("PATCH", "by_patches")(earlier_pass(__file__, "_patch.py"))
FUSED = earlier_pass(__file__, "4_vectorize.py")["FUSED"]

# %%
SPLIT = Path(__file__).with_suffix(".cu").read_text()
sobel_vectors = cp.RawKernel(PATCH + FUSED + SPLIT, "sobel_vectors")
threshold_vectors = cp.RawKernel(PATCH + FUSED + SPLIT, "threshold_vectors")


@lab.answer("split")
def split(image, threshold, edges):
    rows, cols = image.shape
    strength = lab.scratch((rows, cols), np.float32)
    grid, block = by_patches(image)
    sobel_vectors(grid, block, (image, strength, np.int32(rows), np.int32(cols)))
    blocks = ceil_div(edges.size, 4 * 256)
    threshold_vectors((blocks,), (256,), (strength, threshold, edges, np.int32(edges.size)))
