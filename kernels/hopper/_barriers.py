"""Given from the first pass on: mbarriers, and the TMA's copy of a box."""

from pathlib import Path

# %%
BARRIERS = Path(__file__).with_suffix(".cu").read_text()
