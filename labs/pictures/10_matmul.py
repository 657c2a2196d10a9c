"""The diagrams of lab 10. They draw small tiles, and warps of 6 lanes where the real ones have 32."""

from collections.abc import Callable

from matplotlib.figure import Figure

from kernellab.figures.style import PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE

from ._draw import Sheet

__all__ = ["lanes", "outer_product", "tile", "vectors"]

Cell = Callable[[int, int], tuple[object, str]]
BLANK = ("", "white")


def _product(sheet: Sheet, x: float, y: float, size: int, a: Cell, b: Cell, c: Cell) -> None:
    """a to the left of c and b above it, so that an element of c is in line with its row and its column."""
    far = size + 0.8
    sheet.matrix(x, y + far, size, size, a)
    sheet.matrix(x + far, y, size, size, b)
    sheet.matrix(x + far, y + far, size, size, c)
    sheet.title(x, y + far - 0.6, "a")
    sheet.title(x + far - 0.9, y + 0.5, "b")
    sheet.title(x + far + size + 0.3, y + far + 0.5, "c")


def lanes() -> Figure:
    """A warp down a column of c reads a column of a; a warp along a row of c reads a row of b."""
    sheet = Sheet(32, 17, 0.26)
    sheet.title(0.5, 0.6, "A warp down a column of c")
    _product(
        sheet,
        0.5,
        1.6,
        6,
        lambda r, c: (r, PALE_ORANGE) if c == 1 else BLANK,
        lambda r, c: ("all", PALE_BLUE) if (r, c) == (1, 3) else BLANK,
        lambda r, c: (r, PALE_GREEN) if c == 3 else BLANK,
    )
    sheet.text(0.5, 15.2, "A sector of a for every lane")
    sheet.title(17.5, 0.6, "A warp along a row of c")
    _product(
        sheet,
        17.5,
        1.6,
        6,
        lambda r, c: ("all", PALE_ORANGE) if (r, c) == (3, 1) else BLANK,
        lambda r, c: (c, PALE_BLUE) if r == 1 else BLANK,
        lambda r, c: (c, PALE_GREEN) if r == 3 else BLANK,
    )
    sheet.text(17.5, 15.2, "Neighbouring lanes share sectors of b")
    sheet.text(0.5, 16.4, "Numbers are lanes, on the trip with p = 1.", size=9)
    return sheet.figure


def tile() -> Figure:
    """To make one tile of c, a block walks along a band of a and down a band of b, a tile at a time."""
    sheet = Sheet(33, 20, 0.22)

    def band(across: int, along: int, colour: str) -> tuple[str, str]:
        return ("", colour if along // 3 == 1 else PALE) if across // 3 == 1 else BLANK

    _product(
        sheet,
        0.5,
        0.5,
        9,
        lambda r, c: band(r, c, PALE_ORANGE),
        lambda r, c: band(c, r, PALE_BLUE),
        lambda r, c: ("", PALE_GREEN) if (r // 3, c // 3) == (1, 1) else BLANK,
    )
    for x, y in ((3.5, 13.3), (13.3, 3.5), (13.3, 13.3)):
        sheet.outline(x, y, 3, 3)
    sheet.arrow((1, 17.8), (9, 17.8))
    sheet.arrow((17.8, 1), (17.8, 9))
    sheet.text(20.8, 5, "b_tile: each element serves\na column of threads")
    sheet.text(0.5, 7, "a_tile: each element\nserves a row\nof threads")
    sheet.text(20.8, 14.8, "The block's tile of c stays put,\nwhile k0 follows the arrows")
    return sheet.figure


def outer_product() -> Figure:
    """With one sum, two loads feed one FMA. With 8 × 8 sums, sixteen loads feed sixty-four."""
    sheet = Sheet(27, 13)
    for x, side, title in ((0.5, 1, "One sum: 2 loads, 1 FMA"), (13, 8, "8 × 8 sums: 16 loads, 64 FMAs")):
        sheet.title(x, 0.6, title)
        sheet.matrix(x, 3.2, side, 1, lambda r, _: (r, PALE_ORANGE))
        sheet.matrix(x + 1.5, 1.7, 1, side, lambda _, c: (c, PALE_BLUE))
        sheet.matrix(x + 1.5, 3.2, side, side, lambda r, c: ("+", PALE_GREEN))
    sheet.text(22.9, 2.2, "b_part")
    sheet.text(12.6, 7.2, "a_part", "right")
    sheet.text(22.9, 7.2, "sums")
    sheet.outline(13, 5.2, 1)
    sheet.outline(14.5, 5.2, 8)
    sheet.text(
        0.5,
        12.2,
        "All of these are registers. The outlined value is loaded once, and used in 8 FMAs.",
        size=9,
    )
    return sheet.figure


def vectors() -> Figure:
    """A float4 of a goes down a column of the transposed tile; a thread's values for one p then lie in a row."""
    sheet = Sheet(32, 11.5)
    sheet.title(0.5, 0.6, "a")
    sheet.matrix(0.5, 1.4, 8, 4, lambda r, c: ("xyzw"[c], PALE_BLUE) if r == 1 else BLANK)
    sheet.outline(0.5, 2.4, 4)
    sheet.title(9, 0.6, "tiles.a, transposed")
    sheet.matrix(9, 1.4, 4, 16, lambda r, c: ("xyzw"[r], PALE_BLUE) if c == 1 else BLANK)
    sheet.matrix(25, 1.4, 4, 4, lambda r, c: ("", PALE))
    sheet.text(27, 0.6, "padding", "center", size=9)
    sheet.arrow((4.6, 2.9), (9.9, 2.9))
    owners = [c // 4 % 2 for c in range(16)]
    sheet.row(9, 7.4, owners, [PALE_ORANGE if owner == 0 else "white" for owner in owners], "row p")
    for x in (9, 17):
        sheet.outline(x, 7.4, 4)
    sheet.text(9, 6.7, "Which ty reads each word", size=9)
    sheet.text(9, 9.1, "Two float4 reads fill a thread's a_part")
    sheet.text(0.5, 10.7, "Drawn with 2 values of ty in place of 16.", size=9)
    return sheet.figure
