"""What a thread does with the part of a row that it holds in registers, for passes 5 and 6."""

from pathlib import Path

# %%
HELD = Path(__file__).with_suffix(".cu").read_text()
