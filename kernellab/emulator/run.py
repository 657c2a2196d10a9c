"""Run a plan over the caller's arrays: its steps in the order of their issue, and what they come to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from kernellab.core.card import EMULATED_CARD, Card
from kernellab.core.evidence import FindingCode, Run, Watch
from kernellab.core.plan import (
    Allocate,
    Call,
    Copy,
    Fill,
    Free,
    Launch,
    Plan,
    Read,
    Repeat,
    Step,
    buffers_of,
    peak_bytes,
    simple_steps,
)
from kernellab.core.sizes import ceil_div
from kernellab.core.trace_only import skipped_if_trace_only
from kernellab.core.wellformed import require_wellformed
from kernellab.emulator.budget import Allowance, Halt
from kernellab.emulator.counting import add_counters
from kernellab.emulator.device import Device
from kernellab.emulator.flow import Segment
from kernellab.emulator.lanes import Array
from kernellab.emulator.streams import StreamOrder, has_concurrency

_STEPS_PER_STEP = 100_000


@skipped_if_trace_only
def run_plan(
    plan: Plan,
    arrays: Mapping[str, Array],
    card: Card = EMULATED_CARD,
    *,
    watch: Watch | None = None,
    results_only: bool = False,
    allowance: Allowance | None = None,
    variables: Sequence[dict[str, Array]] | None = None,
    checked: set[Segment] | None = None,
) -> Run:
    """Run `plan`, updating `arrays` in place: one C-contiguous array for each of its buffers.

    `card` sets the limits of a launch, and what a kernel reads of its multiprocessors.
    With `results_only`, it looks for no races and no unset values, and counts neither warps nor accesses.
    `variables` keeps the bytes of each module's global and constant variables from one plan to the next.
    `checked` likewise keeps the code that was looked at for races. With `results_only`, a launch that comes to
    other code in shared memory then has its first blocks looked at too.
    A kernel's faults are returned as findings. After one that would stop or hang a card, the remaining
    steps are left out. Raises `Unsupported` for an instruction that is not modelled, and `InvalidPlan`
    for a plan or PTX that is malformed or too large.
    """
    require_wellformed(plan)
    device = Device(
        plan, arrays, card, watch, "results" if results_only else "full", allowance, variables, checked
    )
    host = _Host(device)
    stopped = False
    try:
        with np.errstate(all="ignore"):
            host.run(plan.steps)
    except Halt:
        stopped = True
    report = device.report
    return Run(
        counters=replace(add_counters(device.by_launch), **host.counts()),  # type: ignore[arg-type]
        findings=tuple(report.findings),
        by_launch=tuple(device.by_launch),
        printed="".join(report.printed),
        accesses=tuple(report.accesses),
        labels=tuple(device.labels),
        races=tuple(report.races),
        budget_used=device.budget.used,
        stopped=stopped,
    )


class _Host:
    """Each step is run to its end as it is issued. `StreamOrder` knows which could have run at another time."""

    def __init__(self, device: Device) -> None:
        plan = device.plan
        self._device, self._allocated = device, plan.allocated
        self._pageable = {buffer.name for buffer in plan.buffers if buffer.place == "pageable"}
        self._managed = {buffer.name for buffer in plan.buffers if buffer.place == "managed"}
        is_checked = device.budget.mode == "full" and has_concurrency(plan)
        self._order = StreamOrder(plan, device.report, device.budget) if is_checked else None
        # The buffers that do not exist at present, and the fault that using each would be.
        self._absent: dict[str, FindingCode] = dict.fromkeys(self._allocated, "not-allocated")
        self._counts: Counter[str] = Counter(peak_scratch_bytes=peak_bytes(plan)["scratch"])

    def run(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._device.budget.spent += _STEPS_PER_STEP
            if not self._device.budget.affords(0):
                self._stop("plan-too-large")
            for name in [] if isinstance(step, Allocate) else buffers_of(step):
                if name in self._absent:
                    self._stop(self._absent[name], array=name)
            if isinstance(step, Allocate | Free):
                self._allocate_or_free(step)
            if self._order:
                self._order.add(step)
            self._counts["submissions"] += isinstance(step, Launch | Fill | Call | Copy)
            self._run(step)

    def counts(self) -> dict[str, int]:
        """By the names of `Counters`."""
        return {**self._counts, "overlapped_bytes": self._order.overlapped_bytes() if self._order else 0}

    def _run(self, step: Step) -> None:
        device = self._device
        match step:
            case Launch():
                extents = device.launch(step)
                if self._order:
                    counters = device.by_launch[-1]
                    has_stores = counters.global_store_requests or counters.tma_store_bytes
                    self._order.add_launch(step, extents, "store" if has_stores else "atomic")
            case Fill():
                device.fill(step)
            case Call():
                device.call(step)
            case Copy():
                nbytes = step.source.nbytes
                pageable = self._pageable & {step.source.buffer, step.target.buffer}
                self._counts.update(copied_bytes=nbytes, pageable_bytes=nbytes if pageable else 0)
                device.move(step.source, step.target)
            case Read():
                nbytes = step.source.nbytes
                self._counts.update(file_bytes=nbytes, busiest_reader_bytes=ceil_div(nbytes, step.threads))
                self._counts["managed_file_bytes"] += nbytes if step.target.buffer in self._managed else 0
                device.move(step.source, step.target)
            case Repeat():
                before = self._counts["submissions"]
                self.run(simple_steps([step]))
                if step.graph:
                    self._counts["submissions"] = before + 1

    def _allocate_or_free(self, step: Allocate | Free) -> None:
        name = step.buffer
        if isinstance(step, Free):
            if name not in self._allocated:
                self._stop("invalid-free", array=name)
            self._absent[name] = "use-after-free"
        else:
            if self._absent.pop(name, None) != "not-allocated":
                self._stop("allocated-twice", array=name)
            self._counts["allocations"] += step.stream is None

    def _stop(self, code: FindingCode, /, **details: int | str) -> NoReturn:
        self._device.report.add(code, **details)
        raise Halt
