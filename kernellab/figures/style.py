"""One look for every picture. The colours stay apart for readers without colour vision."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from PIL import Image

INK, GREY, PALE = "#1f2933", "#7b8794", "#eef1f4"
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
PALE_BLUE, PALE_ORANGE, PALE_GREEN = "#cfe5f3", "#fbe6b8", "#c5ebdf"
DARK_RED = "#8f2d00"
DPI = 100


def styled() -> AbstractContextManager:
    """Pictures carry their own white ground, so they read the same in a dark theme."""
    return matplotlib.rc_context(
        {
            "font.size": 10,
            "axes.titlesize": 11,
            "text.color": INK,
            "axes.edgecolor": GREY,
            "axes.labelcolor": INK,
            "xtick.color": INK,
            "ytick.color": INK,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.facecolor": "white",
            "figure.facecolor": "white",
        }
    )


def to_png(figure: Figure, trim: bool = True) -> bytes:
    """With a palette, which makes a diagram a third of the size and keeps notebooks small."""
    raw, small = io.BytesIO(), io.BytesIO()
    crop: dict[str, Any] = {"bbox_inches": "tight", "pad_inches": 0.15} if trim else {}
    figure.savefig(raw, format="png", dpi=DPI, facecolor="white", **crop)
    image = Image.open(raw).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        small, "png", optimize=True
    )
    return small.getvalue()


def to_png_quickly(figure: Figure) -> bytes:
    """Larger, for a picture that follows a slider."""
    raw = io.BytesIO()
    figure.savefig(raw, format="png", dpi=DPI, facecolor="white", pil_kwargs={"compress_level": 3})
    return raw.getvalue()
