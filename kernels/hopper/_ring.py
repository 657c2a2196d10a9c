"""The ring of stages, with its producer and its consumers."""

from pathlib import Path

# %%
RING = Path(__file__).with_suffix(".cu").read_text()
