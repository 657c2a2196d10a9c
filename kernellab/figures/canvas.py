"""A picture laid out in pixels from its top left corner. It needs no layout pass, so it is quick to draw."""

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.transforms import Affine2D

from kernellab.figures.style import DPI, GREY, INK

WIDTH, MARGIN, LINE = 940, 16, 20
CODE_CHARACTER = 7.15  # pixels across
_PROSE_COLUMNS = 128
_LAST_DRAWABLE = 0x52F  # the font has Latin, Greek and Cyrillic


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(text.replace("`", ""), _PROSE_COLUMNS)


def _drawable(text: str) -> str:
    """A character that the font may lack becomes a box, without matplotlib's warning."""
    return "".join(
        c if (ord(c) <= _LAST_DRAWABLE and unicodedata.category(c)[0] != "C") or c in "…“”−≤" else "□"
        for c in text
    )


class Canvas:
    """`heading` is a title and any paragraphs. They are followed, from `top` on, by `height` free pixels."""

    def __init__(self, heading: Sequence[str], height: float) -> None:
        lines = [line for paragraph in heading[1:] for line in wrapped(paragraph)]
        self.top = 8 + (30 + LINE * len(lines) + 8 if heading else 0)
        self.height = self.top + height + 8
        self.figure = Figure(figsize=(WIDTH / DPI, self.height / DPI), dpi=DPI)
        self._pixels = Affine2D().scale(1 / WIDTH, -1 / self.height).translate(0, 1) + self.figure.transFigure
        if heading:
            self.write(MARGIN, 22, shortened(heading[0].replace("`", ""), 92), size=11, fontweight="bold")
            self.paragraph(46, lines)
            self.box(MARGIN, self.top - 6, WIDTH - 2 * MARGIN, 1, "#d5dae0")

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        """Always as typed: a `$` in a user's source starts no formula."""
        self.figure.text(
            x, y, _drawable(text), transform=self._pixels, va="center", parse_math=False, **style
        )

    def paragraph(self, y: float, lines: Sequence[str]) -> None:
        for number, line in enumerate(lines):
            self.write(MARGIN, y + LINE * number, line, size=9.5)

    def code(self, x: float, y: float, text: str, right: float = WIDTH - MARGIN, colour: str = INK) -> None:
        text = shortened(text.expandtabs(4), int((right - x) / CODE_CHARACTER))
        self.write(x, y, text, family="monospace", size=8.5, color=colour)

    def box(self, x: float, y: float, width: float, height: float, colour: str, **style: Any) -> None:
        shape = Rectangle((x, y), width, height, transform=self._pixels, facecolor=colour, zorder=-1, **style)
        self.figure.add_artist(shape)

    def arrow(self, start: tuple[float, float], end: tuple[float, float], colour: str = GREY) -> None:
        self.figure.add_artist(
            FancyArrowPatch(
                start, end, transform=self._pixels, arrowstyle="-|>", mutation_scale=14, color=colour, lw=1.5
            )
        )

    def axes(self, x: float, y: float, width: float, height: float) -> Axes:
        return self.figure.add_axes(
            (x / WIDTH, 1 - (y + height) / self.height, width / WIDTH, height / self.height)
        )
