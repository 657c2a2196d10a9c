"""A race: two accesses, the element that both touch, and the gap between them."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from kernellab.figures.canvas import CODE_CHARACTER, LINE, MARGIN, WIDTH, Canvas, shortened, wrapped
from kernellab.figures.style import DARK_RED, GREY, INK, PALE, PALE_BLUE, PALE_ORANGE

_CARD, _CARD_HEIGHT, _GAP = 610, 80, 64
_SHOWN, _CELL = 7, 28


@dataclass(frozen=True)
class Side:
    who: str
    does: str
    writes: bool
    code: str


def draw_race(
    heading: Sequence[str],
    sides: Sequence[Side],
    gap: str,
    array: str,
    elements: range,
    size: int,
    advice: str,
) -> Figure:
    lines, body = wrapped(advice), 2 * _CARD_HEIGHT + _GAP + 16
    canvas = Canvas(heading, body + 14 + LINE * len(lines))
    top, right = canvas.top + 8, MARGIN + _CARD
    first = max(0, min(elements.start - (_SHOWN - min(len(elements), _SHOWN)) // 2, size - _SHOWN))
    shown = range(first, min(first + _SHOWN, max(size, elements.stop)))
    x, y = right + 130, top + 24
    canvas.write(x + 70, top + 8, shortened(array, 20), ha="center", size=9.5, fontweight="bold")
    for slot, element in enumerate(shown):
        hit = element in elements
        canvas.box(x, y + _CELL * slot, 140, _CELL, DARK_RED if hit else PALE, edgecolor=GREY, linewidth=0.6)
        middle = y + _CELL * (slot + 0.5) + 1
        canvas.write(
            x + 70, middle, f"element {element:,}", ha="center", size=8.5, color="white" if hit else INK
        )
    target = y + _CELL * (elements.start - first + 0.5)
    for number, side in enumerate(sides):
        y = top + (_CARD_HEIGHT + _GAP) * number
        colour = PALE_ORANGE if side.writes else PALE_BLUE
        canvas.box(MARGIN, y, _CARD, _CARD_HEIGHT, colour, edgecolor=GREY, linewidth=0.6)
        canvas.write(MARGIN + 10, y + 16, side.who, size=9.5)
        canvas.write(right - 10, y + 16, side.does, ha="right", fontweight="bold")
        pieces = textwrap.wrap(side.code, int((_CARD - 20) / CODE_CHARACTER), max_lines=2, placeholder=" …")
        for row, piece in enumerate(pieces):
            canvas.code(MARGIN + 10, y + 44 + 18 * row, piece)
        ends = (right + 2, y + _CARD_HEIGHT / 2), (x - 2, target + 10 * number - 5)
        canvas.arrow(*(ends if side.writes else ends[::-1]), colour=INK)
    y = top + _CARD_HEIGHT + 14
    canvas.box(MARGIN, y, _CARD, _GAP - 28, "white", edgecolor=DARK_RED, linewidth=1.4, linestyle="--")
    canvas.write(MARGIN + _CARD / 2, y + _GAP / 2 - 13, gap, ha="center", color=DARK_RED, size=9.5)
    canvas.box(MARGIN, canvas.top + body + 2, WIDTH - 2 * MARGIN, 1, "#d5dae0")
    canvas.paragraph(canvas.top + body + 20, lines)
    return canvas.figure
