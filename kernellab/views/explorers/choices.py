"""An explorer is a function: it asks for the choices that it needs, and returns what to show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kernellab.views.document import Panel, Picture

T = TypeVar("T")


@dataclass(frozen=True)
class Control:
    options: Sequence[Any]  # strings for a menu, numbers for a slider
    value: Any
    is_slider: bool


@dataclass
class Choices:
    """One choice may decide the options of the next. A choice that is no longer on offer gives way."""

    made: Mapping[str, Any] = field(default_factory=dict)
    controls: dict[str, Control] = field(default_factory=dict)  # those that were asked for

    def menu(self, name: str, options: Mapping[str, T], start: str | None = None) -> T:
        return options[self._ask(name, tuple(options), start, is_slider=False)]

    def slider(self, name: str, options: Sequence[T], start: T | None = None) -> T:
        return self._ask(name, options, start, is_slider=True)

    def _ask(self, name: str, options: Sequence[Any], start: Any, is_slider: bool) -> Any:
        value = next(v for v in (self.made.get(name), start, options[0]) if v is not None and v in options)
        self.controls[name] = Control(options, value, is_slider)
        return value


Explorer = Callable[[Choices], Picture | Panel]
