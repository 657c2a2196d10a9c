"""The diagrams of lab 02."""

from matplotlib.figure import Figure

from kernellab.figures.style import PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE, RED

from ._draw import Sheet

__all__ = ["alignment", "directions", "row_major", "sectors", "structures"]

COLOURS = (PALE_BLUE, PALE_ORANGE, PALE_GREEN, PALE)


def row_major() -> Figure:
    """A matrix of 3 rows and 6 columns lies in memory one row after another."""
    sheet = Sheet(29, 5.5)
    sheet.title(0.5, 0.6, "The matrix")
    sheet.matrix(0.5, 1.4, 3, 6, lambda row, col: (f"{row},{col}", COLOURS[row]))
    sheet.title(10, 0.6, "In memory")
    sheet.row(10, 2.4, [f"{i // 6},{i % 6}" for i in range(18)], [COLOURS[i // 6] for i in range(18)])
    sheet.arrow((7, 2.9), (9.5, 2.9))
    sheet.arrow((11.5, 3.4), (17.5, 3.4), bend=0.3)
    sheet.text(14.5, 5, "one step down a column = a whole row further on", "center")
    return sheet.figure


def sectors() -> Figure:
    """Eight lanes that read neighbouring floats need one sector; eight floats apart, they need eight."""
    sheet = Sheet(34, 9.5, 0.28)
    sheet.title(0.5, 0.6, "Eight lanes, neighbouring floats: 1 sector, all of it used")
    sheet.title(0.5, 4.6, "Eight lanes, eight floats apart: 8 sectors, an eighth of each used")
    sheet.row(0.5, 1.4, [*range(8)] + [""] * 24, [PALE_BLUE] * 8 + ["white"] * 24)
    sheet.outline(0.5, 1.4, 8)
    sheet.text(4.5, 3, "a sector: 32 bytes", "center", size=9)
    for lane in range(8):
        x, y = 0.5 + lane % 4 * 8, 5.4 + lane // 4 * 1.3
        sheet.row(x, y, [lane] + [""] * 7, [PALE_BLUE] + [PALE_ORANGE] * 7)
        sheet.outline(x, y, 8)
    sheet.text(0.5, 8.6, "Numbered cells were asked for. Blank, shaded cells were moved for nothing.", size=9)
    return sheet.figure


def directions() -> Figure:
    """The lanes of a warp, laid down a column or along a row. Outlines are the sectors that they touch."""
    sheet = Sheet(36, 11.5, 0.26)
    sheet.title(0.5, 0.6, "threadIdx.x picks the row")
    sheet.matrix(
        0.5,
        1.4,
        8,
        16,
        lambda row, col: (row, PALE_BLUE) if col == 0 else ("", PALE_ORANGE if col < 8 else "white"),
    )
    for row in range(8):
        sheet.outline(0.5, 1.4 + row, 8)
    sheet.text(0.5, 10.3, "8 lanes, 8 sectors")
    sheet.title(19, 0.6, "threadIdx.x picks the column")
    sheet.matrix(19, 1.4, 8, 16, lambda row, col: (col, PALE_BLUE) if row == 0 and col < 8 else ("", "white"))
    sheet.outline(19, 1.4, 8)
    sheet.text(19, 10.3, "8 lanes, 1 sector")
    return sheet.figure


def alignment() -> Figure:
    """Rows of 8 floats all start at a multiple of 16 bytes; rows of 6 floats do not."""
    sheet = Sheet(30, 7.5)
    for left, cols in ((4, 8), (19, 6)):
        sheet.title(
            left - 3.5,
            0.6,
            f"cols = {cols}: " + ("every float4 is aligned" if cols == 8 else "every other row is not"),
        )
        for row in range(4):
            aligned = row * cols % 4 == 0
            sheet.row(
                left,
                1.5 + 1.2 * row,
                [""] * cols,
                PALE_BLUE if aligned else PALE_ORANGE,
                f"byte {4 * row * cols}",
            )
            for group in range(cols // 4 if aligned else 0):
                sheet.outline(left + 4 * group, 1.5 + 1.2 * row, 4)
            if not aligned:
                sheet.text(left + cols + 0.4, 2 + 1.2 * row, "misaligned", color=RED)
    sheet.text(
        0.5,
        6.9,
        "Each row is labelled with the address at which it starts. An outline is a legal float4.",
        size=9,
    )
    return sheet.figure


def structures() -> Figure:
    """Eight particles with four fields each, stored particle by particle and field by field."""
    sheet = Sheet(33, 7, 0.28)
    sheet.title(0.5, 0.6, "Array of structures: the x values are 16 bytes apart")
    sheet.row(
        0.5, 1.4, ["xyzm"[i % 4] for i in range(32)], [PALE_BLUE if i % 4 == 0 else PALE for i in range(32)]
    )
    sheet.title(0.5, 4.1, "Structure of arrays: the x values are neighbours")
    sheet.row(
        0.5, 4.9, ["xyzm"[i // 8] for i in range(32)], [PALE_BLUE if i < 8 else PALE for i in range(32)]
    )
    for sector in range(4):
        sheet.outline(0.5 + 8 * sector, 1.4, 8)
    sheet.outline(0.5, 4.9, 8)
    return sheet.figure
