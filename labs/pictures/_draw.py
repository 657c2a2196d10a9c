"""A sheet of squared paper for the lessons' diagrams: one unit is one cell, and y runs down the page."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kernellab.figures.style import GREY, INK, PALE

Spot = tuple[float, float]


class Sheet:
    def __init__(self, width: float, height: float, cell_inches: float = 0.3) -> None:
        self.figure = Figure(figsize=(width * cell_inches, height * cell_inches))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.axis("off")

    def text(self, x: float, y: float, text: str, align: str = "left", **style: Any) -> None:
        """Centred on `y`."""
        self.axes.text(x, y, text, ha=align, va="center", parse_math=False, **style)

    def title(self, x: float, y: float, text: str) -> None:
        self.text(x, y, text, fontweight="bold")

    def box(
        self, x: float, y: float, text: object = "", colour: str = PALE, width: float = 1, height: float = 1
    ) -> None:
        self.axes.add_artist(
            Rectangle((x, y), width, height, facecolor=colour, edgecolor=GREY, lw=0.6, clip_on=False)
        )
        self.text(x + width / 2, y + height / 2 + 0.03, str(text), "center", size=8.5)

    def outline(self, x: float, y: float, width: float, height: float = 1, colour: str = INK) -> None:
        self.axes.add_artist(
            Rectangle((x, y), width, height, fill=False, edgecolor=colour, lw=1.8, clip_on=False)
        )

    def row(
        self,
        x: float,
        y: float,
        texts: Sequence[object],
        colours: Sequence[str] | str = PALE,
        label: str = "",
        width: float = 1,
    ) -> None:
        """Boxes side by side, with a label to their left."""
        for index, text in enumerate(texts):
            self.box(
                x + index * width, y, text, colours if isinstance(colours, str) else colours[index], width
            )
        self.text(x - 0.4, y + 0.5, label, "right")

    def matrix(
        self, x: float, y: float, rows: int, cols: int, cell: Callable[[int, int], tuple[object, str]]
    ) -> None:
        """`cell(row, col)` gives a box's text and colour."""
        for row in range(rows):
            for col in range(cols):
                self.box(x + col, y + row, *cell(row, col))

    def arrow(self, start: Spot, end: Spot, colour: str = INK, bend: float = 0) -> None:
        style = {
            "arrowstyle": "-|>",
            "color": colour,
            "lw": 0.9,
            "shrinkA": 1,
            "shrinkB": 1,
            "mutation_scale": 8,
        }
        self.axes.annotate("", end, start, arrowprops=style | {"connectionstyle": f"arc3,rad={bend}"})
