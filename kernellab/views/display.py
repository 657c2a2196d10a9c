"""Output in a notebook, or as text where there is none."""

import base64
import struct
from collections.abc import Callable
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from kernellab.figures.style import styled, to_png
from kernellab.views.render import panel_html, panel_text
from kernellab.views.verdicts import Panel


def panel_bundle(panel: Panel) -> dict[str, Any]:
    return {"data": {"text/plain": panel_text(panel), "text/html": str(panel_html(panel))}}


def picture_bundle(png: bytes, description: str) -> dict[str, Any]:
    """The size is given, so that the page does not jump while one picture replaces another."""
    width, height = struct.unpack(">II", png[16:24])
    return {
        "data": {"text/plain": description, "image/png": base64.b64encode(png).decode()},
        "metadata": {"image/png": {"width": width, "height": height}},
    }


def show_panel(panel: Panel) -> None:
    show_bundle(panel_bundle(panel))


def show_figure(draw: Callable[[], Figure], description: str) -> None:
    with styled():
        picture = to_png(draw())
    show_bundle({"data": picture_bundle(picture, description)["data"]})


def show_bundle(bundle: dict[str, Any]) -> None:
    if get_ipython() is None:
        print(bundle["data"]["text/plain"])
    else:
        display(bundle["data"], metadata=bundle.get("metadata"), raw=True)
