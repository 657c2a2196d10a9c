"""The diagrams of lab 11. The time lines are sketches, not measurements."""

from matplotlib.figure import Figure

from kernellab.figures.style import PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE

from ._draw import Sheet

__all__ = ["async_copy", "double_buffer", "occupancy", "pack", "warp_tile"]


def warp_tile() -> Figure:
    """A warp as 2 × 16 threads, and as 4 × 8 with lanes 0 and 1 in one column and lanes 0 and 2 in one row."""
    sheet = Sheet(36, 10.5, 0.27)
    in_rows = {(lane // 16, lane % 16): lane for lane in range(32)}
    in_pairs = {
        (2 * half + odd, c): 16 * half + 2 * c + odd for half in (0, 1) for odd in (0, 1) for c in range(8)
    }
    for x, title, lanes, note in (
        (1.5, "Before: 2 × 16", in_rows, "Lanes 0 to 3 have one ty, and four values of tx"),
        (19.5, "After: 4 × 8", in_pairs, "0 and 1 share tx; 0 and 2 share ty"),
    ):
        sheet.title(x, 0.6, title)
        sheet.matrix(x, 2.2, 5, 16, lambda r, c: ("", "white"))
        for (r, c), lane in lanes.items():
            sheet.box(x + c, 2.2 + r, lane, PALE_ORANGE if lane < 4 else PALE_BLUE)
        sheet.text(x, 1.6, "tx →", size=9)
        sheet.text(x, 8, note)
    sheet.text(1.2, 3.2, "ty\n↓", "right", size=9)
    sheet.text(
        1.5,
        9.6,
        "Each square is a thread, in the top rows of the block. Numbers are the lanes of warp 0.",
        size=9,
    )
    return sheet.figure


def async_copy() -> Figure:
    """An ordinary copy stops in a register on the way. An asynchronous copy goes straight to shared memory."""
    sheet = Sheet(29, 9)
    for y, title in (
        (1.4, "Load and store: the warp stops until the data arrive"),
        (6, "cp.async: the warp carries on"),
    ):
        sheet.title(0.5, y - 0.8, title)
        sheet.box(0.5, y, "global memory", PALE_BLUE, 6, 2)
        sheet.box(21.5, y, "shared memory", PALE_GREEN, 6, 2)
    sheet.box(12, 1.4, "register", PALE_ORANGE, 4, 2)
    for start, end, y, label in (
        (6.5, 12, 2.4, "load"),
        (16, 21.5, 2.4, "store"),
        (6.5, 21.5, 7, "in flight"),
    ):
        sheet.arrow((start, y), (end, y))
        sheet.text((start + end) / 2, y - 0.5, label, "center", size=9)
    return sheet.figure


def double_buffer() -> Figure:
    """With one buffer, copies and arithmetic take turns. With two, each copy runs beside the step before it."""
    sheet = Sheet(33, 11.5, 0.28)
    copy, multiply = 2.5, 4
    for y, title in ((1.4, "One pair of tiles"), (6.2, "Two pairs of tiles")):
        sheet.title(0.5, y - 0.8, title)
        sheet.text(4.6, y + 0.6, "copies", "right")
        sheet.text(4.6, y + 2, "FMAs", "right")
    for step in range(4):
        x = 5 + step * (copy + multiply)
        sheet.box(x, 1.4, f"step {step}", PALE_BLUE, copy, 1.2)
        sheet.box(x + copy, 2.8, f"step {step}", PALE_BLUE, multiply, 1.2)
        colour, x = (PALE_BLUE, PALE_ORANGE)[step % 2], 5 + copy + step * multiply
        sheet.box(x - multiply if step else 5, 6.2, f"step {step}", colour, copy, 1.2)
        sheet.box(x, 7.6, f"step {step}", colour, multiply, 1.2)
    sheet.arrow((5, 9.6), (31, 9.6))
    sheet.text(31, 10.3, "time", "right", size=9)
    sheet.text(5, 10.3, "One block. Blue uses tiles[0], and orange tiles[1].", size=9)
    return sheet.figure


def occupancy() -> Figure:
    """An SM holds 16 warps either way. With two blocks, 8 of them stop at a barrier together; with four, only 4."""
    sheet = Sheet(37, 8.5, 0.26)
    for x, warps in ((0.5, 8), (19.5, 4)):
        sheet.title(x, 0.6, f"{16 // warps} blocks of {warps} warps")
        sheet.matrix(x, 1.4, 4, 16, lambda r, c: ("", PALE))
        sheet.row(x, 1.4, [""] * 16, [PALE_ORANGE if warp < warps else PALE_GREEN for warp in range(16)])
        for first in range(0, 16, warps):
            sheet.outline(x + first, 1.4, warps)
        sheet.text(x, 6.2, f"One block at its barrier: {16 - warps} warps multiply")
    sheet.text(
        0.5, 7.7, "An SM's 64 places for warps. The grey ones stay empty, for want of registers.", size=9
    )
    return sheet.figure


def pack() -> Figure:
    """A 7 × 5 matrix a is transposed, and a 5 × 10 matrix b is copied. Zeros fill both out to whole tiles."""
    sheet = Sheet(35, 17.6, 0.26)
    m, n, k, tile, step = 7, 10, 5, 4, 2

    def of_a(row: int, p: int) -> tuple[object, str]:
        return ("", PALE_ORANGE if row == 0 else PALE_BLUE) if row < m and p < k else (0, "white")

    def of_b(p: int, col: int) -> tuple[object, str]:
        return ("", PALE_GREEN) if p < k and col < n else (0, "white")

    for y, name, given, packed, width in (
        (1.4, "a", (m, k, of_a), lambda p, row: of_a(row, p), 8),
        (10.2, "b", (k, n, of_b), of_b, 12),
    ):
        sheet.title(1, y - 0.8, f"{name}, as given")
        sheet.matrix(1, y, *given)
        sheet.arrow((12.5, y + 3), (18.5, y + 3))
        sheet.text(15.5, y + 2.3, "transpose, fill" if name == "a" else "fill", "center", size=9)
        sheet.title(20, y - 0.8, f"{name}, packed")
        sheet.matrix(20, y, 6, width, packed)
        for top in range(0, 6, step):
            for left in range(0, width, tile):
                sheet.outline(20 + left, y + top, tile, step)
    sheet.text(1, 17, "Each outline is the tile of one step. Every one is whole, and aligned.", size=9)
    return sheet.figure
