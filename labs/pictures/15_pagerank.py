"""The diagrams of lab 15."""

from itertools import accumulate, pairwise

from matplotlib.figure import Figure

from kernellab.figures.style import GREY, PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE, RED

from ._draw import Sheet

__all__ = ["csr", "fuse", "gather", "graph", "links", "long_rows", "tiles", "warps"]

COLOURS = (PALE_BLUE, PALE_ORANGE, PALE_GREEN, PALE)


def csr() -> Figure:
    """A 4 by 4 matrix with six nonzeros, and its three arrays. Row 1 is empty: its two offsets are equal."""
    sheet = Sheet(28, 7.6, 0.33)
    entries = {(0, 1): 5, (0, 3): 1, (2, 0): 2, (2, 1): 4, (2, 3): 3, (3, 2): 7}
    sheet.title(2.4, 0.5, "The matrix")
    sheet.matrix(
        2.4,
        2.2,
        4,
        4,
        lambda row, col: (entries[row, col], COLOURS[row]) if (row, col) in entries else ("", "white"),
    )
    for index in range(4):
        sheet.text(2.1, 2.7 + index, f"row {index}", "right", size=8.5)
        sheet.text(2.9 + index, 1.7, str(index), "center", size=8.5)
    offsets = [sum(row < bound for row, _ in entries) for bound in range(5)]
    shades = [COLOURS[row] for row, _ in entries]
    sheet.title(12, 0.5, "The same in CSR")
    sheet.row(12, 1.4, offsets, [*COLOURS, "white"], "offsets", 2)
    for index, offset in enumerate(offsets):
        sheet.arrow((13 + 2 * index, 2.4), (12.1 + 2 * offset, 4.2), GREY)
    sheet.row(12, 4.2, [col for _, col in entries], shades, "columns", 2)
    sheet.row(12, 5.2, list(entries.values()), shades, "values", 2)
    sheet.row(12, 6.2, range(6), "white", "k", 2)
    return sheet.figure


def fuse() -> Figure:
    """Two kernels pass the products through global memory. One kernel keeps each in a register."""
    sheet = Sheet(38, 7, 0.26)
    sheet.title(0.5, 0.5, "Two kernels: 16 bytes for each nonzero")
    sheet.title(22, 0.5, "One kernel: 8 bytes")
    for x, width, name in ((0.5, 9, "gather"), (10.5, 8, "sum the rows"), (22, 14, "gather and sum")):
        sheet.box(x, 1.5, name, PALE_BLUE, width, 1.3)
    for x in (0.5, 22):
        for shift, name in ((0, "columns"), (3.6, "values")):
            sheet.box(x + shift, 5, name, PALE, 3.4, 1.2)
            sheet.arrow((x + shift + 1.7, 5), (x + shift + 1.7, 2.8))
    sheet.box(8, 5, "products", PALE_ORANGE, 4.6, 1.2)
    sheet.arrow((8.8, 2.8), (8.8, 5), RED)
    sheet.arrow((11.8, 5), (11.8, 2.8), RED)
    for x in (15.5, 33):
        sheet.box(x, 5, "y", PALE_GREEN, 3, 1.2)
        sheet.arrow((x + 1.5, 2.8), (x + 1.5, 5))
    return sheet.figure


def warps() -> Figure:
    """With a thread for each row, lanes wait for the longest row. With a warp for each, short rows leave lanes idle."""
    sheet = Sheet(36, 8.6, 0.28)
    lengths = (1, 12, 2, 1)
    sheet.title(3, 0.5, "A thread for each row: 12 trips")
    sheet.title(21, 0.5, "A warp for each row: at most 3")
    sheet.matrix(
        3, 2.4, 4, 12, lambda lane, trip: (lane, COLOURS[lane]) if trip < lengths[lane] else ("", "white")
    )
    sheet.text(9, 1.7, "one warp's trips →", "center", size=9)
    x = 21.0
    for row, length in enumerate(lengths):
        trips = -(-length // 4)
        for slot in range(4 * trips):
            busy = slot < length
            sheet.box(x + slot // 4, 2.4 + slot % 4, row if busy else "", COLOURS[row] if busy else "white")
        sheet.outline(x, 2.4, trips, 4)
        sheet.text(x + trips / 2, 1.7, f"warp {row}", "center", size=9)
        x += trips + 2
    for lane in range(4):
        for left in (2.7, 20.7):
            sheet.text(left, 2.9 + lane, f"lane {lane}", "right", size=8.5)
    sheet.text(
        3, 7.6, "Warps of four lanes. Each nonzero shows its row, and a blank is an idle lane.", size=9
    )
    return sheet.figure


def tiles() -> Figure:
    """28 nonzeros are cut into tiles of 8. Row 2 lies in three tiles. A table gives each tile's first row."""
    sheet = Sheet(41, 9.4, 0.25)
    lengths = (2, 1, 15, 1, 0, 3, 4, 2)
    rows = [row for row, length in enumerate(lengths) for _ in range(length)]
    sheet.row(7, 1.4, rows, [COLOURS[row % 4] for row in rows], "the nonzero's row")
    starts = range(0, len(rows), 8)
    for tile, start in enumerate(starts):
        width = min(8, len(rows) - start)
        sheet.outline(7 + start, 1.4, width)
        sheet.text(7 + start + width / 2, 0.7, f"tile {tile}", "center")
    for index, mark in enumerate((*starts, 32)):
        sheet.arrow((7.5 + mark, 2.4), (7.5 + mark, 4.2), GREY)
        sheet.box(6.75 + mark, 4.2, mark, "white", 1.5)
        row = rows[min(mark, len(rows) - 1)]
        sheet.box(6.75 + mark, 5.2, row, COLOURS[row % 4], 1.5)
        if not index:
            sheet.text(6.4, 4.7, "marks", "right")
            sheet.text(6.4, 5.7, "first_rows", "right")
    sheet.text(38.6, 1.9, "past the end", "center", size=9)
    sheet.row(7, 7.6, list(accumulate(lengths, initial=0)), "white", "offsets", 1.5)
    sheet.text(21.4, 8.1, "Row 4 is empty, so 19 comes twice.", size=9)
    return sheet.figure


def long_rows() -> Figure:
    """Eight lanes each have a range of slots. A ballot names the two long ones, and the warp sums each together."""
    sheet = Sheet(38, 9, 0.27)
    lengths = (1, 3, 400, 1, 2, 1, 90, 5)
    shades = [PALE_ORANGE if length > 32 else PALE_BLUE for length in lengths]
    for lane in range(8):
        sheet.text(9 + 2 * lane, 0.5, str(lane), "center", size=8.5)
    sheet.text(7.6, 0.5, "lane", "right", size=9)
    sheet.row(8, 1, lengths, shades, "slots in its row", 2)
    sheet.row(8, 2, [int(length > 32) for length in lengths], shades, "its bit in the ballot", 2)
    sheet.text(24.6, 1.5, "each for itself: 400 trips")
    alone = [length if length <= 32 else "" for length in lengths]
    sheet.row(8, 4.2, alone, [PALE_BLUE if length else "white" for length in alone], "the short rows", 2)
    sheet.text(24.6, 4.7, "5 trips")
    for y, owner in ((5.6, 2), (7, 6)):
        sheet.box(8, y, f"the whole warp sums {lengths[owner]} slots", PALE_ORANGE, 16)
        sheet.text(7.6, y + 0.5, f"owner = {owner}", "right")
        sheet.text(24.6, y + 0.5, f"{-(-lengths[owner] // 32)} trips, with 32 lanes")
    return sheet.figure


def gather() -> Figure:
    """The matrix streams from DRAM, 32 neighbours in one line. Each lane's x lies in a line of its own in L2."""
    sheet = Sheet(38, 8.6, 0.27)
    for x, title in (
        (1, "values[k]: one look-up in L2"),
        (18, "x[columns[k]]: one for each lane"),
    ):
        sheet.title(x, 0.5, title)
        sheet.row(x + 3, 1.5, range(8), PALE_BLUE, "lanes")
    sheet.row(4, 5, [""] * 8, PALE_GREEN)
    sheet.outline(4, 5, 8)
    sheet.text(8, 6.8, "one line, all of it used", "center", size=9)
    places = (3.3, 0.7, 6.2, 1.1, 7.6, 4.5, 2.8, 5.0)
    for lane, place in enumerate(places):
        sheet.arrow((4.5 + lane, 2.5), (4.5 + lane, 5), GREY)
        left = 18 + 2.4 * int(place)
        sheet.box(left, 5, "", "white", 2)
        sheet.box(left + 2 * (place % 1), 5, "", PALE_ORANGE, 0.3)
        sheet.outline(left, 5, 2)
        sheet.arrow((21.5 + lane, 2.5), (left + 2 * (place % 1) + 0.15, 5), GREY)
    sheet.text(27.4, 6.8, "a line each, of which 4 bytes are used", "center", size=9)
    return sheet.figure


def links() -> Figure:
    """Node 0 links to 1 and 2, node 1 to 2, and node 2 to 0 and 3. Node 3 dangles, so its column is empty."""
    sheet = Sheet(31, 8, 0.32)
    spots = ((1.5, 1.6), (1.5, 6), (6.5, 3.8), (11, 3.8))
    edges = ((0, 1), (0, 2), (1, 2), (2, 0), (2, 3))
    for node, (x, y) in enumerate(spots):
        sheet.box(x - 0.6, y - 0.6, node, PALE_ORANGE if node == 3 else PALE_BLUE, 1.2, 1.2)
    for source, target in edges:
        (x0, y0), (x1, y1) = spots[source], spots[target]
        gap = 0.75 / max(abs(x1 - x0), abs(y1 - y0))
        dx, dy = gap * (x1 - x0), gap * (y1 - y0)
        sheet.arrow((x0 + dx, y0 + dy), (x1 - dx, y1 - dy), bend=0.25 if (target, source) in edges else 0)
    sheet.text(11, 5.2, "dangling", "center", size=9)

    def share(row: int, col: int) -> tuple[str, str]:
        out = sum(source == col for source, _ in edges)
        if (col, row) not in edges:
            return "", "white" if out else PALE_ORANGE
        return "1" if out == 1 else "½", PALE_BLUE

    sheet.matrix(18, 2.2, 4, 4, share)
    sheet.text(20, 0.8, "from node", "center", size=9)
    for node in range(4):
        sheet.text(18.5 + node, 1.7, str(node), "center", size=8.5)
        sheet.text(17.7, 2.7 + node, f"to {node}", "right", size=8.5)
    sheet.text(22.8, 4.2, "Every column sums to 1,\nbut for the dangling node's.", size=9)
    return sheet.figure


def graph() -> Figure:
    """A sketch: the card waits for the host between short kernels, but not between long ones or inside a graph."""
    sheet = Sheet(38, 12.4, 0.26)
    for y, title, submitted, starts, length in (
        (0, "Short kernels: the card waits for the host", 5, (3, 6, 9, 12, 15), 1),
        (4.2, "Long kernels: the host runs ahead", 5, (3, 9, 15, 21, 27), 5.8),
        (8.4, "Short kernels in a graph", 1, (4, 5.2, 6.4, 7.6, 8.8), 1),
    ):
        sheet.title(4, y + 0.5, title)
        sheet.text(3.6, y + 1.7, "host", "right")
        sheet.text(3.6, y + 2.9, "card", "right")
        bounds = range(0, 3 * submitted + 1, 3) if submitted > 1 else (0, 4)
        for number, (left, right) in enumerate(pairwise(bounds), 1):
            sheet.box(4 + left, y + 1.2, number if submitted > 1 else "1 to 5", PALE_ORANGE, right - left)
        for number, start in enumerate(starts, 1):
            sheet.box(4 + start, y + 2.4, number, PALE_BLUE, length)
    sheet.text(36.8, 11.3, "time →", "right", size=9)
    return sheet.figure
