"""The diagrams of lab 06."""

import numpy as np
from matplotlib.figure import Figure

from kernellab.figures.style import BLUE, PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE, RED

from ._draw import Sheet

__all__ = ["coarsen", "mixtures", "privatize", "spread", "unpack"]


def mixtures() -> Figure:
    """The share of each key: flat when uniform, one tall bar when skewed, and eight bars for eight levels."""
    keys = np.arange(256)
    shares = {
        "uniform": np.full(256, 100 / 256),
        "skewed": 90 * (keys == 0) + 10 / 256,
        "eight levels": 100 / 8 * (keys % 32 == 0),
    }
    figure = Figure(figsize=(9, 2), layout="constrained")
    for axes, (name, share) in zip(figure.subplots(1, 3), shares.items(), strict=True):
        axes.vlines(keys, 0, share, color=BLUE, lw=2)
        axes.set(title=name, xlabel="key", xticks=(0, 64, 128, 192, 255), ylim=(0, max(1, 1.1 * share.max())))
    figure.axes[0].set_ylabel("% of the keys")
    return figure


def privatize() -> Figure:
    """Two blocks each count ten keys in four bins of their own, and then add those bins to the result."""
    sheet = Sheet(36, 9.4, 0.28)
    blocks = ((2, 0, 2, 3, 2, 1, 0, 2, 2, 3), (1, 1, 3, 0, 2, 1, 1, 2, 0, 1))
    for block, (keys, colour) in enumerate(zip(blocks, (PALE_BLUE, PALE_ORANGE), strict=True)):
        x = 4 + 11.5 * block
        sheet.text(x + 5, 0.5, f"block {block}", "center")
        sheet.row(x, 1, keys, colour, "" if block else "keys")
        sheet.row(x + 1, 4.4, [keys.count(key) for key in range(4)], colour, "", 2)
        for place, key in enumerate(keys):
            sheet.arrow((x + place + 0.5, 2), (x + 2 + 2 * key, 4.4))
        for key in range(4):
            sheet.arrow((x + 2 + 2 * key, 5.4), (11.75 + 2 * key, 8))
    sheet.text(3.6, 4.9, "bins", "right")
    sheet.row(
        10.75, 8, [sum(keys.count(key) for keys in blocks) for key in range(4)], PALE_GREEN, "counts", 2
    )
    sheet.text(26.3, 3.2, "count: a shared atomic\nfor each key")
    sheet.text(26.3, 6.7, "merge: a global atomic\nfor each bin")
    return sheet.figure


def coarsen() -> Figure:
    """Many short blocks each clear and merge. One long block clears once and merges once."""
    sheet = Sheet(36, 6.4, 0.28)
    clear, count, merge = ("clear", PALE, 2), ("count", PALE_BLUE, 2), ("merge", PALE_ORANGE, 3)
    lines = {"four blocks": [[clear, count, merge]] * 4, "one block": [[clear, *[count] * 4, merge]]}
    for line, (label, blocks) in enumerate(lines.items()):
        x, y = 6, 0.6 + 2.4 * line
        sheet.text(x - 0.4, y + 0.5, label, "right")
        for steps in blocks:
            sheet.outline(x, y, sum(width for _, _, width in steps))
            for text, colour, width in steps:
                sheet.box(x, y, text, colour, width)
                x += width
    sheet.text(19.6, 3.5, "the same keys, and a quarter of the merges")
    sheet.arrow((6, 5.4), (34, 5.4))
    sheet.text(5.6, 5.4, "time", "right")
    return sheet.figure


def unpack() -> Figure:
    """A uint4 is four words of four keys. A shift brings one key to the low end, and a mask keeps it."""
    sheet = Sheet(36, 9.4, 0.28)
    keys = (17, 203, 5, 88, 140, 9, 61, 250, 33, 0, 76, 191, 12, 222, 47, 108)
    sheet.row(9, 1, keys, [PALE_BLUE] * 4 + [PALE] * 12, "one uint4, in memory", 1.5)
    for word, field in enumerate("xyzw"):
        sheet.outline(9 + 6 * word, 1, 6)
        sheet.text(12 + 6 * word, 0.4, f"v.{field}", "center")
    sheet.arrow((12, 2), (12, 3.6))
    sheet.text(15.6, 4.1, "as a number, with the first key in its lowest 8 bits")
    steps = {"word": keys[3::-1], "word >> 8": (0, *keys[3:0:-1]), "(word >> 8) & 255": (0, 0, 0, keys[1])}
    for step, (label, parts) in enumerate(steps.items()):
        colours = [PALE_ORANGE if part == keys[1] else PALE_BLUE if part else "white" for part in parts]
        sheet.row(9, 3.6 + 1.9 * step, parts, colours, label, 1.5)
    sheet.text(15.6, 7.9, "the second key")
    return sheet.figure


def spread() -> Figure:
    """With one histogram, keys 0, 8 and 16 meet in a bank. With a copy in each bank, no two lanes can meet."""
    sheet = Sheet(35, 13, 0.28)
    keys = (8, 3, 0, 16, 5, 8, 2, 1)
    sheet.row(13, 0.2, keys, PALE_ORANGE, "the keys of lanes 0 to 7")
    for x, title in ((3, "One histogram"), (22, "A copy for each lane")):
        sheet.title(x, 2.4, title)
        sheet.text(x - 0.4, 3.5, "bank", "right", size=9)
        for bank in range(8):
            sheet.text(x + bank + 0.5, 3.5, str(bank), "center", size=8.5)
    sheet.matrix(3, 4, 3, 8, lambda r, c: (8 * r + c, PALE_ORANGE if 8 * r + c in keys else PALE))
    sheet.outline(3, 4, 1, 3, RED)
    sheet.text(3, 8.3, "The key chooses the bank.\nBank 0 takes three wavefronts.")
    shown = (0, 1, 2, 3, 5, 8, 16)
    sheet.matrix(22, 4, len(shown), 8, lambda r, c: (shown[r], PALE_ORANGE if keys[c] == shown[r] else PALE))
    sheet.text(22, 12.2, "The lane chooses the bank: one wavefront.\n(Rows that no lane needs are left out.)")
    return sheet.figure
