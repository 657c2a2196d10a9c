"""What limits the blocks on one multiprocessor, and how occupancy would change with each resource."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from kernellab.figures.canvas import MARGIN, Canvas
from kernellab.figures.style import BLUE, DARK_RED, INK, PALE_BLUE

_ROW, _LONGEST = 24, 32


@dataclass(frozen=True)
class Curve:
    name: str
    values: Sequence[float]
    occupancies: Sequence[float]
    now: float
    ticks: Sequence[int]


def draw_occupancy(
    heading: Sequence[str], limits: Mapping[str, int], curves: Sequence[Curve], occupancy: float
) -> Figure:
    bars = 30 + _ROW * len(limits)
    canvas = Canvas(heading, bars + 226)
    canvas.write(
        MARGIN, canvas.top + 12, "Blocks that fit on one SM, by each limit alone", size=9.5, fontweight="bold"
    )
    for number, (name, blocks) in enumerate(limits.items()):
        y, binds = canvas.top + 28 + _ROW * number, blocks == min(limits.values())
        canvas.write(140, y + 10, name, ha="right", size=9.5)
        for block in range(min(blocks, _LONGEST)):
            canvas.box(150 + 20 * block, y, 18, _ROW - 6, DARK_RED if binds else PALE_BLUE)
        text = f"over {_LONGEST}" if blocks > _LONGEST else f"{blocks}: the limit" if binds else str(blocks)
        weight = "bold" if binds else "normal"
        canvas.write(156 + 20 * min(blocks, _LONGEST), y + 10, text, size=9.5, fontweight=weight)
    for number, curve in enumerate(curves):
        axes = canvas.axes(74 + 290 * number, canvas.top + bars + 18, 262, 160)
        axes.plot(curve.values, curve.occupancies, color=BLUE, drawstyle="steps-pre")
        axes.plot(curve.now, occupancy, "o", color=INK, clip_on=False, zorder=3)
        axes.set(xlim=(0, curve.values[-1]), ylim=(0, 1.05), xlabel=curve.name, xticks=curve.ticks)
        axes.set_yticks((0, 0.5, 1), ("0", "50%", "100%") if number == 0 else ("",) * 3)
        axes.tick_params(labelsize=8.5)
        axes.grid(color="#e4e7eb", linewidth=0.7)
    canvas.write(MARGIN + 4, canvas.top + bars + 98, "occupancy", rotation=90, ha="center")
    return canvas.figure
