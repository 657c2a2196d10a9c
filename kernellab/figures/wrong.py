"""Which elements of an output are wrong, and in what way."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kernellab.core.sizes import ceil_div
from kernellab.figures.canvas import Canvas
from kernellab.figures.style import GREY, INK, SKY

RIGHT, UNWRITTEN, DIFFERS, NAN = range(4)
_COLOURS = ("#f7f8fa", SKY, "#c55200", "#111111")  # each darker than the last
_WIDTH, _HEIGHT = 570, 300
_DOT = 2  # the fewest pixels for one cell
_LEAST_RULED = 7  # pixels: smaller cells get no lines between them


def _as_table(kinds: np.ndarray) -> tuple[np.ndarray, str, str]:
    """Two dimensions, and what each means. A vector is folded like text, and -1 fills its last row."""
    if kinds.ndim >= 2:
        down = "row" if kinds.ndim == 2 else "all the other indices, as one"
        return kinds.reshape(-1, kinds.shape[-1]), "column" if kinds.ndim == 2 else "last index", down
    across = 32
    while across * across < 2 * kinds.size:
        across *= 2
    across = min(across, kinds.size)
    table = np.pad(kinds.ravel(), (0, -kinds.size % across), constant_values=-1).reshape(-1, across)
    return table, "place in the row", "first element of the row"


def _pooled(table: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Small enough to show: each cell is the worst of those that it stands for, so that none is lost."""
    down, across = ceil_div(table.shape[0], _HEIGHT // _DOT), ceil_div(table.shape[1], _WIDTH // _DOT)
    for axis, step in enumerate((down, across)):
        table = np.maximum.reduceat(table, np.arange(0, table.shape[axis], step), axis)
    return table, down, across


def draw_wrong(heading: Sequence[str], kinds: np.ndarray, names: Sequence[str]) -> Figure:
    """`kinds` has one of RIGHT to NAN for each element, and `names` the words for each."""
    table, across_name, down_name = _as_table(kinds)
    rows, columns = table.shape
    cells, down, across = _pooled(table)
    square = min(_WIDTH / columns, _HEIGHT / rows, 28)
    width, height = (
        min(most, max(square * size, 28, _DOT * count))
        for most, size, count in ((_WIDTH, columns, cells.shape[1]), (_HEIGHT, rows, cells.shape[0]))
    )
    canvas = Canvas(heading, max(height + 58, 190))
    axes = canvas.axes(90, canvas.top + 10, width, height)
    axes.imshow(
        np.ma.masked_less(cells, 0),
        cmap=ListedColormap(_COLOURS),
        vmin=-0.5,
        vmax=3.5,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, columns - 0.5, rows - 0.5, -0.5),
    )
    axes.spines[:].set_visible(False)
    canvas.box(88, canvas.top + 8, width + 4, height + 4, "white", edgecolor=GREY, linewidth=0.7)
    folded = kinds.ndim < 2
    for axis, size, pixels in ((axes.xaxis, columns, width / 60), (axes.yaxis, rows, height / 35)):
        spaced = MaxNLocator(max(1, int(pixels)), integer=True, steps=(1, 2, 4, 8), min_n_ticks=1)
        ticks = [int(tick) for tick in spaced.tick_values(0, max(size - 1, 1)) if 0 <= tick < size]
        unit = columns if folded and axis is axes.yaxis else 1
        axis.set_ticks(ticks, [f"{tick * unit:,}" for tick in ticks], size=8.5)
    axes.set(xlabel=across_name, ylabel=down_name if height > 160 else down_name.split(" of ")[0])
    if square >= _LEAST_RULED:
        axes.vlines(np.arange(columns - 1) + 0.5, -0.5, rows - 0.5, color="#d5dae0", linewidth=0.4)
        axes.hlines(np.arange(rows - 1) + 0.5, -0.5, columns - 0.5, color="#d5dae0", linewidth=0.4)
    if (wrong := np.argwhere(table > RIGHT)).size:
        row, column = wrong[0]
        axes.plot(
            column, row, "o", ms=15, mfc="none", mec=INK, mew=1.5, clip_on=False, scalex=False, scaley=False
        )
    x, y = 90 + width + 36, canvas.top + 12
    for kind, (colour, name) in enumerate(zip(_COLOURS, names, strict=True)):
        count = np.count_nonzero(kinds == kind)
        canvas.box(x, y + 26 * kind, 16, 16, colour, edgecolor=GREY, linewidth=0.6)
        canvas.write(x + 24, y + 26 * kind + 9, f"{name}: {count:,}", size=9.5, color=INK if count else GREY)
    if wrong.size:
        canvas.write(x, y + 118, "The first wrong one is ringed.", size=8.5)
    if down * across > 1:
        canvas.write(x, y + 136, f"A dot is the worst of {down} × {across}.", size=8.5)
    return canvas.figure
