"""A ring whose stages are filled by all the blocks of a cluster."""

from pathlib import Path

# %%
MULTICAST = Path(__file__).with_suffix(".cu").read_text()
