"""A plan while it is being written."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from kernellab.core.card import Card
from kernellab.core.errors import HostError, PlanTooLong
from kernellab.core.plan import MAX_MODULES, MAX_STEPS, Buffer, Module, Plan, Step, Synchronize
from kernellab.core.wellformed import step_fault


@dataclass
class PlanBuilder:
    card: Card
    buffers: list[Buffer]
    modules: list[Module] = field(default_factory=list)
    steps: list[Any] = field(default_factory=list)  # of the repetition, while one is traced
    blocking_streams: list[bool] = field(default_factory=list)
    stream: int = 0  # CuPy's current one
    events: int = 0
    _written: int = 0

    def module_index(self, module: Module) -> int:
        if module not in self.modules:
            if len(self.modules) == MAX_MODULES:
                raise HostError(f"The host function launches more than {MAX_MODULES} different kernels.")
            self.modules.append(module)
        return self.modules.index(module)

    def add(self, step: Step) -> None:
        if isinstance(step, Synchronize) and not self._host_can_race():
            return  # one stream keeps its own order, and a wait would only put Python into the timings
        if self._written == MAX_STEPS:
            raise PlanTooLong(
                f"The host function makes more than {MAX_STEPS} launches and other steps. Move the loop into "
                "the kernel, or launch a larger grid."
            )
        if fault := step_fault(step, {buffer.name: buffer for buffer in self.buffers}):
            raise HostError(fault)
        self._written += 1
        self.steps.append(step)

    @contextmanager
    def nested(self) -> Iterator[list[Any]]:
        """Steps go to a list of their own for a while."""
        outer, self.steps = self.steps, []
        try:
            yield self.steps
        finally:
            self.steps = outer

    def plan(self) -> Plan:
        return Plan(tuple(self.buffers), tuple(self.modules), tuple(self.steps), tuple(self.blocking_streams))

    def _host_can_race(self) -> bool:
        return bool(self.blocking_streams) or any(buffer.place != "device" for buffer in self.buffers)


_CURRENT: ContextVar[PlanBuilder | None] = ContextVar("builder", default=None)


def current_builder() -> PlanBuilder | None:
    return _CURRENT.get()


def required_builder(what: str) -> PlanBuilder:
    builder = _CURRENT.get()
    if builder is None:
        raise HostError(f"{what} works only in a host function that is being judged, such as an answer.")
    return builder


@contextmanager
def building(builder: PlanBuilder) -> Iterator[None]:
    token = _CURRENT.set(builder)
    try:
        yield
    finally:
        _CURRENT.reset(token)
