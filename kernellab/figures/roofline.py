"""The roofline, seen from DRAM and from the chip."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from kernellab.figures.style import BLUE, GREEN, GREY, INK, ORANGE
from kernellab.judge.roofline import Roofline

Mark = tuple[float, float, int]  # x, y and the number of the pass
_HOLLOW = {"marker": "o", "markersize": 11, "markerfacecolor": "none", "color": BLUE, "linestyle": ""}
_MEASURED = {"marker": "o", "markersize": 6, "color": BLUE, "linestyle": ""}
_RECORDED = {"marker": "D", "markersize": 5, "color": INK, "linestyle": ""}


def draw_roofline(roofline: Roofline, title: str | None = None) -> Figure:
    """By default, the title says which card the roofs and times are from."""
    figure = Figure(figsize=(10.5, 5), layout="constrained")
    dram, chip = figure.subplots(1, 2)
    points, ceilings = roofline.points, roofline.ceilings
    bounds = [(p.intensity, p.bound, p.number) for p in points if p.intensity and p.bound]
    timed = [(p.rate_intensity, p.rate, p.number) for p in points if p.rate and p.rate_intensity]
    speeds = [(roofline.dram_intensity, p.rate, p.number) for p in points if p.rate]
    rates = [y for _, y, _ in bounds + speeds] + [roofline.dram_roof]
    ceiling = min(roofline.dram_roof, roofline.compute_roof or math.inf)
    top = max(ceiling * 4, (roofline.compute_roof or 0) * 2.5)
    speed = f"speed: 10⁹ {roofline.unit}s a second"
    dram.set(yscale="log", ylim=(min(min(rates) / 2.5, ceiling / 10), top), ylabel=speed)
    chip.set(ylabel=speed)

    knee = (roofline.compute_roof or 0) / ceilings.dram_gb_per_s
    at = roofline.dram_intensity
    _frame(
        dram,
        "Seen from DRAM",
        f"{roofline.unit}s per compulsory byte",
        [at / 8, at * 8, knee * 4 or at, knee / 4 or at],
    )
    _slope(dram, ceilings.dram_gb_per_s, roofline.compute_roof, ORANGE)
    dram.axvline(at, color=GREY, linestyle=":", linewidth=1)

    style = _MEASURED if roofline.measured else _RECORDED
    legend = [
        Line2D([], [], color=ORANGE, linewidth=2, label=f"DRAM roof, {ceilings.dram_gb_per_s:,.0f} GB/s")
    ]
    if roofline.is_counted:
        # Closer up, so that passes near the roof stay apart. One that is far below stands at the bottom edge.
        chip.set(yscale="log", ylim=(min(max(min(rates) / 2, ceiling / 50), ceiling / 4), ceiling * 2.2))
        spread = [x for x, _, _ in bounds + timed] + [ceiling / ceilings.on_chip_gb_per_s]
        across = f"{roofline.unit}s per byte moved on the chip (counted)"
        _frame(chip, "Seen from the chip", across, [min(spread) / 3, max(spread) * 4])
        _slope(chip, ceilings.on_chip_gb_per_s, roofline.compute_roof, GREEN)
        chip.axhline(roofline.dram_roof, color=ORANGE, linewidth=2)
        label = f"on-chip roof, {ceilings.on_chip_gb_per_s:,.0f} GB/s"
        legend.append(Line2D([], [], color=GREEN, linewidth=2, linestyle="--", label=label))
    else:
        legend += _pass_by_pass(chip, roofline, ceiling, style)
    if roofline.compute_roof:
        label = f"{roofline.arithmetic} roof, {roofline.compute_roof:,.0f} GFLOP/s"
        legend.append(Line2D([], [], color=GREY, linewidth=2, label=label))
    if bounds and not roofline.measured:
        _plot(dram, [(at, y, n) for _, y, n in bounds], _HOLLOW, above=True)
        _plot(chip, bounds, _HOLLOW, above=True)
        legend.append(Line2D([], [], **_HOLLOW, label="your kernel's bound, from counts: not a time"))  # type: ignore[arg-type]
    if speeds:
        _plot(dram, speeds, style, above=False)
        if roofline.is_counted:
            _plot(chip, timed, style, above=False)
        label = "your kernel, measured" if roofline.measured else "model solution, recorded"
        legend.append(Line2D([], [], **style, label=label))  # type: ignore[arg-type]
    figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
    key = "    ".join(f"{point.number} {point.name}" for point in points)
    origin = "measured on this" if roofline.measured else "recorded on an"
    what = "Roofs and times" if speeds else "Roofs"
    title = title or f"{what} {origin} {roofline.gpu}"
    figure.suptitle(f"{title}\n{key}", fontsize=10, parse_math=False)
    return figure


def _pass_by_pass(axes: Axes, roofline: Roofline, ceiling: float, style: dict) -> list[Line2D]:
    """In place of the view from the chip, where nothing was counted. Returns the lines for the legend."""
    timed = [point for point in roofline.points if point.rate]
    axes.plot([point.number for point in timed], [point.rate or 0 for point in timed], **style, zorder=3)
    axes.axhline(ceiling, color=GREY if ceiling == roofline.compute_roof else ORANGE, linewidth=2)
    older = roofline.ceilings.mma_gflop_per_s if roofline.arithmetic == "wgmma" else None
    levels = ((("mma.sync roof", older) if older else None, GREY, ":"), (roofline.yardstick, GREEN, "--"))
    lines = [
        axes.axhline(
            level[1], color=colour, linestyle=dashes, label=f"{level[0]}, {level[1]:,.0f} G{roofline.unit}/s"
        )
        for level, colour, dashes in levels
        if level
    ]
    axes.set(title="Close up", xlabel="pass", xticks=[point.number for point in roofline.points])
    numbers = [point.number for point in roofline.points]
    axes.set(xlim=(min(numbers) - 0.5, max(numbers) + 0.5), ylim=(0, 1.08 * axes.get_ylim()[1]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.grid(color="#e4e7eb", linewidth=0.7)
    return lines


def _frame(axes: Axes, title: str, across: str, reach: Sequence[float]) -> None:
    axes.set(xscale="log", xlim=(min(reach), max(reach)), title=title, xlabel=across)
    axes.grid(color="#e4e7eb", linewidth=0.7)
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())


def _slope(axes: Axes, bandwidth: float, flat: float | None, colour: str) -> None:
    left, right = axes.get_xlim()
    knee = min(right, flat / bandwidth) if flat else right
    dashes = "--" if colour == GREEN else "-"  # without colour, it has the shade of the flat roof
    axes.plot([left, knee], [left * bandwidth, knee * bandwidth], dashes, color=colour, linewidth=2)
    if flat and knee < right:
        axes.plot([knee, right], [flat, flat], color=GREY, linewidth=2)


def _plot(axes: Axes, marks: Sequence[Mark], style: dict, above: bool) -> None:
    """A mark below the panel becomes an arrowhead at its edge. Marks that lie close share one label."""
    edge = axes.get_ylim()[0] * 1.08
    off_scale = {number for _, y, number in marks if y < edge}
    marks = [(x, max(y, edge), number) for x, y, number in marks]
    for x, y, number in marks:
        (drawn,) = axes.plot(x, y, **style, zorder=3)
        if number in off_scale:
            drawn.set_marker("v")
    for group in _close_together(axes, marks):
        xs, ys, _ = zip(*group, strict=True)
        at_edge, is_narrow = min(ys) == edge, max(xs) < 1.1 * min(xs)
        # As the marks are read: from the left, and from the top.
        numbers = [
            mark[2]
            for mark in sorted(
                group, key=lambda m: (round(math.log(m[0]), 2), -round(math.log(m[1]), 2), m[2])
            )
        ]
        axes.annotate(
            _label(numbers, off_scale),
            (math.sqrt(min(xs) * max(xs)), max(ys)) if above else (max(xs), min(ys)),
            xytext=(-6 if is_narrow else 0, 9) if above else (9, -2 if at_edge else -9),
            textcoords="offset points",
            ha=("right" if is_narrow else "center") if above else "left",
            color=style["color"],
            fontweight="bold",
            path_effects=[withStroke(linewidth=3, foreground="white")],
        )


def _label(numbers: Sequence[int], off_scale: set[int]) -> str:
    """Four numbers or more in a row are given as a range."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][-1] + 1 and (number in off_scale) == (number - 1 in off_scale):
            runs[-1].append(number)
        else:
            runs.append([number])
    return ",".join(
        f"{part}{'↓' * (run[0] in off_scale)}"
        for run in runs
        for part in ([f"{run[0]}–{run[-1]}"] if len(run) > 3 else map(str, run))
    )


def _close_together(axes: Axes, marks: Sequence[Mark]) -> list[list[Mark]]:
    """Groups in which each mark is so near another that their labels would collide."""
    spans = np.log([axes.get_xlim(), axes.get_ylim()]) @ [-1, 1]

    def near(one: Mark, other: Mark) -> bool:
        return bool((np.abs(np.log(np.divide(one[:2], other[:2]))) / spans < (0.08, 0.045)).all())

    groups: list[list[Mark]] = []
    for mark in marks:
        joined = [group for group in groups if any(near(mark, other) for other in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([mark, *(other for group in joined for other in group)])
    return groups
