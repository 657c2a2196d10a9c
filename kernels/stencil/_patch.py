"""A thread's patch of the image, for passes 4 and 5."""

from pathlib import Path

from kernellab import ceil_div

# %%
PATCH = Path(__file__).with_suffix(".cu").read_text()
PATCH_THREADS = 128
PATCH_STRIP = 4  # as in the source


def by_patches(image):
    """The grid and the block."""
    rows, cols = image.shape
    return (ceil_div(cols, 4 * PATCH_THREADS), ceil_div(rows, PATCH_STRIP)), (PATCH_THREADS,)
