"""The diagrams of lab 13. The time lines are sketches, not measurements."""

from matplotlib.figure import Figure

from kernellab.figures.style import PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE

from ._draw import Sheet

__all__ = [
    "bands",
    "boxes",
    "descriptor",
    "epilogue",
    "handshake",
    "multicast",
    "rounds",
    "split_k",
    "warpgroup",
    "waves",
]


def boxes() -> Figure:
    """Five boxes fill one stage: one of 128 × 64 halves from a, and four of 64 × 64 from b."""
    sheet = Sheet(24, 12.2, 0.38)
    sheet.title(2.5, 0.6, "a")
    sheet.title(12, 0.6, "b")
    sheet.matrix(2.5, 2, 6, 5, lambda r, c: ("", "white"))
    sheet.matrix(12, 2, 5, 8, lambda r, c: ("", "white"))
    sheet.box(4.5, 4, "", PALE_BLUE, 1, 2)
    sheet.row(16, 4, range(4), PALE_ORANGE)
    for x, y, text in ((2.3, 4.15, "row0"), (11.8, 4.15, "k0")):
        sheet.text(x, y, text, "right", size=9)
    for x, text in ((4.5, "k0"), (16, "col0")):
        sheet.text(x, 1.6, text, size=9)
    sheet.box(5, 9.4, "a", PALE_BLUE, 4, 1.2)
    sheet.arrow((5, 5.5), (7, 9.4))
    for panel in range(4):
        sheet.box(9 + 2 * panel, 9.4, f"b[{panel}]", PALE_ORANGE, 2, 1.2)
        sheet.arrow((16.5 + panel, 5), (10 + 2 * panel, 9.4))
    sheet.outline(5, 9.4, 12, 1.2)
    sheet.text(17.5, 10, "one stage")
    sheet.text(2.5, 11.6, "Each square is 64 × 64 elements. The TMA swizzles each row on the way.", size=9)
    return sheet.figure


def rounds() -> Figure:
    """A phase of a barrier ends when its one arrival and all its bytes are in. Then the waiting threads go on."""
    sheet = Sheet(33, 8.6, 0.28)
    for y, label in ((1.6, "thread 0"), (3.2, "TMA"), (4.8, "full[1]"), (6.4, "all threads")):
        sheet.text(4.6, y, label, "right")
    for number, x in enumerate((5, 19)):
        sheet.box(x, 1, "arrives, expects", PALE, 4.6, 1.2)
        sheet.box(x + 3, 2.6, "48 KB land", PALE_BLUE, 6, 1.2)
        sheet.box(x + 5.5, 5.8, "wait", "white", 3.5, 1.2)
        sheet.box(x + 9, 5.8, f"step {1 + 4 * number}", PALE_GREEN, 4.5, 1.2)
        sheet.outline(x + 9, 2.6, 0, 4.4)
    for number, (x, width) in enumerate(((5, 9), (14, 14), (28, 4.5))):
        sheet.box(x, 4.2, f"phase {number}", PALE_ORANGE, width, 1.2)
    sheet.text(5, 8, "Stage 1, with time running to the right.", size=9)
    return sheet.figure


def warpgroup() -> Figure:
    """One wgmma multiplies 64 × 16 halves of a by 16 × 256 of b, and adds to the accumulators of four warps."""
    sheet = Sheet(34, 15.6, 0.28)
    sheet.matrix(1, 6.5, 8, 4, lambda r, c: ("", PALE_ORANGE if c == 1 and r < 4 else PALE_BLUE))
    sheet.matrix(6, 1.5, 4, 16, lambda r, c: ("", PALE_ORANGE if r == 1 else PALE_BLUE))
    for panel in range(4):
        sheet.outline(6 + 4 * panel, 1.5, 4, 4)
    for warp in range(8):
        sheet.box(6, 6.5 + warp, f"accumulators of warp {warp}", PALE_GREEN if warp < 4 else "white", 16)
    for group in range(2):
        sheet.outline(6, 6.5 + 4 * group, 16, 4)
    sheet.title(1, 5.9, "tiles.a")
    sheet.title(6, 0.9, "tiles.b, in four panels")
    sheet.text(23, 3.5, "Each square is 16 × 16\nelements in shared memory.")
    sheet.text(
        23,
        8.5,
        "Warpgroup 0, at p = 16: one\ninstruction adds the product of\nthe orange parts to the green.",
    )
    sheet.text(23, 12.5, "Warpgroup 1 has top = 64.")
    return sheet.figure


def descriptor() -> Figure:
    """The fields of a descriptor: the swizzle, the two strides of b's panels and groups of rows, and the start."""
    sheet = Sheet(34, 18.6, 0.28)
    fields = (  # the highest bit and the lowest, the name, and the value in `describe`
        (63, 62, "", "swizzle\n1: 128 bytes", PALE),
        (51, 49, "", "base offset\n0: aligned tiles", PALE),
        (45, 32, "stride offset", "bytes to the next\ngroup / 16", PALE_GREEN),
        (29, 16, "leading offset", "bytes to the next\npanel / 16", PALE_ORANGE),
        (13, 0, "start", "address / 16", PALE_BLUE),
    )
    sheet.box(1.5, 1.5, "", "white", 32, 1.4)
    for high, low, name, value, colour in fields:
        x, width = 1.5 + (63 - high) / 2, (high - low + 1) / 2
        sheet.box(x, 1.5, name, colour, width, 1.4)
        sheet.text(x + width / 2, 1, f"{high} to {low}", "center", size=9)
        sheet.text(x + width / 2, 3.9, value, "center", size=9)
    sheet.title(1.5, 6, "What they say of b, for the product at p = 16")
    for panel in range(4):
        x = 6.5 + 6.5 * panel
        for group in range(8):
            sheet.box(x, 9 + group, "", PALE_BLUE if group in (2, 3) else "white", 6, 1)
        sheet.text(x + 3, 17.7, f"tiles.b[{panel}]", "center", size=9)
    sheet.text(4.6, 10.4, "start", "right")
    sheet.arrow((4.7, 10.4), (6.5, 11))
    sheet.box(6.5, 7.2, "next panel: + 8,192", PALE_ORANGE, 6.5, 1.1)
    sheet.outline(13, 7.2, 0, 1.8)
    sheet.outline(6.5, 7.2, 0, 1.8)
    sheet.box(0.7, 11, "next group: + 1,024", PALE_GREEN, 5.6, 1)
    sheet.text(1, 14.6, "Each strip is a\ngroup of 8 rows\nof 128 bytes. The\nblue are read.", size=9)
    return sheet.figure


def handshake() -> Figure:
    """The producer waits for empty and ends a phase of full. The consumers wait for full and end a phase of empty."""
    sheet = Sheet(32, 11.4, 0.28)
    sheet.box(0.5, 3.5, "producer\n\none thread of warp 8", PALE_BLUE, 7, 4)
    sheet.box(24.5, 3.5, "consumers\n\nwarps 0 to 7", PALE_GREEN, 7, 4)
    sheet.box(13, 4.5, "tiles[stage]", PALE, 6, 2)
    sheet.box(13, 0.8, "full[stage]", PALE_ORANGE, 6, 1.4)
    sheet.box(13, 8.8, "empty[stage]", PALE_ORANGE, 6, 1.4)
    for start, end, x, y, text in (
        ((7.5, 5.5), (13, 5.5), 10.2, 4.9, "TMA"),
        ((19, 5.5), (24.5, 5.5), 21.8, 4.9, "wgmma"),
        ((6, 3.5), (13, 1.5), 6.3, 1.6, "1. one arrival, and 48 KB"),
        ((19, 1.5), (26, 3.5), 25.6, 1.6, "2. they may read"),
        ((26, 7.5), (19, 9.5), 25.6, 9.5, "3. eight arrivals"),
        ((13, 9.5), (6, 7.5), 6.3, 9.5, "4. it may write again"),
    ):
        sheet.arrow(start, end)
        sheet.text(x, y, text, "center", size=9)
    return sheet.figure


def bands() -> Figure:
    """The first 128 tiles span the whole width of c when numbered along rows, but are a square in bands."""
    sheet = Sheet(39, 19.4, 0.24)
    for x, title, banded in ((1, "Along rows", False), (21, "Down the columns of bands", True)):
        sheet.title(x, 0.6, title)
        for row in range(32):
            for col in range(16):
                number = row // 16 * 256 + col * 16 + row % 16 if banded else row * 16 + col
                sheet.box(x + col, 1.5 + row / 2, "", PALE_ORANGE if number < 128 else "white", 1, 0.5)
    sheet.arrow((1.5, 1.75), (16.5, 1.75))
    for col in range(2):
        sheet.arrow((21.5 + col, 1.75), (21.5 + col, 9.25))
    for band in range(2):
        sheet.outline(21, 1.5 + 8 * band, 16, 8)
    sheet.text(1, 18.6, "The 512 tiles of c at 4096 cubed. Orange is the first wave of 128 blocks.", size=9)
    return sheet.figure


def multicast() -> Figure:
    """Each of two blocks fetches its own tile of a and two panels of b, and each panel lands in both."""
    sheet = Sheet(32, 11.6, 0.28)
    colours = (PALE_BLUE, PALE_ORANGE)
    sheet.text(5.6, 5.2, "L2 cache", "right")
    for rank, (y, edge, towards) in enumerate(((0.6, 1.8, 4.6), (8.6, 8.6, 5.8))):
        sheet.text(5.6, y + 0.6, f"stage of rank {rank}", "right")
        sheet.box(6, y, "a", colours[rank], 9, 1.2)
        sheet.box(6 + 4.6 * rank, 4.6, ("upper", "lower")[rank] + " a", colours[rank], 4.4, 1.2)
        sheet.arrow((8.2 + 4.6 * rank, towards), (8.2 + 4.6 * rank, edge))
        for panel in range(4):
            sheet.box(15.5 + 4 * panel, y, f"b[{panel}]", colours[panel % 2], 4, 1.2)
            sheet.arrow((17.5 + 4 * panel, towards), (17.5 + 4 * panel, edge))
    for panel in range(4):
        sheet.box(15.5 + 4 * panel, 4.6, f"panel {panel}", colours[panel % 2], 4, 1.2)
    sheet.text(6, 10.9, "Rank 0 asks for what is blue, and rank 1 for what is orange.", size=9)
    return sheet.figure


def epilogue() -> Figure:
    """A warp fills its two boxes in turn, and the TMA sends each. The last sends overlap the next tile."""
    sheet = Sheet(34, 7.2, 0.28)
    for y, label in ((1.2, "the warp"), (3, "TMA, box 0"), (4.6, "TMA, box 1")):
        sheet.text(4.2, y, label, "right")
    for part in range(8):
        x = 4.6 + 2.8 * part
        sheet.box(x, 0.6, f"fill {part}", (PALE_BLUE, PALE_ORANGE)[part % 2], 2.2, 1.2)
        sheet.box(
            x + 2.2, 2.4 + 1.6 * (part % 2), f"send {part}", (PALE_BLUE, PALE_ORANGE)[part % 2], 3.4, 1.2
        )
    sheet.box(26.4, 0.6, "the next tile", PALE_GREEN, 7, 1.2)
    sheet.text(
        4.6, 6.4, "Time runs to the right. Part 2 cannot be filled until part 0 has been read.", size=9
    )
    return sheet.figure


def waves() -> Figure:
    """Wide tiles leave most SMs idle at 1024 cubed, and in the last wave at 3072 cubed. Narrower ones fill them."""
    sheet = Sheet(36, 14.6, 0.27)
    sms, height = 132, 4.4
    for y, size, widths in ((1.4, 1024, (256, 64)), (8, 3072, (256, 192))):
        for x, width in zip((3.5, 20.5), widths, strict=True):
            tiles, length = size // 128 * (size // width), 4.6 * (64 + width) / 320
            sheet.title(x, y - 0.8, f"{size} cubed, {width} wide: {tiles} tiles")
            for wave, first in enumerate(range(0, tiles, sms)):
                busy = min(sms, tiles - first)
                sheet.box(x + wave * length, y, "", "white", length, height)
                sheet.box(x + wave * length, y, busy, PALE_BLUE, length, height * busy / sms)
        sheet.text(3.1, y + height / 2, f"{sms}\nSMs", "right", size=9)
    sheet.text(
        3.5, 13.6, "time →    Each column is a wave. Blue SMs have a tile, and white ones are idle.", size=9
    )
    return sheet.figure


def split_k() -> Figure:
    """Three blocks each multiply a third of a's columns by a third of b's rows, and add to the same tile of c."""
    sheet = Sheet(34, 11, 0.28)
    colours = (PALE_BLUE, PALE_ORANGE, PALE_GREEN)
    for x, name in (
        (0.5, "128 rows of a"),
        (12, "columns of b"),
        (19.5, "partial sums"),
        (28.5, "a tile of c"),
    ):
        sheet.title(x, 0.6, name)
    for number, colour in enumerate(colours):
        y = 1.4 + 3 * number
        sheet.box(0.5 + 3 * number, 4.9, f"slice {number}", colour, 3, 2)
        sheet.box(12, y, f"slice {number}", colour, 4, 3)
        sheet.arrow((16.3, y + 1.5), (19.2, y + 1.5))
        sheet.box(19.5, y + 0.5, f"block {number}", colour, 4, 2)
        sheet.arrow((23.5, y + 1.5), (28.5, 5.4 + 0.5 * number))
    sheet.text(10.75, 5.9, "×", "center", size=14)
    sheet.text(26, 2.6, "the TMA adds", "center", size=9)
    sheet.box(28.5, 4.9, "starts at 0", PALE, 4, 2)
    return sheet.figure
