"""Each thread loads a patch of the image into registers, with float4, and finds its edges."""

from operator import itemgetter
from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("07_stencil")
PATCH, by_patches = itemgetter("PATCH", "by_patches")(earlier_pass(__file__, "_patch.py"))

# %%
FUSED = Path(__file__).with_suffix(".cu").read_text()
edges_vectors = cp.RawKernel(PATCH + FUSED, "edges_vectors")


@lab.answer("vectorize")
def vectorized(image, threshold, edges):
    rows, cols = image.shape
    grid, block = by_patches(image)
    edges_vectors(grid, block, (image, threshold, edges, np.int32(rows), np.int32(cols)))
