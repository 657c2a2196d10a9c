"""Diagrams for lab 00."""

from typing import NamedTuple

from matplotlib.figure import Figure

from kernellab.figures.style import GREY, PALE, PALE_BLUE

from ._draw import Sheet

__all__ = ["loop", "route"]


class Stop(NamedTuple):
    name: str
    hours: float
    builds_on: tuple[int, ...]
    column: int
    row: int


LABS = {
    1: Stop("SAXPY", 1.5, (), 1, 0),
    2: Stop("Coalescing", 1, (1,), 2, 0),
    3: Stop("Transpose", 2, (2,), 3, 0),
    4: Stop("Reduction", 2.5, (1, 3), 2, 1),
    5: Stop("Debugging", 2, (1, 2, 3, 4), 0, 2),
    6: Stop("Histogram", 2, (3, 4), 1, 2),
    7: Stop("Stencil", 3, (2, 3, 4), 3, 2),
    8: Stop("Scan", 4, (4,), 2, 2),
    9: Stop("Softmax", 3, (4, 7, 8), 2, 3),
    10: Stop("Matrix multiplication", 4, (2, 3, 4), 4, 2),
    11: Stop("Pipelining", 3, (3, 10), 4, 3),
    12: Stop("Tensor cores", 6, (3, 10, 11), 4, 4),
    13: Stop("Hopper", 6, (12,), 4, 5),
    14: Stop("Attention", 7, (9, 11, 12), 2, 5),
    15: Stop("PageRank", 4, (4, 6, 7, 9), 1, 4),
    16: Stop("Library or kernel?", 2, tuple(range(3, 13)), 0, 5),
    17: Stop("Structural redesign", 4, (7, 12, 15), 3, 5),
    18: Stop("End to end", 3, (7, 11), 3, 3),
    19: Stop("Attention on Hopper", 6, (13, 14), 3, 6),
    20: Stop("Decoding", 5, (9, 14), 2, 6),
    21: Stop("Into PyTorch", 4, (9,), 0, 4),
    22: Stop("Triton", 3, (9, 12), 3, 4),
}
CORE = (1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12, 14)
_CHECKPOINT = 16  # it builds on so many that arrows would hide the rest
_WIDE, _HIGH, _ACROSS, _DOWN = 5.8, 1.8, 6.8, 3.4


def loop() -> Figure:
    """The loop that every lab follows."""
    steps = (
        "spec",
        "reference",
        "naive\nkernel",
        "predict",
        "change\none thing",
        "read the\nverdict",
        "stop at\nthe target",
    )
    sheet = Sheet(32, 5.4)
    for place, step in enumerate(steps):
        x = 0.2 + 4.6 * place
        sheet.box(x, 1.2, step, PALE_BLUE if 3 <= place <= 5 else PALE, 3.6, 1.8)
        if place:
            sheet.arrow((x - 1, 2.1), (x, 2.1))
    sheet.text(20.4, 0.5, "one pass", "center", fontweight="bold")
    sheet.arrow((25, 3), (15.8, 3), bend=-0.25)
    sheet.text(20.4, 4.8, "not fast enough yet", "center")
    return sheet.figure


def route() -> Figure:
    """The core path and the electives, and which lab builds on which."""
    sheet = Sheet(33.4, 24.6)
    for number, stop in LABS.items():
        x, y = _corner(number)
        colour = PALE_BLUE if number in CORE else PALE
        more = ", after 03 to 12" * (number == _CHECKPOINT)
        sheet.box(x, y, f"{number:02} {stop.name}\n{stop.hours:g} h{more}", colour, _WIDE, _HIGH)
        implied = {earlier for other in stop.builds_on for earlier in _all_before(other)}
        for earlier in sorted(set(stop.builds_on) - implied) if number != _CHECKPOINT else ():
            left, top = _corner(earlier)
            if top == y:
                start, end = (left + _WIDE, x) if left < x else (left, x + _WIDE)
                sheet.arrow((start, y + _HIGH / 2), (end, y + _HIGH / 2))
            else:
                lean = min(max((x - left) / 7, -1.8), 1.8)
                sheet.arrow((left + _WIDE / 2 + lean, top + _HIGH), (x + _WIDE / 2 - lean, y))
    for place, (part, colour) in enumerate((("core path", PALE_BLUE), ("electives", PALE))):
        hours = sum(stop.hours for number, stop in LABS.items() if (number in CORE) == (place == 0))
        sheet.box(0.2 + place * _ACROSS, 23.4, "", colour, 0.8, 0.8)
        sheet.text(1.3 + place * _ACROSS, 23.8, f"{part}, {hours:g} h")
    sheet.text(_ACROSS - 1.6, 0.2 + _HIGH / 2, "begin here", "right", color=GREY)
    sheet.arrow((_ACROSS - 1.3, 0.2 + _HIGH / 2), (_ACROSS + 0.2, 0.2 + _HIGH / 2), GREY)
    return sheet.figure


def _corner(number: int) -> tuple[float, float]:
    return 0.2 + LABS[number].column * _ACROSS, 0.2 + LABS[number].row * _DOWN


def _all_before(number: int) -> set[int]:
    return {earlier for other in LABS[number].builds_on for earlier in (other, *_all_before(other))}
