"""The diagrams of lab 03. They draw a machine with 8 lanes and 8 banks, where the real one has 32."""

from collections.abc import Callable

from matplotlib.figure import Figure

from kernellab.figures.style import PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE

from ._draw import Sheet

__all__ = ["coarsen", "dilemma", "pad", "swizzle", "tile", "vectors"]

N = 8


def _line(sheet: Sheet, x: float, title: str, *, row: int | None = None, col: int | None = None) -> None:
    """A matrix in which the lanes of one warp lie along a row, or down a column."""
    sheet.title(x, 0.6, title)
    sheet.matrix(
        x,
        1.4,
        N,
        N,
        lambda r, c: (c, PALE_BLUE) if r == row else (r, PALE_ORANGE) if c == col else ("", "white"),
    )


def dilemma() -> Figure:
    """A warp that reads along a row of src must write down a column of dst."""
    sheet = Sheet(25, 11)
    _line(sheet, 0.5, "src: a coalesced load", row=2)
    _line(sheet, 15, "dst: a scattered store", col=2)
    sheet.arrow((9, 3.9), (14.5, 3.9))
    sheet.text(0.5, 10.2, "Numbers are the lanes of one warp.", size=9)
    return sheet.figure


def tile() -> Figure:
    """A warp copies a row of src into the tile; after the barrier it copies a column of the tile to a row of dst."""
    sheet = Sheet(40, 11.5, 0.24)
    _line(sheet, 0.5, "src", row=2)
    _line(sheet, 10.5, "tile", row=2)
    _line(sheet, 21.5, "the same tile", col=2)
    _line(sheet, 31.5, "dst", row=2)
    sheet.arrow((8.6, 3.9), (10.4, 3.9))
    sheet.arrow((29.6, 3.9), (31.4, 3.9))
    sheet.box(19.3, 1.4, "", PALE_GREEN, 1.4, N)
    sheet.text(20, 5.4, "barrier", "center", rotation=90)
    sheet.text(9.5, 10.4, "in along a row: coalesced", "center")
    sheet.text(30.5, 10.4, "out along a row: coalesced", "center")
    return sheet.figure


def _banks(
    sheet: Sheet, x: float, title: str, width: int, kept_at: Callable[[int, int], int], verdict: str
) -> None:
    """The bank of each word of a tile, with the words of the matrix's column 2 picked out."""
    sheet.title(x, 0.6, title)
    sheet.matrix(
        x,
        1.4,
        N,
        width,
        lambda r, c: (
            (r * width + c) % N,
            PALE_ORANGE if c == kept_at(r, 2) else PALE if c >= N else "white",
        ),
    )
    for r in range(N):
        sheet.outline(x + kept_at(r, 2), 1.4 + r, 1)
    sheet.text(x, 10.2, verdict)


def pad() -> Figure:
    """The bank of each word. In rows of 8 a column lies in one bank; in rows of 9 it lies in all eight."""
    sheet = Sheet(28, 12)
    _banks(sheet, 0.5, "Rows of 8 words", N, lambda r, c: c, "Column 2 is all in bank 2: 8 wavefronts")
    _banks(sheet, 15, "Rows of 9 words", N + 1, lambda r, c: c, "Column 2 is in 8 banks: 1 wavefront")
    sheet.text(0.5, 11.4, "Numbers are banks. The grey column is the padding.", size=9)
    return sheet.figure


def swizzle() -> Figure:
    """Row r keeps its element c at position c XOR r, so a column of the matrix lies in all eight banks."""
    sheet = Sheet(28, 12)
    sheet.title(0.5, 0.6, "Which column each word holds")
    sheet.matrix(0.5, 1.4, N, N, lambda r, c: (c ^ r, PALE_ORANGE if c ^ r == 2 else "white"))
    sheet.text(0.5, 10.2, "Every row still has all of 0 to 7")
    _banks(sheet, 15, "The bank of each word", N, lambda r, c: c ^ r, "Column 2 is in 8 banks: 1 wavefront")
    return sheet.figure


def coarsen() -> Figure:
    """A block with two rows of threads covers a tile of eight rows in four steps."""
    sheet = Sheet(30, 10.5)
    sheet.title(0.5, 0.6, "8 × 8 threads, 1 element each")
    sheet.matrix(0.5, 1.4, N, N, lambda r, c: (r, PALE_ORANGE if (r, c) == (1, 3) else PALE_BLUE))
    sheet.title(14, 0.6, "8 × 2 threads, 4 elements each")
    sheet.matrix(14, 1.4, N, N, lambda r, c: (r % 2, PALE_ORANGE if (r % 2, c) == (1, 3) else PALE_BLUE))
    for step in range(4):
        sheet.outline(14, 1.4 + 2 * step, N, 2)
        sheet.text(22.5, 2.4 + 2 * step, f"threadIdx.y + {2 * step}")
    sheet.text(0.5, 10.1, "Numbers are threadIdx.y. Orange marks the work of one thread.", size=9)
    return sheet.figure


def vectors() -> Figure:
    """One thread loads a float4 into a row of the tile, and later gathers a float4 from a column of it."""
    sheet = Sheet(31, 11.5)
    sheet.title(0.5, 0.6, "src")
    sheet.title(11, 0.6, "tile")
    sheet.title(21.5, 0.6, "dst")

    def loaded(r: int, c: int) -> tuple[str, str]:
        return ("xyzw"[c - 4], PALE_BLUE) if r == 1 and c >= 4 else ("", "white")

    sheet.matrix(0.5, 1.4, N, N, loaded)
    sheet.matrix(
        11, 1.4, N, N, lambda r, c: ("xyzw"[r - 4], PALE_ORANGE) if c == 1 and r >= 4 else loaded(r, c)
    )
    sheet.matrix(21.5, 1.4, N, N, lambda r, c: (loaded(r, c)[0], PALE_ORANGE if loaded(r, c)[0] else "white"))
    sheet.outline(4.5, 2.4, 4)
    sheet.outline(25.5, 2.4, 4)
    sheet.arrow((8.6, 2.9), (14.9, 2.9))
    sheet.arrow((13.1, 7.4), (25.4, 3.1))
    sheet.text(
        0.5,
        10.4,
        "The thread with r = 1 and c = 4: one wide load, four narrow stores; four narrow loads, one wide store.",
        size=9,
    )
    return sheet.figure
