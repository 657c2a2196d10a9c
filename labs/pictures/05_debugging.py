"""The diagrams of lab 05."""

from matplotlib.figure import Figure

from kernellab.figures.style import INK, PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE, RED

from ._draw import Sheet

Steps = dict[str, list[tuple[float, float, str]]]  # for each of two actors: start, length and text

__all__ = ["absent", "alignment", "leftovers", "overrun", "reuse", "two_blocks", "units"]


def overrun() -> Figure:
    """An array of six is followed by spare bytes, and then by another array. The card objects to none of them."""
    sheet = Sheet(33, 6.4)
    sheet.row(1, 2.6, range(6), PALE_BLUE, width=1.4)
    sheet.row(9.4, 2.6, [""] * 6, "white", width=1.4)
    sheet.row(17.8, 2.6, range(6), PALE_GREEN, width=1.4)
    sheet.box(26.2, 2.6, "…", "white", 1.4)
    sheet.box(27.6, 2.6, "no memory", PALE, 4.6)
    for x, name in ((5.2, "your array"), (13.6, "spare bytes"), (22, "another array")):
        sheet.text(x, 4.3, name, "center")
    for x, effect in ((10.1, "nothing is noticed"), (19.9, "it is damaged, in silence"), (29.9, "an error")):
        sheet.text(x, 0.7, effect, "center", color=RED)
        sheet.arrow((x, 1.2), (x, 2.6), RED)
    sheet.text(1, 0.7, "a write lands here:")
    sheet.arrow((1, 5.6), (32, 5.6))
    sheet.text(16.5, 6.1, "addresses", "center", size=9)
    return sheet.figure


def alignment() -> Figure:
    """A window that starts at element 4 is made of aligned float4. One that starts at 3 straddles every boundary."""
    sheet = Sheet(33, 7)
    sheet.row(5, 1.2, range(16), [PALE_BLUE if i // 4 % 2 else PALE for i in range(16)], "x", 1.3)
    for group in range(5):
        sheet.text(5 + 5.2 * group, 0.6, f"byte {16 * group}", "center", size=8.5)
    for y, start, colour, remark in ((3.2, 4, PALE_GREEN, "aligned"), (5.2, 3, PALE_ORANGE, "not aligned")):
        sheet.row(5 + 1.3 * start, y, [f"thread {t}'s float4" for t in range(3)], colour, width=5.2)
        sheet.text(4.6, y + 0.5, f"start = {start}", "right")
        sheet.text(26.6, y + 0.5, remark, color=RED if start % 4 else INK)
    return sheet.figure


def _timeline(lanes: Steps, mark: tuple[float, str], barrier: float | None = None) -> Sheet:
    """`mark` is a remark at a moment."""
    sheet = Sheet(33, 6.6)
    for y, colour, (name, steps) in zip((1.2, 3), (PALE_BLUE, PALE_ORANGE), lanes.items(), strict=True):
        sheet.text(4.6, y + 0.5, name, "right")
        for start, length, text in steps:
            sheet.box(5 + start, y, text, colour, length)
    if barrier is not None:
        sheet.outline(5 + barrier, 1, 0, 3.2)
        sheet.text(5 + barrier, 0.5, "barrier", "center", size=9)
    sheet.text(5 + mark[0], 4.8, mark[1], "center", color=RED)
    sheet.arrow((5, 5.9), (32, 5.9))
    sheet.text(4.6, 5.9, "time", "right")
    return sheet


def reuse() -> Figure:
    """After the barrier, a fast warp reads row 0 and goes on to stage row 1 before a slow warp has read row 0."""
    lanes: Steps = {
        "a fast warp": [(0, 5, "stages row 0"), (7, 5, "reads row 0"), (12, 5, "stages row 1")],
        "a slow warp": [(1, 5, "stages row 0"), (18, 6, "reads row 0?")],
    }
    return _timeline(lanes, (21, "it gets part of row 1"), barrier=6.5).figure


def two_blocks() -> Figure:
    """Thread 0 of one block and thread 0 of another both read a count of 0, and one overwrites the other."""
    lanes: Steps = {
        "block 0": [(0, 8, "counts 130, in shared"), (9, 4, "reads 0"), (17, 4.5, "writes 130")],
        "block 1": [(1, 8, "counts 125, in shared"), (13, 4, "reads 0"), (21.5, 4.5, "writes 125")],
    }
    return _timeline(lanes, (23, "should be 255")).figure


def absent() -> Figure:
    """In the last block, only three of eight threads have a code. The entries of the other five are never staged."""
    sheet = Sheet(33, 8.4)
    here = range(3)
    sheet.row(6, 0.6, range(8), [PALE_BLUE if t in here else "white" for t in range(8)], "threads", 2)
    sheet.row(
        6, 3, ["set" if t in here else "?" for t in range(8)], [PALE_GREEN] * 3 + ["white"] * 5, "staged", 2
    )
    sheet.row(6, 6.8, [6, 0, 4], PALE_BLUE, "their codes", 2)
    for t, code in zip(here, (6, 0, 4), strict=True):
        sheet.arrow((7 + 2 * t, 1.6), (7 + 2 * t, 3))
        sheet.arrow((7 + 2 * code, 4), (7 + 2 * t, 6.8), INK if code in here else RED)
    sheet.text(22.6, 1.1, "3 to 7 have no code, and leave")
    sheet.text(22.6, 3.5, "each thread stages one entry")
    sheet.text(22.6, 7.3, "but a code may name any entry")
    return sheet.figure


def leftovers() -> Figure:
    """The last group has five values, and three slots that hold whatever an earlier block left there."""
    sheet = Sheet(33, 5.4)
    values = [-3, -1, -4, -2, -5, -9, -2, -6, -5, -3, -8, -7, -9]
    sheet.row(4, 1.2, [*values, "?", "?", "?"], [PALE_BLUE] * 13 + ["white"] * 3, "staged", 1.5)
    for group, peak in enumerate((-1, "?")):
        sheet.outline(4 + 12 * group, 1.2, 12)
        sheet.arrow((10 + 12 * group, 2.2), (10 + 12 * group, 3.8))
        sheet.box(9 + 12 * group, 3.8, peak, PALE_GREEN if group == 0 else "white", 2)
    sheet.text(3.6, 4.3, "peaks", "right")
    sheet.text(25.75, 0.6, "past the end of x", "center", size=9)
    sheet.text(23.5, 4.3, "should be -3", color=RED)
    return sheet.figure


def units() -> Figure:
    """A load passes from an SM through its L1 cache and the L2 cache to DRAM. Any of the four can be the limit."""
    sheet = Sheet(35, 6.2)
    stages = (
        ("SM instructions", "issues each warp's\nrequests and arithmetic"),
        ("L1 and shared memory", "splits a request into\nsectors or wavefronts"),
        ("L2 cache", "serves the sectors that\nL1 lacks, for every SM"),
        ("DRAM", "serves the sectors\nthat L2 lacks"),
    )
    for index, (name, job) in enumerate(stages):
        x = 0.8 + 8.7 * index
        sheet.box(x, 1.7, name, (PALE_BLUE, PALE_BLUE, PALE_GREEN, PALE_ORANGE)[index], 7, 1.6)
        sheet.text(x + 3.5, 4.6, job, "center", size=9)
        if index:
            sheet.arrow((x - 1.7, 2.5), (x, 2.5))
    sheet.outline(0.4, 1.3, 16.5, 2.4)
    sheet.text(8.65, 0.7, "one pair in each SM", "center", size=9)
    return sheet.figure
