"""Run some blocks of a launch at its real size."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from kernellab.core.card import Card
from kernellab.core.errors import CannotEstimate, LaunchRefused
from kernellab.core.plan import Dim3, Launch, Module, Plan
from kernellab.emulator.budget import Halt
from kernellab.emulator.device import Device
from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions import Op
from kernellab.emulator.lanes import Array, Geometry, Group
from kernellab.emulator.scheduler import Scheduler
from kernellab.emulator.wave import LaunchContext, Wave
from kernellab.estimator.contents import Inputs, ReadsBack, SampledMemory
from kernellab.estimator.recording import Assembled, Recorder
from kernellab.estimator.skipping import LoopSkipper
from kernellab.estimator.slicing import Slice, is_mbarrier, is_recursion, slice_of

_MOST_STEPS = 5_000_000_000  # of the emulator's, which are about a nanosecond each
_TRUE = np.ones(1, bool)
_STATEMENT = re.compile(r"[\s{]*(@!?%?\w+\s+)?[a-z][\w.:]*[\s;]")


@dataclass(frozen=True)
class SampledBlocks:
    numbers: Array
    weights: Array  # how many blocks each stands for
    centre: int  # the place among them of the one whose neighbours are there too
    total: int


@lru_cache(maxsize=32)
def _numbered(ptx: str) -> Module:
    """The same code, in which each statement knows its line of the PTX, as the machine code does."""
    lines, is_open = [], False  # a call takes several lines
    for number, text in enumerate(ptx.split("\n"), start=1):
        if re.match(r"\s*\.(loc|file)\s", text):
            continue
        code = text.partition("//")[0]  # inline assembly may declare a register and use it on one line
        if not is_open and any(_STATEMENT.match(part + " ") for part in code.split(";")):
            lines.append(f".loc 1 {number} 0")
            is_open = True
        is_open &= ";" not in code
        lines.append(text)
    return Module("\n".join([*lines, '.file 1 "ptx"', ""]), {"ptx": ""})


class _ScatteredWave(Wave):
    """Its blocks need not be neighbours."""

    def __init__(self, context: LaunchContext, blocks: Array) -> None:
        self.blocks = blocks
        super().__init__(context, Geometry(len(blocks), math.prod(context.launch.block)), 0)
        self.collector.start_wave(self.geometry)
        self.knows_address = False  # what goes wrong in a sample proves nothing

    def grid_ranks(self, blocks: Array) -> Array:
        return super().grid_ranks(self.blocks[blocks])


class Sampler(Scheduler):
    """Runs only the slice, notes each event, and skips turns."""

    def __init__(
        self, context: LaunchContext, blocks: SampledBlocks, needed: Slice, recorder: Recorder, scale: float
    ) -> None:
        super().__init__(_ScatteredWave(context, blocks.numbers))
        self.blocks, self.needed, self.recorder = blocks, needed, recorder
        self.skipper = LoopSkipper(self.segments, needed, scale, recorder.turns_for_a_sector)
        self.work: dict[Segment, tuple[list[tuple[Op, bool]], int]] = {}
        self.wave.observer = recorder.observe

    def _matters(self, op: Op) -> bool:
        if is_mbarrier(op):
            return bool(op.writes)
        if op.statement.opcode == "wgmma":
            return False
        return self.needed.computes(op) or bool(op.site) or is_recursion(op) or self.needed.really_waits(op)

    def execute(self, group: Group, segment: Segment) -> None:
        recorder, skipper, budget = self.recorder, self.skipper, self.wave.budget
        if segment not in self.work:
            chosen = [op for op in segment.ops if op is not segment.sync_op and self._matters(op)]
            passes = 8 + sum(2 + op.passes for op in chosen)
            self.work[segment] = [(op, self.needed.keeps_data(op) and not op.locate) for op in chosen], passes
        ops, passes = self.work[segment]
        budget.charge(passes, group.size)
        budget.spent, recorder.steps = budget.spent + recorder.steps, 0
        if budget.spent > _MOST_STEPS:
            raise Halt
        skipper.enter(group, segment, len(recorder.events))
        recorder.run(segment.index, group.lanes)
        for op, keeps_data in ops:
            recorder.op, recorder.keeps_data = op, keeps_data
            if op in skipper.readers:
                skipper.compare(group, op)
            if not is_mbarrier(op):
                (op.locate or op.run)(group)
            elif self.wave.program.linked.register_bits[op.writes[0]] == 1:
                group.values[op.writes[0]] = _TRUE
            if op in self.needed.queues:  # the blocks outside the sample take their share of the work
                ticket = group.values[op.writes[0]]
                group.values[op.writes[0]] = ticket * round(self.blocks.total / len(self.blocks.numbers))
        group.written |= segment.writes & self.needed.registers

    def synchronize(self, group: Group, segment: Segment) -> bool:
        op = segment.sync_op
        assert op
        if not self._matters(op):
            return True
        self.wave.budget.charge(op.passes, group.size)
        self.recorder.op, self.recorder.keeps_data = op, self.needed.keeps_data(op)
        return super().synchronize(group, segment)


def run_sample(
    plan: Plan, launch: Launch, card: Card, inputs: Inputs, assembled: Assembled, count: int, scale: float = 1
) -> Sampler:
    """About `count` blocks, to their end. That is `scale` times as many as usual."""
    plan = replace(plan, modules=(_numbered(plan.modules[launch.module].ptx),))
    launch = replace(launch, module=0)
    for reads_back in (False, True):
        device = Device(plan, {}, card, None, "sample")
        try:
            context = device.context(launch)
        except Halt:
            raise LaunchRefused(device.report.findings) from None
        program, device.budget.spent = context.program, 0
        needed = slice_of(program.segments, reads_back)
        from_start = needed.waits_for_blocks and not program.syncs_grid
        blocks = _choose_blocks(launch.grid, program.cluster, count, from_start)
        sampler = Sampler(context, blocks, needed, Recorder(SampledMemory(inputs), assembled), scale)
        with suppress(ReadsBack):
            with suppress(Halt):
                sampler.run()
            break
    if sampler.wave.live_threads:
        raise CannotEstimate(
            f"The sampled blocks of `{launch.label}` did not finish. It may have a long loop whose end depends "
            "on data, wait for blocks outside the sample, or stop at a fault, which `emulate` would show."
        )
    sampler.recorder.finish()
    return sampler


def _choose_blocks(grid: Dim3, cluster: Dim3, count: int, from_start: bool) -> SampledBlocks:
    """In whole clusters, whose blocks are numbered one after another."""
    size = math.prod(cluster)
    x, y, z = (extent // side for extent, side in zip(grid, cluster, strict=True))
    chosen = _choose((x, y, z), max(count // size, 4), from_start)
    numbers = (chosen.numbers[:, None] * size + np.arange(size)).ravel()
    return SampledBlocks(numbers, chosen.weights.repeat(size), chosen.centre * size, chosen.total * size)


def _choose(grid: Dim3, count: int, from_start: bool) -> SampledBlocks:
    """The first, the last, one with its neighbours along each axis, and others that are spread evenly."""
    total, (x, y, _) = math.prod(grid), grid
    if from_start or total <= count + 2:
        numbers = np.arange(total if total <= count + 2 else count)
        return SampledBlocks(
            numbers, np.full(len(numbers), total / len(numbers)), (len(numbers) - 1) // 2, total
        )
    middle = [int(0.42 * (size - 1)) for size in grid]
    centre = middle[0] + x * (middle[1] + y * middle[2])
    near = [centre + step for step, size in zip((1, x, x * y), grid, strict=True) if size > 1]
    spread = max(count - 3 - len(near), 2)
    # One from each stretch of the grid, at a place that keeps step with none of its rows.
    others = ((np.arange(spread) + np.random.default_rng(1).random(spread)) / spread * total).astype(np.int64)
    numbers = np.unique([0, total - 1, centre, *near, *others])
    weights = np.where(np.isin(numbers, [centre, *near]), 1 / (1 + len(near)), 1.0)
    weights *= (total - 2) / weights[1:-1].sum()
    weights[[0, -1]] = 1
    return SampledBlocks(numbers, weights, int(numbers.searchsorted(centre)), total)
