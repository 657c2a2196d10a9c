"""Run one kernel on the emulator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import LaunchRefused
from kernellab.core.evidence import Counters, Run
from kernellab.core.plan import Plan
from kernellab.core.trace_only import skipped_if_trace_only
from kernellab.direct.buffers import gather
from kernellab.emulator import run_plan
from kernellab.gpu.resources import Resources, resources_of
from kernellab.tracing.builder import PlanBuilder
from kernellab.tracing.launches import parameter_names, record_launch


@dataclass(frozen=True)
class KernelRun(Run):
    _plan: Plan | None = field(default=None, repr=False)

    @property
    def resources(self) -> Resources | None:
        """Registers, spills and occupancy on sm_80, from the compiler. None if the launch was refused."""
        return resources_of(self._plan, self._plan.launches[0], EMULATED_CARD) if self._plan else None


def plan_launch(
    kernel: Any, grid: Any, block: Any, args: Sequence[Any], shared_bytes: int = 0
) -> tuple[Plan, dict[str, np.ndarray]]:
    """A plan of this one launch, and the arguments' own memory behind each of its buffers."""
    buffers, memory, standins = gather(parameter_names(kernel, EMULATED_CARD), args)
    builder = PlanBuilder(EMULATED_CARD, buffers)
    record_launch(builder, kernel, grid, block, standins, shared_bytes)
    return builder.plan(), memory


@skipped_if_trace_only
def emulate(kernel: Any, grid: Any, block: Any, *args: Any, shared_bytes: int = 0) -> KernelRun:
    """Run a `@cuda.jit` function or a `cupy.RawKernel` on the CPU, and count what it does.

    `grid` and `block` are ints or tuples. NumPy arrays are updated in place. The kernel's faults come
    back in `run.findings`; CompileError and Unsupported are raised.
    """
    try:
        plan, memory = plan_launch(kernel, grid, block, args, shared_bytes)
    except LaunchRefused as refused:
        return KernelRun(Counters(), refused.findings)
    return KernelRun(**vars(run_plan(plan, memory)), _plan=plan)
