"""The tiles in shared memory, filled and read one float at a time."""

from pathlib import Path

# %%
TILES = Path(__file__).with_suffix(".cu").read_text()
