"""Given from the second pass on: wgmma in each width, and its groups."""

from pathlib import Path

# %%
WGMMA = Path(__file__).with_suffix(".cu").read_text()
