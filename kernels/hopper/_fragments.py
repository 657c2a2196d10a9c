"""Lab 12's way to multiply, for the starting kernel and the first pass."""

from pathlib import Path

# %%
FRAGMENTS = Path(__file__).with_suffix(".cu").read_text()
