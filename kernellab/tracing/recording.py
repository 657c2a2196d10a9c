"""A plan while it is being written."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from kernellab.card import Card
from kernellab.plan import MAX_STEPS, Buffer, Module, Plan, Step
from kernellab.tracing.errors import HostError


@dataclass
class Recording:
    card: Card
    buffers: list[Buffer]
    modules: list[Module] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def module_index(self, module: Module) -> int:
        if module not in self.modules:
            self.modules.append(module)
        return self.modules.index(module)

    def add(self, step: Step) -> None:
        if len(self.steps) == MAX_STEPS:
            raise HostError(
                f"The host function makes more than {MAX_STEPS} launches. Move the loop into the kernel, "
                "or launch a larger grid."
            )
        self.steps.append(step)

    def plan(self) -> Plan:
        return Plan(tuple(self.buffers), tuple(self.modules), tuple(self.steps))


_CURRENT: ContextVar[Recording | None] = ContextVar("recording", default=None)


def current_recording() -> Recording | None:
    return _CURRENT.get()


@contextmanager
def recording_into(recording: Recording) -> Iterator[None]:
    token = _CURRENT.set(recording)
    try:
        yield
    finally:
        _CURRENT.reset(token)
