"""Given: what a kernel does before its loop over the keys, and after it."""

from pathlib import Path

# %%
ENDS = Path(__file__).with_suffix(".cu").read_text()
