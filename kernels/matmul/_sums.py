"""The sizes of the tiles, and the outer product that a thread adds to its sums."""

from pathlib import Path

# %%
SUMS = Path(__file__).with_suffix(".cu").read_text()
