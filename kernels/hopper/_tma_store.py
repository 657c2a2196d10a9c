"""An epilogue that goes through shared memory and the TMA."""

from pathlib import Path

# %%
TMA_STORE = Path(__file__).with_suffix(".cu").read_text()
