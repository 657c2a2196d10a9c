"""An explorer in a notebook: a plain picture, with widgets above it when a person is there to move them."""

from collections.abc import Mapping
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
}


def _is_attended() -> bool:
    """A front end offers its keyboard with each cell. papermill, nbconvert and nbval do not."""
    kernel = getattr(get_ipython(), "kernel", None)
    request = kernel.get_parent() if hasattr(kernel, "get_parent") else None  # type: ignore[union-attr]
    return bool(request and request.get("content", {}).get("allow_stdin"))


def _bundle(shown: Picture | Panel, quickly: bool = False) -> dict[str, Any]:
    if isinstance(shown, Panel):
        return panel_bundle(shown)
    with styled():
        figure = shown.draw()
        picture = to_png_quickly(figure) if quickly else to_png(figure, trim=False)
    return picture_bundle(picture, shown.description)


def show_explorer(explorer: Explorer) -> None:
    """The picture is an ordinary output, so a saved notebook keeps it, and a headless run makes no widgets."""
    choices = Choices()
    bundle = _bundle(explorer(choices))
    if _is_attended() and any(len(control.options) > 1 for control in choices.controls.values()):
        ExplorerWidgets(explorer, choices.controls, bundle)
    else:
        show_bundle(bundle)


class ExplorerWidgets:
    """The widgets of one explorer. After each change they are brought into line with what it asked for."""

    def __init__(self, explorer: Explorer, controls: Mapping[str, Control], bundle: dict[str, Any]) -> None:
        import ipywidgets  # a headless run is spared the import

        self._explorer = explorer
        self._made: dict[str, Any] = {}
        self._adjusting = False
        self.widgets: dict[str, Any] = {}
        self.box = ipywidgets.Box(layout={"flex_flow": "row wrap", "max_width": "940px", "margin": "0 0 6px"})
        self._adjust(controls)
        view = {"version_major": 2, "version_minor": 0, "model_id": self.box.model_id}
        note = "Run this cell to get the picture's controls."
        display({"text/plain": note, "application/vnd.jupyter.widget-view+json": view}, raw=True)
        self._picture = display(bundle["data"], metadata=bundle.get("metadata"), raw=True, display_id=True)

    def _changed(self, name: str, value: Any) -> None:
        if self._adjusting:
            return
        self._made = {k: v for k, v in self._made.items() if k not in _RESETS.get(name, ())} | {name: value}
        choices = Choices(self._made)
        try:
            bundle = _bundle(self._explorer(choices), quickly=True)
        except Exception as error:  # raised from a widget, it would go to a log that nobody has open
            bundle = panel_bundle(Panel("There is no picture for these settings.", lead=(cause_of(error),)))
        else:
            self._adjust(choices.controls)
        self._picture.update(bundle["data"], metadata=bundle.get("metadata"), raw=True)

    def _adjust(self, controls: Mapping[str, Control]) -> None:
        # A menu stays where it is: moving a slider must not make the picture jump to another line.
        self._made |= {name: control.value for name, control in controls.items() if not control.is_slider}
        self._adjusting = True
        try:
            shown = [
                self._widget(name, control) for name, control in controls.items() if len(control.options) > 1
            ]
            self.box.children = shown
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
