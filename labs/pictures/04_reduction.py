"""The diagrams of lab 04."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from kernellab.figures.style import PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE, RED

from ._draw import Sheet

__all__ = ["add_first", "groups", "lost_update", "sequential", "shuffle", "tree"]

VALUES = (3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3)


def lost_update() -> Figure:
    """Two threads both read a total of 10 before either writes, so one addition is lost."""
    sheet = Sheet(30, 6.6)
    sheet.row(5, 4.4, [10, 10, 13, 15], PALE, "total", 5)
    for y, name, colour, steps in (
        (0.6, "thread A", PALE_BLUE, {0: "reads 10", 2: "writes 10 + 3"}),
        (2.4, "thread B", PALE_ORANGE, {1: "reads 10", 3: "writes 10 + 5"}),
    ):
        sheet.text(4.6, y + 0.5, name, "right")
        for time, text in steps.items():
            sheet.box(5 + 5 * time, y, text, colour, 5)
    sheet.text(25.4, 4.9, "should be 18", color=RED)
    sheet.arrow((5, 6.1), (25, 6.1))
    sheet.text(4.6, 6.1, "time", "right")
    return sheet.figure


def _rounds(values: Sequence[int], rounds: dict[int, Sequence[int]], heading: str, between: str) -> Figure:
    """`rounds` gives, for each distance, the slots that add in the value that far to their right."""
    width = 24 / len(values)
    sheet = Sheet(34, 3 + 2.4 * len(rounds), 0.28)
    sheet.text(5.1, 0.5, heading, "right", size=9)
    for slot in range(len(values)):
        sheet.text(5.5 + width * (slot + 0.5), 0.5, str(slot), "center", size=8.5)
    sheet.row(5.5, 1, values, PALE_BLUE, "start", width)
    for number, (distance, slots) in enumerate(rounds.items(), 1):
        y = 1 + 2.4 * number
        values = [values[i] + values[i + distance] if i in slots else 0 for i in range(len(values))]
        colours = [PALE_BLUE if value else "white" for value in values]
        sheet.row(5.5, y, [value or "" for value in values], colours, f"distance {distance}", width)
        sheet.text(30, y + 0.5, between, size=9)
        for slot in slots:
            for source in (slot, slot + distance):
                sheet.arrow((5.5 + width * (source + 0.5), y - 1.4), (5.5 + width * (slot + 0.5), y))
    return sheet.figure


def tree() -> Figure:
    """Sixteen values become one in four rounds. The live slots lie further apart in each round."""
    return _rounds(VALUES, {d: range(0, 16, 2 * d) for d in (1, 2, 4, 8)}, "slot", "then a barrier")


def sequential() -> Figure:
    """Each round adds the top half to the bottom half. The live slots stay side by side."""
    return _rounds(VALUES, {d: range(d) for d in (8, 4, 2, 1)}, "slot", "then a barrier")


def shuffle() -> Figure:
    """A warp of eight lanes adds its registers in three shuffles. Nobody uses the sums of the blank lanes."""
    return _rounds(VALUES[:8], {d: range(d) for d in (4, 2, 1)}, "lane", "no barrier")


def groups() -> Figure:
    """A block split into four warps: each reduces itself, and then the first reduces their sums."""
    sheet = Sheet(36, 10, 0.26)
    sheet.row(
        7,
        2,
        [lane for _ in range(4) for lane in ("0", "1", "2", "…", "29", "30", "31")],
        PALE_BLUE,
        "thread_rank()",
    )
    sheet.row(17, 5.4, [""] * 4, PALE_ORANGE, "", 2)
    sheet.box(19, 8.4, "total", PALE_GREEN, 4)
    sheet.text(6.6, 1.3, "meta_group_rank()", "right")
    for warp in range(4):
        sheet.outline(7 + 7 * warp, 2, 7)
        sheet.text(10.5 + 7 * warp, 1.3, f"warp {warp}", "center")
        sheet.arrow((10.5 + 7 * warp, 3), (18 + 2 * warp, 5.4))
    sheet.arrow((21, 6.4), (21, 8.4))
    sheet.text(29, 4.4, "cg::reduce, in each warp")
    sheet.text(25.5, 5.9, "warp_sums, then block.sync()")
    sheet.text(21.5, 7.4, "cg::reduce in warp 0, then one atomic")
    return sheet.figure


def add_first() -> Figure:
    """Each thread adds up many float4 in its own register; only then does the block reduce."""
    sheet = Sheet(33, 11, 0.28)
    colours = (PALE_BLUE, PALE_ORANGE, PALE_GREEN, PALE)
    for trip in range(4):
        sheet.row(
            4,
            1.2 + trip,
            range(16 * trip, 16 * trip + 16),
            [colours[i // 4] for i in range(16)],
            f"trip {trip + 1}",
        )
    for thread, colour in enumerate(colours):
        sheet.text(6 + 4 * thread, 0.6, f"thread {thread}", "center")
        sheet.outline(4 + 4 * thread, 1.2, 4, 4)
        sheet.arrow((6 + 4 * thread, 5.2), (6 + 4 * thread, 6.4))
        sheet.box(4.5 + 4 * thread, 6.4, "value", colour, 3)
        sheet.arrow((6 + 4 * thread, 7.4), (10.5 + thread, 9.2))
    sheet.box(9, 9.2, "add_block_sum", "white", 6)
    sheet.text(21, 3.2, "loads and additions only:\nno barrier, shuffle or atomic")
    sheet.text(21, 9.7, "once for each block, whatever n is")
    return sheet.figure
