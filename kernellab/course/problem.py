"""A spec, with all that is needed to test and time kernels against it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from kernellab.card import Arithmetic, Ceilings
from kernellab.course.spec import Array, Scalar, Spec
from kernellab.errors import UsageError
from kernellab.plan import Buffer

# "check" and "count" cases run on the emulator, and criteria are read from the counts of a "count" case.
# "large" and "time" cases need a GPU. The first "time" case is the one that the speed target is about.
# A "survey" case is no part of a verdict: `kernellab bench` checks and times the best pass and the peers in it.
Use = Literal["check", "count", "large", "time", "survey"]
InputMaker = Callable[..., Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class Case:
    name: str
    values: Mapping[str, Any]  # the named sizes, and the scalar arguments
    use: Use = "check"
    make_inputs: InputMaker | None = None  # in place of the problem's
    from_pass: str | None = None  # the passes before this one are spared the case

    @property
    def needs_gpu(self) -> bool:
        return self.use in ("large", "time", "survey")

    def __str__(self) -> str:
        return f"“{self.name}” ({', '.join(f'{name} = {value:,}' for name, value in self.values.items())})"


@dataclass(frozen=True)
class Peer:
    """A library's way to do the job. `call` takes the host function's arguments, as CuPy arrays.

    It fills the outputs; or, where the library cannot be given one without a copy, returns the only one.
    """

    name: str
    call: Callable[..., object]


@dataclass(frozen=True)
class Problem:
    spec: Spec
    # reference(**inputs) returns the outputs, in the spec's order: one array, or a tuple of them.
    reference: Callable[..., Any]
    make_inputs: InputMaker  # make_inputs(rng, **case.values) returns the input arrays by name
    cases: tuple[Case, ...]
    elements: Callable[..., int]  # elements(**case.values): the size that metrics are divided by
    flops: Callable[..., int] | None = None  # without it, work is counted in elements
    peers: tuple[Peer, ...] = ()
    arithmetic: Arithmetic = "float32"  # whose ceiling is the flat roof over the FLOPs
    # The one compute capability that its kernels run on. The emulator then runs none of them.
    needs: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.arithmetic not in get_args(Arithmetic):
            raise UsageError(
                f"A Problem's arithmetic is one of {get_args(Arithmetic)}, not {self.arithmetic!r}."
            )

    def cases_for(self, *uses: Use) -> list[Case]:
        return [case for case in self.cases if case.use in uses]

    def host_arguments(self, case: Case) -> dict[str, Any]:
        """A Buffer for each array, and the value of each scalar."""
        return {
            name: Buffer(name, np.dtype(argument.dtype).str, argument.sized(case.values), argument.role)
            if isinstance(argument, Array)
            else argument.type(case.values[name])
            for name, argument in self.spec.arguments.items()
        }

    def buffers(self, case: Case) -> tuple[Buffer, ...]:
        return tuple(value for value in self.host_arguments(case).values() if isinstance(value, Buffer))

    def scalars(self, case: Case) -> dict[str, Any]:
        arguments = self.host_arguments(case)
        return {
            name: arguments[name] for name, kind in self.spec.arguments.items() if isinstance(kind, Scalar)
        }

    def compulsory_bytes(self, case: Case) -> int:
        """Each input read once and each output written once."""
        return sum(buffer.nbytes * (2 if buffer.role == "inout" else 1) for buffer in self.buffers(case))

    def work(self, case: Case) -> int:
        return (self.flops or self.elements)(**case.values)

    def compute_roof(self, ceilings: Ceilings) -> float | None:
        """In GFLOP/s. None if the problem counts no FLOPs, or the ceiling is not known."""
        return ceilings.gflop_per_s(self.arithmetic) if self.flops else None

    @property
    def work_unit(self) -> str:
        return "FLOP" if self.flops else "element"
