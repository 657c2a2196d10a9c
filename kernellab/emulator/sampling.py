"""Try a plan that is too large to run: a few blocks of each launch, over arrays that hold no data.

Such an array reads as zeros and forgets what is stored. So an access proves something only if its address
follows from indices and arguments alone, as one that overflows does.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kernellab.core.card import Card
from kernellab.core.evidence import Finding
from kernellab.core.plan import Fill, Launch, Plan, buffers_of, views_of, written_steps
from kernellab.core.wellformed import require_wellformed
from kernellab.emulator.budget import Halt
from kernellab.emulator.device import Device
from kernellab.emulator.flow import ops_of
from kernellab.emulator.lanes import Array, Geometry
from kernellab.emulator.loops import FastForward, find_loops, idle_arithmetic, unknown_registers
from kernellab.emulator.ptx.layout import FAR_SPACING
from kernellab.emulator.scheduler import Scheduler
from kernellab.emulator.wave import Wave

MOST_SAMPLED_BYTES = FAR_SPACING // 2  # of one array
_PROVED = ("out-of-bounds", "argument")  # the kinds of finding that do not hang on the data
_Use = tuple[str, bool]
_GOLDEN = (5**0.5 - 1) / 2  # its multiples keep step with no row of a grid


@dataclass(frozen=True)
class Sample:
    findings: tuple[Finding, ...]
    # One past the highest byte that was loaded (False) or stored, in the arrays where that can be told.
    reach: Mapping[_Use, int]
    # The same, and also where a skipped turn or real data might have gone farther: ground only for a closer look.
    seen: Mapping[_Use, int]


def sample_plan(
    plan: Plan, arrays: Mapping[str, Array], card: Card, blocks: int = 2, patience: int = 0
) -> Sample:
    """Run the last block of each launch, its first, and others between, up to `blocks` in all.

    Of launches of one kernel on one grid, only the first and the last are run.
    A block runs up to `patience` turns of loops that it could skip only by losing track of its addresses.
    `arrays` has the buffers that do hold data. Raises as `run_plan` does.
    """
    require_wellformed(plan)
    device = Device(plan, arrays, card, None, "sample")
    reach: defaultdict[_Use, float] = defaultdict(int)
    doubted: set[_Use] = set()
    steps, alike = list(written_steps(plan.steps)), defaultdict(list)
    for launch in (step for step in steps if isinstance(step, Launch)):
        alike[launch.module, launch.entry, launch.grid].append(launch)
    chosen = {launch for launches in alike.values() for launch in (launches[0], launches[-1])}
    scratch = {buffer.name for buffer in plan.buffers if buffer.role == "scratch"}
    with np.errstate(all="ignore"):
        for step in steps:
            if isinstance(step, Launch):
                ends = _sample_launch(device, step, blocks if step in chosen else 0, patience, doubted)
            elif isinstance(step, Fill):
                ends = [] if step.buffer in scratch else _untold([step.buffer])
            else:
                ends = _untold(view.buffer for view in views_of(step))
            for use, end in ends:
                reach[use] = max(reach[use], end)
    seen = {use: int(end) for use, end in reach.items() if end < math.inf}
    return Sample(
        tuple(finding for finding in device.report.findings if finding.kind in _PROVED),
        {use: end for use, end in seen.items() if use not in doubted},
        seen,
    )


def _untold(arrays: Iterable[str]) -> list[tuple[_Use, float]]:
    return [((name, stores), math.inf) for name in arrays for stores in (False, True)]


def _sample_launch(
    device: Device, launch: Launch, blocks: int, patience: int, doubted: set[_Use]
) -> list[tuple[_Use, float]]:
    """How far it reaches into arrays. Where that cannot be told, it is without end.

    It adds to `doubted` the uses that may go farther than they were seen to.
    """
    untold = _untold(buffers_of(launch))
    if not blocks or not device.budget.affords(0):
        return untold
    try:
        context = device.context(launch)
    except Halt:
        return untold
    segments, size = context.program.segments, context.program.cluster_size
    count = math.prod(launch.grid) // size
    loops = find_loops(segments)
    unknown = unknown_registers(segments, loops)
    idle = idle_arithmetic(segments, unknown)
    # What blocks tell each other may decide where they go.
    polls = (op for op in ops_of(segments) if op.polls)
    ends = [] if all(op.site and op.site.is_mbarrier for op in polls) else list(untold)
    for cluster in dict.fromkeys([count - 1, *(int(n * _GOLDEN % 1 * count) for n in range(blocks - 1))]):
        wave = Wave(context, Geometry(size, math.prod(launch.block)), cluster * size)
        device.budget.start_wave(wave.geometry.size)
        context.collector.start_wave(wave.geometry)
        forward = FastForward(loops, unknown, idle, patience)
        with suppress(Halt):
            Scheduler(wave, forward).run()
        if wave.live_threads:
            return untold
        reached = [pair for reach in forward.reach.values() for pair in reach.items()]
        ends += reached
        doubted.update(forward.untold({*buffers_of(launch)}))
        if cluster == count - 1:  # if it is idle, the grid is larger than it need be, and ends elsewhere
            ends += _untold({*buffers_of(launch)} - {name for (name, _), _ in reached})
    return ends
