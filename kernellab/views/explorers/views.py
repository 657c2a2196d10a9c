"""The explorers by name, and sliders over a launch."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from typing import Any

from kernellab.core.errors import NotAttempted, UsageError
from kernellab.course import EXACT
from kernellab.views.document import Panel, Picture
from kernellab.views.explorers.accesses import explore_accesses
from kernellab.views.explorers.choices import Choices, Explorer
from kernellab.views.explorers.occupancy import explore_occupancy
from kernellab.views.explorers.race import explore_race
from kernellab.views.explorers.rooflines import explore_estimate
from kernellab.views.explorers.runs import Replays, replays_of_launch
from kernellab.views.explorers.source import explore_source
from kernellab.views.explorers.wrong import explore_wrong

View = Callable[[Replays, Choices], Picture | Panel]
VIEWS: dict[str, View] = {
    "accesses": explore_accesses,
    "source": explore_source,
    "wrong": explore_wrong,
    "race": explore_race,
    "occupancy": explore_occupancy,
    "roofline": explore_estimate,
}
MOST_STOPS = 10_000


def waiting(reason: str) -> Panel:
    return Panel(
        "This explorer is waiting for a kernel that runs.", lead=(f"{reason} Then run this cell again.",)
    )


def _stops(name: str, values: Any) -> Sequence[Any]:
    if not (
        isinstance(values, Sequence)
        and 0 < len(values) <= MOST_STOPS
        and all(isinstance(v, Real) for v in values)
    ):
        raise UsageError(
            f"`{name}` needs a range or a list of 1 to {MOST_STOPS:,} numbers, such as range(1, 33)."
        )
    return values if isinstance(values, range) else list(dict.fromkeys(values))


def varying(make_launch: Callable[..., Any], sliders: Mapping[str, Any], view: View) -> Explorer:
    """Each slider starts at the default of its parameter in `make_launch`."""
    stops = {name: _stops(name, values) for name, values in sliders.items()}
    try:
        signature = inspect.signature(make_launch)
        signature.bind(**stops)
    except (TypeError, ValueError) as error:
        raise UsageError(f"`vary` needs a function with a parameter for each slider: {error}.") from None
    starts = {name: p.default for name, p in signature.parameters.items() if p.default is not p.empty}
    for name in stops.keys() & starts.keys():
        if starts[name] not in stops[name]:
            raise UsageError(
                f"`{name}` starts at its default, {starts[name]!r}, which is not among its values."
            )

    @lru_cache(maxsize=16)
    def replays(*values: Any) -> Replays:
        settings = dict(zip(stops, values, strict=True))
        launch = make_launch(**settings)
        if not isinstance(launch, tuple) or len(launch) < 3:
            raise UsageError(
                "The function must return what `emulate` takes: kernel, grid, block, *arguments."
            )
        name = ", ".join(f"{name} = {value}" for name, value in settings.items())
        made = replays_of_launch(launch, 0, {}, EXACT)
        return replace(made, name=name or made.name)

    def explorer(choices: Choices) -> Picture | Panel:
        # The space keeps a slider called `block` apart from the view's own.
        values = [choices.slider(f"{name} ", options, starts.get(name)) for name, options in stops.items()]
        try:
            return view(replays(*values), choices)
        except NotAttempted as error:
            return waiting(f"{error} Fill it in.")

    return explorer
