"""The roofline: a panel for each level of memory, with the passes named and joined in their order."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from kernellab.figures.canvas import shortened
from kernellab.figures.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY
from kernellab.judge.roofline import Level, Point, Roofline

_LEVELS: dict[Level, tuple[str, str]] = {
    "DRAM": ("DRAM", ORANGE),
    "L2": ("L2", PURPLE),
    "L1": ("L1 and shared memory", GREEN),
}
_DOT: dict[str, Any] = {"marker": "o", "markersize": 7, "color": BLUE, "linestyle": ""}
_RING: dict[str, Any] = _DOT | {"markerfacecolor": "white", "markeredgewidth": 1.5}
_ARROW = {"arrowstyle": "-|>", "color": SKY, "shrinkA": 4, "shrinkB": 4, "linewidth": 1.2}
_LEADER = {"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 4, "relpos": (0, 0.5)}
_HALO = [withStroke(linewidth=3, foreground="white")]
_SIZE, _LEFT, _RIGHT, _GAP = (10.5, 5.0), 0.085, 0.995, 0.02
_NAME_SIZE, _LETTER_INCHES, _LONGEST_NAME = 8.5, 0.068, 16
_NAME_HEIGHT = 0.052  # of a panel's
_SHORTEST_ARROW = 0.17  # inches


def draw_roofline(roofline: Roofline) -> Figure:
    figure = Figure(figsize=_SIZE)
    levels, ceiling = roofline.bandwidths, roofline.ceiling
    times = [ms for point in roofline.points for ms in (point.measured_ms, point.estimated_ms) if ms]
    times += [roofline.yardstick[1]] if roofline.yardstick else []
    rates = [ceiling, *map(roofline.rate, times)]
    left = _LEFT + 0.015 * (max(rates) * 1.7 >= 1e6)  # room for a tick of seven digits
    share = (_RIGHT - left + _GAP) / len(levels)
    for place, level in enumerate(levels):
        axes = figure.add_axes((left + place * share, 0.235, share - _GAP, 0.645))
        axes.set(xscale="log", yscale="log", ylim=(min(min(rates) / 1.6, ceiling / 4), max(rates) * 1.7))
        _panel(axes, roofline, level, _SIZE[0] * (share - _GAP))
        axes.tick_params(labelleft=place == 0)
    figure.axes[0].set_ylabel(f"speed: 10⁹ {roofline.job.unit}s a second")
    figure.legend(handles=_legend(roofline), loc="lower center", ncols=3, frameon=False, fontsize=9)
    figure.suptitle(roofline.title, fontsize=10, y=0.985, parse_math=False)
    return figure


def _panel(axes: Axes, roofline: Roofline, level: Level, inches: float) -> None:
    (name, colour), bandwidth = _LEVELS[level], roofline.bandwidths[level]
    points = [point for point in roofline.points if point.traffic.get(level)]
    spots = [
        (
            roofline.job.work / point.traffic[level],
            roofline.rate(point.measured_ms or point.estimated_ms or 0),
        )
        for point in points
    ]
    knee = roofline.ceiling / bandwidth
    across = [knee, *(x for x, _ in spots)]
    # The names stand to the right of their points, and get room there.
    room = min(0.45, (0.3 + _LETTER_INCHES * max((len(_name(p)) for p in points), default=4)) / inches)
    left, right = min(across) / 2, max(max(across), min(across) * 2)
    right = left * (right / left) ** (1 / (1 - room))
    axes.set(xlim=(left, right), title=f"Seen from {name}")
    axes.set_xlabel(f"{roofline.job.unit}s per {roofline.traffic_is} byte", size=9.5)
    axes.grid(color="#e4e7eb", linewidth=0.7)
    for axis, most in ((axes.xaxis, 30), (axes.yaxis, 300)):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < most else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.tick_params(labelsize=9)
    flat = GREY if roofline.ceiling == roofline.compute_roof else ORANGE
    axes.plot([left, knee], [left * bandwidth, roofline.ceiling], color=colour, linewidth=2)
    axes.plot([knee, right], [roofline.ceiling] * 2, color=flat, linewidth=2)
    if roofline.yardstick:
        axes.axhline(roofline.rate(roofline.yardstick[1]), color=INK, linestyle=":", linewidth=1)
    for start, end in pairwise(spots):
        pixels = np.hypot(*np.subtract(*axes.transData.transform([start, end])))
        if pixels > _SHORTEST_ARROW * axes.figure.dpi:
            axes.annotate("", end, start, arrowprops=_ARROW, zorder=2)
    for point, (x, _) in zip(points, spots, strict=True):
        for ms, style in ((point.estimated_ms, _RING), (point.measured_ms, _DOT)):
            if ms:
                axes.plot(x, roofline.rate(ms), **style, zorder=4)
    _write_names(axes, points, spots)


def _name(point: Point) -> str:
    return f"{point.number} {shortened(point.name, _LONGEST_NAME)}"


def _write_names(axes: Axes, points: Sequence[Point], spots: Sequence[tuple[float, float]]) -> None:
    """Each on a line of its own, as near to its point's height as the faster ones leave room for."""
    if not points:
        return
    to_fractions = (axes.transScale + axes.transLimits).transform
    places = to_fractions(spots)
    order = sorted(range(len(points)), key=lambda at: (-round(places[at, 1], 3), -at))
    step = min(_NAME_HEIGHT, 0.8 / len(points))
    under_the_roof = to_fractions(axes.lines[1].get_xydata())[0, 1] - 0.035
    height, x = under_the_roof + step, 0.0
    for rank, at in enumerate(order):
        height = max(min(places[at, 1], height - step), 0.03 + step * (len(order) - 1 - rank))
        beside = places[np.abs(places[:, 1] - height) < step, 0]
        is_listed = rank > 0 and height < places[at, 1] - step / 2  # it stands under the name before
        x = max(max([places[at, 0], *beside]) + 0.07, x * is_listed)
        axes.annotate(
            _name(points[at]),
            spots[at],
            (x, height),
            textcoords="axes fraction",
            va="center",
            size=_NAME_SIZE,
            arrowprops=_LEADER,
            path_effects=_HALO,
            parse_math=False,
        )


def _legend(roofline: Roofline) -> list[Line2D]:
    def line(colour: str, label: str, **style: Any) -> Line2D:
        return Line2D([], [], color=colour, label=label, **{"linewidth": 2, **style})

    lines = [
        line(_LEVELS[level][1], f"{level} roof, {bandwidth:,.0f} GB/s")
        for level, bandwidth in roofline.bandwidths.items()
    ]
    if roofline.ceiling == roofline.compute_roof:
        lines.append(line(GREY, f"{roofline.job.arithmetic} roof, {roofline.ceiling:,.0f} GFLOP/s"))
    elif "DRAM" in roofline.bandwidths:
        lines[0].set_label(f"{lines[0].get_label()}; level at the compulsory bytes")
    else:
        lines.append(line(ORANGE, "DRAM roof at the compulsory bytes"))
    if roofline.yardstick:
        lines.append(line(INK, roofline.yardstick[0], linestyle=":", linewidth=1))
    if any(point.measured_ms for point in roofline.points):
        lines.append(Line2D([], [], **_DOT, label="measured"))
    if any(point.estimated_ms for point in roofline.points):
        lines.append(Line2D([], [], **_RING, label=f"estimated, {roofline.error}"))
    return lines
