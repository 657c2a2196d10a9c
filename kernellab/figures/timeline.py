"""Host stages and device intervals, on lanes that share one clock."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from kernellab.figures.canvas import shortened
from kernellab.figures.style import GREEN, INK, ORANGE, PALE, PURPLE, SKY

HOST_LANES = ("host", "thread")  # how their names begin

# By the kind of work, so that two timelines can be compared. Without colour, the hatching and the row tell it.
_LOOKS = {
    "host": (SKY, ""),
    "transfer": (ORANGE, "////"),
    "kernel": (GREEN, "xxxx"),
    "launch": (PURPLE, "...."),
    "wait": ("#c3cad1", "--"),
}
_WIDTH, _ROW_INCHES, _LONGEST_LABEL = 9.5, 0.23, 28
_MOST_ROWS = 30  # beyond this, a lane's stages share one row


class Bar(Protocol):
    @property
    def lane(self) -> str: ...
    @property
    def stage(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def start_ms(self) -> float: ...
    @property
    def end_ms(self) -> float: ...


def draw_timeline(
    title: str,
    bars: Sequence[Bar],
    marks: Mapping[str, float],
    clock_ms: float,
    sum_ms: float,
    zoom_ms: float | None = None,
) -> Figure:
    stages = list(dict.fromkeys(bar.stage for bar in sorted(bars, key=lambda bar: bar.start_ms)))
    pairs = sorted(
        {(bar.lane, bar.stage) for bar in bars},
        key=lambda pair: (_lane_order(pair[0]), stages.index(pair[1])),
    )
    rows = pairs if len(pairs) <= _MOST_ROWS else list(dict.fromkeys((lane, "") for lane, _ in pairs))
    spans = [clock_ms, *([zoom_ms] if zoom_ms and zoom_ms < clock_ms else [])]
    height = 0.95 + _ROW_INCHES * max(len(rows), 2) + 0.16 * len(marks)
    figure = Figure(figsize=(_WIDTH, 0.4 + height * len(spans)), layout="constrained")
    panels = figure.subplots(len(spans), squeeze=False)[:, 0]
    for axes, span in zip(panels, spans, strict=True):
        _draw_lanes(axes, bars, rows, span)
        _draw_marks(axes, marks, span, len(rows))
    figure.suptitle(_plain(title, 120), size=10.5)
    panels[0].set_xlabel(f"ms. The clock shows {_ms(clock_ms)}; the stages add up to {_ms(sum_ms)}.")
    for zoomed in panels[1:]:
        zoomed.set_xlabel(f"ms. The first {spans[1]:g} ms, enlarged: up to the dotted line above.")
        panels[0].vlines(spans[1], -0.5, len(rows) - 0.5, color=INK, linestyle=":", linewidth=1.2)
    if rows is not pairs:
        _draw_legend(figure, bars)
    return figure


def _draw_legend(figure: Figure, bars: Sequence[Bar]) -> None:
    patches = [
        Patch(facecolor=colour, hatch=hatch, edgecolor=INK, linewidth=0.4, label=_plain(", ".join(stages)))
        for kind, (colour, hatch) in _LOOKS.items()
        if (stages := dict.fromkeys(bar.stage for bar in bars if bar.kind == kind))
    ]
    figure.legend(handles=patches, loc="outside lower center", ncols=4, frameon=False)


def _draw_lanes(axes: Axes, bars: Sequence[Bar], rows: list[tuple[str, str]], span: float) -> None:
    groups: dict[tuple[str, str, str], list[tuple[float, float]]] = {}
    for bar in bars:
        if bar.start_ms < span:
            extent = (bar.start_ms, bar.end_ms - bar.start_ms)
            groups.setdefault((bar.lane, bar.stage, bar.kind), []).append(extent)
    for (lane, stage, kind), found in groups.items():
        row = rows.index((lane, stage) if (lane, stage) in rows else (lane, ""))
        colour, hatch = _LOOKS[kind]
        place = (row - 0.36, 0.72)
        # An outline would swallow a thin bar's colour, and a bar under a pixel wide would vanish.
        wide = [(start, ms) for start, ms in found if ms >= span / 150]
        thin = [(start, max(ms, span / 500)) for start, ms in found if ms < span / 150]
        axes.broken_barh(wide, place, facecolor=colour, hatch=hatch, edgecolor=INK, linewidth=0.5)
        axes.broken_barh(thin, place, facecolor=colour, linewidth=0, zorder=1.5)
    for index, lane in enumerate(dict.fromkeys(lane for lane, _ in rows)):
        own = [row for row, (name, _) in enumerate(rows) if name == lane]
        if index % 2 == 0:
            axes.axhspan(own[0] - 0.5, own[-1] + 0.5, color=PALE, linewidth=0, zorder=0)
        axes.text(
            1.01,
            (own[0] + own[-1]) / 2,
            _plain(lane),
            transform=axes.get_yaxis_transform(),
            va="center",
            size=9,
        )
    axes.set_yticks(range(len(rows)), [_plain(stage) for _, stage in rows], size=9)
    axes.tick_params(axis="y", length=0)
    axes.set_xlim(0, span * 1.002)


def _draw_marks(axes: Axes, marks: Mapping[str, float], span: float, rows: int) -> None:
    """Each label has a line of its own above the lanes, so that no two collide."""
    shown = sorted((at, name) for name, at in marks.items() if at <= span)
    for index, (at, name) in enumerate(shown):
        level = index * 0.8 - len(shown) * 0.8 - 0.2
        axes.plot([at, at], [level, rows - 0.5], color=INK, linestyle="--", linewidth=0.9)
        axes.plot(at, level, "v", color=INK, markersize=5, clip_on=False)
        is_late = at > span * 0.6
        axes.annotate(
            f"{_plain(name)}, {_ms(at)}",
            (at, level),
            (-6 if is_late else 6, 0),
            textcoords="offset points",
            ha="right" if is_late else "left",
            va="center",
            size=9,
            bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
        )
    axes.set_ylim(max(rows, 1) - 0.5, -0.65 - len(shown) * 0.8)


def _lane_order(lane: str) -> tuple[bool, str]:
    """Threads above streams, and "stream 2" above "stream 10"."""
    return not lane.startswith(HOST_LANES), re.sub(r"\d+", lambda digits: digits[0].zfill(9), lane)


def _plain(text: str, longest: int = _LONGEST_LABEL) -> str:
    """Matplotlib would set what stands between dollar signs as mathematics."""
    return shortened(text, longest).replace("$", r"\$")


def _ms(value: float) -> str:
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"
