"""A spec, with all that is needed to test and time kernels against it."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np

from kernellab.core.card import Arithmetic, Capability, Card, Ceilings
from kernellab.core.dtypes import code_of
from kernellab.core.errors import UsageError
from kernellab.core.plan import Buffer, Call, Language, Plan, written_steps
from kernellab.course.spec import Array, Spec, require_one_of, require_tuple

# "check" and "count" cases run on the emulator, and criteria are read from the counts of a "count" case.
# In a "large" case the emulator checks only the results. A "limit" case is one of the largest that the spec
# allows: it has no data, and the emulator runs a sample of its blocks.
# "time" cases need a GPU. The first is the one that the speed target is about.
# A "survey" case is no part of a verdict: `kernellab bench` checks and times the best pass and the peers in it.
Use = Literal["check", "count", "large", "limit", "time", "survey"]
SMALL_USES: tuple[Use, ...] = ("check", "count")
JUDGED_USES: tuple[Use, ...] = (*SMALL_USES, "large", "time")  # on a card
InputMaker = Callable[..., Mapping[str, np.ndarray]]
# make_metadata(rng, **case.values) returns the metadata arrays by name, and any sizes that follow from them.
MetadataMaker = Callable[..., Mapping[str, Any]]


@dataclass(frozen=True)
class Case:
    name: str
    values: Mapping[str, Any]  # the named sizes, and the scalar arguments
    use: Use = "check"
    make_inputs: InputMaker | None = None  # in place of the problem's
    from_pass: str | None = None  # the passes before this one are spared the case
    make_metadata: MetadataMaker | None = None  # in place of the problem's
    wall: bool = False  # take the time by the host's clock too
    debug: bool = False  # for a "limit" case: compile CUDA C without optimization
    sm_count: int | None = None  # for a "large" case: the SMs of the emulated card, in place of its 4

    def __post_init__(self) -> None:
        require_one_of(self.use, Use, "A Case's use")
        if not isinstance(self.values, Mapping):
            raise UsageError(f'A Case\'s values are a dict such as {{"n": 1000}}, not {self.values!r}.')

    @property
    def needs_gpu(self) -> bool:
        """Whether it is beyond the emulator's full checks."""
        return self.use not in SMALL_USES

    def card_for(self, emulated: Card) -> Card:
        return (
            replace(emulated, sm_count=self.sm_count) if self.sm_count and self.use == "large" else emulated
        )

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value:,}" for name, value in self.values.items())
        return f"“{self.name}”" + f" ({values})" * bool(values)


@dataclass(frozen=True)
class Peer:
    """A library's way to do the job. `call` takes the host function's arguments, as CuPy arrays.

    It fills the outputs; or, where the library cannot be given one without a copy, returns them.
    If it `prepares`, it only sets up, untimed, and returns a function of no arguments that does the job.
    """

    name: str
    call: Callable[..., Any]
    prepares: bool = False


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
    needs: Capability | None = None  # the emulated card's compute capability, and the least of a real one
    make_metadata: MetadataMaker | None = None
    library: tuple[str, ...] = ()  # the library calls that an answer may make
    # Triton's compiler makes by itself the passes that most labs ask of the learner.
    languages: tuple[Language, ...] = ("Numba", "CUDA C")

    def __post_init__(self) -> None:
        require_tuple(self.cases, Case, "A Problem's cases")
        require_tuple(self.peers, Peer, "A Problem's peers")
        if not self.languages or not set(self.languages) <= set(get_args(Language)):
            raise UsageError(
                f"A Problem's languages are some of {get_args(Language)}, not {self.languages!r}."
            )
        require_one_of(self.arithmetic, Arithmetic, "A Problem's arithmetic")

    def runs_on(self, card: Card) -> bool:
        return card.compute_capability >= (self.needs or (0, 0))

    def cases_for(self, *uses: Use) -> list[Case]:
        return [case for case in self.cases if case.use in uses]

    @property
    def real_size_cases(self) -> list[Case]:
        """What the emulator tries after the small cases. Without a "limit" case, the benchmark stands for one."""
        return self.cases_for("large") + (self.cases_for("limit") or self.cases_for("time")[:1])

    def metadata(self, case: Case) -> Mapping[str, Any]:
        """The same for every seed: a host function sees it, and a plan may depend on it."""
        make = case.make_metadata or self.make_metadata
        return _metadata(make, case.name, tuple(case.values.items())) if make else {}

    def sizes(self, case: Case) -> dict[str, Any]:
        """The case's values, and the sizes that follow from its metadata."""
        found = self.metadata(case).items()
        return {
            **case.values,
            **{name: int(size) for name, size in found if not isinstance(size, np.ndarray)},
        }

    def metadata_arrays(self, case: Case) -> dict[str, np.ndarray]:
        return {name: array for name, array in self.metadata(case).items() if isinstance(array, np.ndarray)}

    def inputs(self, case: Case, rng: np.random.Generator) -> dict[str, np.ndarray]:
        arrays = self.metadata_arrays(case)
        return {**arrays, **(case.make_inputs or self.make_inputs)(rng, **self.sizes(case), **arrays)}

    def elements_in(self, case: Case) -> int:
        return self.elements(**self.sizes(case))

    @property
    def is_end_to_end(self) -> bool:
        """Whether its data starts or ends on the host. It is then timed by the host's clock."""
        return any(array.place != "device" for array in self.spec.arrays().values())

    def objection_to(self, plan: Plan) -> str | None:
        """What a plan does that this problem does not allow: it would get round the counts."""
        for step in written_steps(plan.steps):
            if isinstance(step, Call) and step.name not in self.library:
                return f"This pass may not call the library's `{step.name[:80]}`. Write the kernel."
        for module in plan.modules:
            if module.language not in self.languages:
                return f"This exercise is to be written in {' or '.join(self.languages)}, not in {module.language}."
        if not self.is_end_to_end and any(buffer.place != "device" for buffer in plan.buffers):
            return "This problem's data stays on the card, and so must its scratch memory."
        return None

    def host_arguments(self, case: Case) -> dict[str, Any]:
        """A Buffer for each array, and the value of each scalar."""
        sizes = self.sizes(case)
        return {
            name: Buffer(name, code_of(kind.dtype), kind.sized(sizes), kind.role, place=kind.place)
            if isinstance(kind, Array)
            else kind.type(sizes[name])
            for name, kind in self.spec.arguments.items()
        }

    def buffers(self, case: Case) -> tuple[Buffer, ...]:
        return tuple(value for value in self.host_arguments(case).values() if isinstance(value, Buffer))

    def scalars(self, case: Case) -> dict[str, Any]:
        arguments = self.host_arguments(case)
        return {name: arguments[name] for name in self.spec.scalars()}

    def compulsory_bytes(self, case: Case) -> int:
        """Each input read once and each output written once."""
        return sum(buffer.nbytes * (2 if buffer.role == "inout" else 1) for buffer in self.buffers(case))

    def work(self, case: Case) -> int:
        return (self.flops or self.elements)(**self.sizes(case))

    def compute_roof(self, ceilings: Ceilings) -> float | None:
        """In GFLOP/s. None if the problem counts no FLOPs, or the ceiling is not known."""
        return ceilings.gflop_per_s(self.arithmetic) if self.flops else None

    @property
    def work_unit(self) -> str:
        return "FLOP" if self.flops else "element"


@lru_cache(maxsize=64)
def _metadata(make: MetadataMaker, case: str, values: tuple[tuple[str, Any], ...]) -> Mapping[str, Any]:
    made = dict(make(np.random.default_rng(zlib.crc32(case.encode())), **dict(values)))
    for array in made.values():
        if isinstance(array, np.ndarray):
            array.flags.writeable = False  # every workload of the case shares it
    return made
