"""What is explored: a kernel in each of its cases. A case is a plan and its data, which can be run again and again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kernellab.core.card import EMULATED_CARD, Card
from kernellab.core.cards import CardModel
from kernellab.core.dtypes import kind_of
from kernellab.core.errors import InvalidPlan, UsageError
from kernellab.core.estimates import Estimate
from kernellab.core.evidence import Counters, Run, Watch
from kernellab.core.plan import Launch, Plan
from kernellab.course import Case, Tolerance
from kernellab.course.definition import known
from kernellab.direct.emulate import plan_launch
from kernellab.direct.memory import host_view
from kernellab.direct.tensor_maps import EmulatedTensorMap
from kernellab.emulator import run_plan
from kernellab.judge.emulated import initial_arrays
from kernellab.judge.roofline import on_chip_bytes
from kernellab.judge.session import Session
from kernellab.judge.workload import Workload
from kernellab.tracing.launches import parameter_names
from kernellab.tracing.standin import address
from kernellab.views.explorers.choices import Choices

Arrays = Mapping[str, np.ndarray]


def _copies(arrays: Arrays) -> dict[str, np.ndarray]:
    """Of which those stay read-only that were."""
    copies = {name: array.copy() for name, array in arrays.items()}
    for name, copy in copies.items():
        copy.flags.writeable = arrays[name].flags.writeable
    return copies


@dataclass(frozen=True)
class LaunchRun:
    """A launch that the emulator began."""

    number: int
    launch: Launch
    counters: Counters


class Replay:
    """One plan on one set of data. `outputs` finds the arrays of `workload.expected` in the plan's buffers."""

    def __init__(
        self,
        plan: Plan,
        before: Arrays,
        workload: Workload,
        outputs: Callable[[Arrays], Arrays] = dict,
        card: Card = EMULATED_CARD,
        plan_for: Callable[[Card], Plan] | None = None,  # the same launch, compiled for another card
    ) -> None:
        self.plan, self.before, self.workload, self.outputs = plan, before, workload, outputs
        self.card, self._plan_for = card, plan_for or (lambda _: plan)
        self.run, self.after = self._run(Watch())
        self.watching = lru_cache(maxsize=64)(
            lambda watch: self._run(watch)[0] if watch != Watch() else self.run
        )
        # Library calls take numbers too.
        own = [(n, counters) for n, counters in enumerate(self.run.by_launch) if not counters.library_calls]
        pairs = zip(own, plan.launches, strict=False)
        self.launches = {n: LaunchRun(n, launch, counters) for (n, counters), launch in pairs}

    def _run(self, watch: Watch) -> tuple[Run, Arrays]:
        arrays = _copies(self.before)
        return run_plan(self.plan, arrays, self.card, watch=watch), arrays

    def estimate(self, card: CardModel) -> Estimate:
        from kernellab.estimator.plans import estimate_plan

        return estimate_plan(self._plan_for(card.card), card, self.before.get)

    def choose_launch(self, choices: Choices) -> LaunchRun:
        """At first, the one that moves the most on the chip, waste included."""
        if not self.launches:
            raise UsageError(" ".join(["No kernel was started.", *(f.message for f in self.run.findings)]))
        options = {f"{n + 1}: {started.launch.label}": started for n, started in self.launches.items()}
        return choices.menu("launch", options, max(options, key=lambda k: on_chip_bytes(options[k].counters)))

    def caveats(self) -> tuple[str, ...]:
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in self.run.findings))
        caveat = (
            f"This run has findings ({kinds}). It left out any illegal access, and may have stopped early."
        )
        return (caveat,) if kinds else ()


@dataclass(frozen=True)
class Replays:
    """Those of one answer or launch, each made when it is first asked for."""

    name: str
    cases: Mapping[str, Callable[[], Replay]] = field(repr=False)  # by their descriptions
    counted: str = ""  # the case to start from

    def choose_case(self, choices: Choices, start: str | None = None) -> tuple[str, Replay]:
        """The case's description is a sentence, or empty if there is no case to speak of."""
        case = choices.menu("case", {case: case for case in self.cases}, start or self.counted)
        return case and f"The case {case}. ", self.cases[case]()


def replays_of_answer(name: str, session: Session, plans: Mapping[str, Plan]) -> Replays:
    problem = session.problem

    def replay(case: Case) -> Replay:
        plan, workload = plans[case.name], session.workload(case)
        try:
            before = initial_arrays(problem, case, plan, workload)
        except InvalidPlan as error:
            raise UsageError(str(error)) from None
        return Replay(plan, before, workload, card=session.emulated_card)

    cases = {str(case): cache(partial(replay, case)) for case in problem.cases_for("check", "count")}
    return Replays(name, cases, str((problem.cases_for("count") or problem.cases_for("check"))[0]))


def replays_of_launch(
    launch: tuple[Any, ...],
    shared_bytes: int,
    expected: Mapping[str, Any],
    tolerance: Tolerance,
    card: Card = EMULATED_CARD,
) -> Replays:
    """`launch` is (kernel, grid, block, *arguments). The arrays are copied, and stay as they are."""
    kernel, grid, block, *args = launch
    names = parameter_names(kernel, card)
    plan, memory = plan_launch(kernel, grid, block, args, shared_bytes, card)
    args = [arg.array if isinstance(arg, EmulatedTensorMap) else arg for arg in args]
    given = {
        name: data
        for name, arg in zip(names, args, strict=False)
        if (data := host_view(arg)) is not None and data.size
    }
    wanted = {
        known(name, given, "array argument"): np.array(
            values if (data := host_view(values)) is None else data
        )
        for name, values in expected.items()
    }
    for name, values in wanted.items():
        are_numbers = {kind_of(values.dtype), kind_of(given[name].dtype)} <= set("biufc")
        if values.shape != given[name].shape or not are_numbers:
            raise UsageError(
                f"The expected `{name}` must be numbers in the shape {given[name].shape}, "
                f"not {values.dtype} in the shape {values.shape}."
            )

    def window(array: np.ndarray, copies: Arrays) -> np.ndarray:
        """The part of a buffer's copy that `array` is of the buffer."""
        name = next(n for n, span in memory.items() if address(array) in range(*byte_bounds(span)))
        offset = address(array) - address(memory[name])
        return np.ndarray(
            array.shape, array.dtype, copies[name].reshape(-1).view(np.uint8), offset, array.strides
        )

    replay = Replay(
        plan,
        _copies(memory),
        Workload({}, wanted, tolerance),
        lambda copies: {n: window(given[n], copies) for n in wanted},
        card,
        lambda other: plan_launch(kernel, grid, block, launch[3:], shared_bytes, other)[0],
    )
    return Replays(f"`{plan.launches[0].label}`", {"": lambda: replay})
