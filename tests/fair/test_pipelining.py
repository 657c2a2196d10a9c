"""Lab 11: each pass is earned by any kernel that has its idea, and by no other."""

import pytest

from tests.fair.ladders import earned, earned_by_model
from tests.fair.sgemm import product

ALL = "warp_tile async_copy double_buffer occupancy"
LARGE, SMALL = ((128, 128, 8), (8, 8)), ((64, 64, 16), (4, 4))

SHAPES = {
    "pairs of lanes, with 4 x 4 sums": ("warp_tile", *SMALL, {"PAIRED": 1}),
    "pairs of lanes, with 8 x 4 sums": ("warp_tile", (128, 64, 8), (8, 4), {"PAIRED": 1, "WIDE": 1}),
    "more sums in place of pairs": ("", (128, 128, 8), (16, 8), {}),
    "one buffer": ("async_copy", *SMALL, {"STAGES": 1}),
    "one buffer, and a copy that nobody reads": ("async_copy", *SMALL, {"STAGES": 1, "TOKEN": 1}),
    "two buffers, and a wait at once": ("async_copy", *SMALL, {"STAGES": 2, "IMPATIENT": 1}),
    "two buffers and two barriers": ("async_copy double_buffer", *LARGE, {"STAGES": 2}),
    "idle blocks beside large ones": ("async_copy double_buffer", *LARGE, {"STAGES": 2, "rows_of_blocks": 4}),
    "three stages in small blocks": (ALL, *SMALL, {"STAGES": 3, "PAIRED": 1}),
    "a tall tile with no warp tile": (
        "async_copy double_buffer occupancy", (128, 32, 32), (8, 4), {"STAGES": 2, "STRIDED": 1},
    ),
}  # fmt: skip
EDITS = {
    "the start": ("", "start"),
    "only b is asynchronous": (
        "warp_tile double_buffer", "double_buffer",
        "copy1_async(tiles.a[c][r], a_row[c]);", "tiles.a[c][r] = a_row[c];",
    ),
    "fewer threads on the same tile": (
        "warp_tile async_copy double_buffer", "occupancy",
        "tile_m=64", "tile_m=128", "thread_n=8", "thread_n=16", "sm=4", "sm=2",
    ),
    "the tuned shape": (ALL, "autotune"),
}  # fmt: skip


@pytest.mark.parametrize("name", SHAPES)
def test_another_kernel_earns_the_passes_whose_ideas_it_has(name):
    expected, tile, sums, options = SHAPES[name]
    assert earned("11", product(tile, sums, **options), "warp_tile") == expected


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_model_solution_earns_the_passes_whose_ideas_it_has(name):
    expected, *edit = EDITS[name]
    assert earned_by_model("11", *edit) == expected
