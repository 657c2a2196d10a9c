"""The order of the tiles, a persistent block's loop over them, and the size of its grid."""

import math
from pathlib import Path

# %%
SCHEDULER = Path(__file__).with_suffix(".cu").read_text()


def persistent_grid(tiles, at_once):
    """The fewest workers that take `tiles` in the fewest waves, if at most `at_once` can run together."""
    # <gap> Count the waves first.
    waves = math.ceil(tiles / at_once)
    return math.ceil(tiles / waves)
    # </gap>
