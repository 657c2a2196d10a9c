"""Results that show themselves: as a table in a notebook, and as text when printed."""

from typing import Any

from kernellab.views.document import Panel
from kernellab.views.render import panel_html, panel_text


class Displayable:
    def panels(self) -> tuple[Panel, ...]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(map(panel_text, self.panels()))

    def _repr_html_(self) -> str:
        return "".join(map(panel_html, self.panels()))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
