"""Output in a notebook, or as text where there is none."""

import base64
from collections.abc import Callable
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from kernellab.figures.style import styled, to_png
from kernellab.reporting.panels import panel_html, panel_text
from kernellab.reporting.tables import Panel


def show_panel(panel: Panel) -> None:
    _show(panel_text(panel), {"text/html": str(panel_html(panel))})


def show_figure(draw: Callable[[], Figure], description: str) -> None:
    with styled():
        picture = to_png(draw())
    _show(description, {"image/png": base64.b64encode(picture).decode()})


def _show(text: str, rich: dict[str, Any]) -> None:
    if get_ipython() is None:
        print(text)
    else:
        display({"text/plain": text, **rich}, raw=True)
