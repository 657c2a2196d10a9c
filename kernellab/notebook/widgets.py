"""An explorer in a notebook: a plain picture, with widgets above it when a person is there to move them."""

import html
import threading
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from kernellab.core.errors import cause_of
from kernellab.figures.style import styled, to_png, to_png_quickly
from kernellab.views.display import panel_bundle, picture_bundle, show_bundle
from kernellab.views.document import Panel, Picture
from kernellab.views.explorers.choices import Choices, Control, Explorer

# The choices that a change of the key makes meaningless. They go back to where the explorer would start.
_RESETS = {
    "launch": ("line", "request", "page", "threads", "registers", "shared bytes"),
    "line": ("request",),
    "lines": ("page",),
    "case": ("from row", "from column"),
    "array": ("from row", "from column"),
}
_ASLEEP = "Run this cell to get the picture's controls."
_DRAWING = threading.RLock()  # a kernel may hear of a slider in one thread while a cell runs in another


def _request() -> dict[str, Any]:
    """The front end's message that runs this cell."""
    kernel: Any = getattr(get_ipython(), "kernel", None)
    return (kernel.get_parent() if hasattr(kernel, "get_parent") else None) or {}


def _is_attended() -> bool:
    """A front end offers its keyboard with each cell. papermill, nbconvert and nbval do not."""
    return bool(_request().get("content", {}).get("allow_stdin"))


def _bundle(shown: Picture | Panel, quickly: bool = False) -> dict[str, Any]:
    if isinstance(shown, Panel):
        return panel_bundle(shown)
    with styled():
        figure = shown.draw()
        picture = to_png_quickly(figure) if quickly else to_png(figure, trim=False)
    return picture_bundle(picture, shown.description)


def _as_html(bundle: dict[str, Any]) -> str:
    data = bundle["data"]
    if "text/html" in data:
        return f'<div class="jp-RenderedHTMLCommon">{data["text/html"]}</div>'
    size = 'width="{width}" height="{height}"'.format(**bundle["metadata"]["image/png"])
    return f'<img {size} alt="{html.escape(data["text/plain"])}" src="data:image/png;base64,{data["image/png"]}">'


@cache
def _note() -> dict[str, str]:
    from jinja2 import Template

    template = Template(Path(__file__).with_name("explorer.html").read_text(encoding="utf-8"))
    return {"text/plain": "", "text/html": template.render(text=_ASLEEP).strip()}


def show_explorer(explorer: Explorer, newest: Callable[[], Explorer] | None = None) -> None:
    """`newest` is asked after each cell, and gives another explorer once there is another kernel to explore.

    The picture is also an ordinary output, so a saved notebook keeps it. A headless run makes no widgets.
    """
    choices = Choices()
    bundle = _bundle(explorer(choices))
    if _is_attended() and (newest or any(len(control.options) > 1 for control in choices.controls.values())):
        LIVE.add(ExplorerWidgets(explorer, choices.controls, bundle, newest))
    else:
        show_bundle(bundle)


class LiveExplorers:
    """Those that are on the page, by the cell that shows them."""

    def __init__(self) -> None:
        self._shown: dict[str, list[ExplorerWidgets]] = {}
        self._new: list[ExplorerWidgets] = []
        self._is_listening = False

    def add(self, widgets: "ExplorerWidgets") -> None:
        self._new.append(widgets)
        if not self._is_listening and (shell := get_ipython()):
            shell.events.register("post_run_cell", self._after_a_cell)
            self._is_listening = True

    def _after_a_cell(self, *_: Any) -> None:
        request = _request()
        about = request.get("metadata", {})
        cell = about.get("cellId") or request.get("content", {}).get("code", "")
        for gone in (cell, *about.get("deletedCells", ())):
            for widgets in self._shown.pop(gone, ()):
                widgets.close()
        self._shown[cell], self._new = self._new, []
        for widgets in (widgets for shown in self._shown.values() for widgets in shown):
            try:
                widgets.follow()
            except KeyboardInterrupt:
                widgets.close()


LIVE = LiveExplorers()


class ExplorerWidgets:
    """The widgets of one explorer. After each change they are brought into line with what it asked for."""

    def __init__(
        self,
        explorer: Explorer,
        controls: Mapping[str, Control],
        bundle: dict[str, Any],
        newest: Callable[[], Explorer] | None = None,
    ) -> None:
        import ipywidgets  # a headless run is spared the import

        self._explorer, self._newest = explorer, newest
        self._made: dict[str, Any] = {}
        self._adjusting = False
        self.widgets: dict[str, Any] = {}
        self.box = ipywidgets.Box(layout={"flex_flow": "row wrap", "max_width": "940px", "margin": "0 0 6px"})
        self.picture = ipywidgets.HTML(_as_html(bundle), layout={"display": "none"})
        self.picture.add_class("kernellab-picture")
        self._whole = ipywidgets.VBox([self.box, self.picture])
        self._whole.add_class("kernellab-explorer")
        self._adjust(controls)
        view = {"version_major": 2, "version_minor": 0, "model_id": self._whole.model_id}
        display(_note(), raw=True)
        display({"text/plain": _ASLEEP, "application/vnd.jupyter.widget-view+json": view}, raw=True)
        self._plain = display(bundle["data"], metadata=bundle.get("metadata"), raw=True, display_id=True)

    def follow(self) -> None:
        if self._newest and (explorer := self._newest()) is not self._explorer:
            with _DRAWING:
                self._explorer = explorer
                self._draw()

    def close(self) -> None:
        self._newest = None
        for widget in (self._whole, self.box, self.picture, *self.widgets.values()):
            widget.close()

    def _changed(self, name: str, value: Any) -> None:
        with _DRAWING:
            if not self._adjusting:
                self._made = {k: v for k, v in self._made.items() if k not in _RESETS.get(name, ())}
                self._made[name] = value
                self._draw()

    def _draw(self) -> None:
        choices = Choices(self._made)
        try:
            bundle = _bundle(self._explorer(choices), quickly=True)
        except Exception as error:  # raised from a widget, it would go to a log that nobody has open
            bundle = panel_bundle(Panel("There is no picture for these settings.", lead=(cause_of(error),)))
        else:
            self._adjust(choices.controls)
        self.picture.value = _as_html(bundle)
        self._plain.update(bundle["data"], metadata=bundle.get("metadata"), raw=True)

    def _adjust(self, controls: Mapping[str, Control]) -> None:
        # A menu stays where it is: moving a slider must not make the picture jump to another line.
        self._made |= {name: control.value for name, control in controls.items() if not control.is_slider}
        self._adjusting = True
        try:
            self.box.children = [
                self._widget(name, control) for name, control in controls.items() if len(control.options) > 1
            ]
        finally:
            self._adjusting = False

    def _widget(self, name: str, control: Control) -> Any:
        import ipywidgets

        options, widget = control.options, self.widgets.get(name)
        counts = isinstance(options, range) and options.step == 1
        if widget is None:
            looks = {
                "description": name.strip(),
                "style": {"description_width": "100px"},
                "layout": {"width": "450px"},
            }
            if not control.is_slider:
                widget = ipywidgets.Dropdown(options=options, **looks)
            elif counts:
                widget = ipywidgets.IntSlider(continuous_update=False, **looks)
            else:
                widget = ipywidgets.SelectionSlider(options=options, continuous_update=False, **looks)
            widget.observe(lambda change: self._changed(name, change["new"]), "value")
            self.widgets[name] = widget
        if counts:
            with widget.hold_trait_notifications():
                widget.min, widget.max = options[0], options[-1]
        elif tuple(widget.options) != tuple(options):
            widget.options = options
        widget.value = control.value
        return widget
