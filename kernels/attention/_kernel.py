"""Given: the kernel of passes 2 to 5, each of which brings its own softmax."""

from pathlib import Path

# %%
KERNEL = Path(__file__).with_suffix(".cu").read_text()
