"""Reading the keys sixteen at a time, for passes 3 and 4."""

from pathlib import Path

# %%
KEYS = Path(__file__).with_suffix(".cu").read_text()
