"""A wave: the blocks of a launch that are resident together, and all their state."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kernellab.core.card import Card
from kernellab.core.evidence import WARP_SIZE, Watch
from kernellab.core.plan import Dim3, Launch
from kernellab.emulator.budget import Budget
from kernellab.emulator.counting import CountCollector
from kernellab.emulator.lanes import FULL_MASK, Array, Geometry, Lanes, RegisterFile
from kernellab.emulator.marks import Origin
from kernellab.emulator.memory import AddressMap, Region, RegionAccess, Site
from kernellab.emulator.ordering import HappensBefore
from kernellab.emulator.overlap import CopyOverlap
from kernellab.emulator.ptx.layout import GRID_WORKSPACE, RESERVED_SHARED
from kernellab.emulator.report import Report

if TYPE_CHECKING:
    from kernellab.emulator.program import Program


@dataclass(frozen=True)
class LaunchContext:
    """What all the waves of one launch have in common."""

    card: Card
    launch: Launch
    number: int
    program: "Program"
    regions: Sequence[Region]  # global, constant and parameter memory
    only_read: frozenset[Region]
    order: HappensBefore
    collector: CountCollector
    report: Report
    budget: Budget
    watch: Watch | None
    fills_card: bool = False  # whether a wave is all that the card would hold
    may_restart: bool = False  # with `fills_card`


@dataclass
class AsyncCopy:
    """Asynchronous copies, issued together, that have not been waited for."""

    site: Site
    access: RegionAccess
    batch: Array  # for each thread, how many groups it had committed before
    started: Array  # for each thread, the FLOPs that its block had done

    def subset(self, chosen: Array) -> "AsyncCopy":
        return AsyncCopy(self.site, self.access.subset(chosen), self.batch[chosen], self.started[chosen])


class Wave:
    def __init__(self, context: LaunchContext, geometry: Geometry, first_block: int) -> None:
        self.launch, self.launch_number, self.program = context.launch, context.number, context.program
        self.order, self.collector, self.only_read = context.order, context.collector, context.only_read
        self.card, self.report, self.budget = context.card, context.report, context.budget
        self.may_restart = context.may_restart
        self.checks = self.budget.mode == "full"  # whether it keeps shadow state, and counts accesses
        self.reach: dict[tuple[str, bool], float] = {}  # in a sample: see `Sample.reach`
        self.knows_address = True  # whether the next access's can be trusted; in a sample, not always
        self.geometry = geometry
        self.first_block = first_block
        self.first_thread = first_block * geometry.block_size
        self.order.start_wave(geometry, self.first_thread)
        self.registers = RegisterFile(geometry.size, self.program.linked.register_bits)
        self.private = self.program.private_regions(geometry, self.launch.shared_bytes, self.checks)
        self.memory = AddressMap([*context.regions, *self.private])
        self.specials: dict[str, Array] = {}

        self.live_threads = geometry.size
        self.live_in_block = np.full(geometry.blocks, geometry.block_size)
        lanes_in_warp = np.minimum(
            geometry.block_size - WARP_SIZE * np.arange(geometry.warps_per_block), WARP_SIZE
        )
        self.live_lanes = np.tile(((1 << lanes_in_warp) - 1).astype(np.uint32), geometry.blocks)
        self.changes = 0  # counts the writes that another thread could be waiting for
        self.stored_at: Array | None = None  # when each thread last stored, once any lane waits for another
        self.has_undefined = False  # whether any value has been marked
        self.origins: dict[Origin, int] = {}  # of the marks, numbered from 1
        self.unpublished: dict[
            Origin, dict[int, int]
        ] = {}  # the stamps of the writes that each met, by offset

        self.copies: list[AsyncCopy] = []
        self.overlap: CopyOverlap | None = None
        self.committed = np.zeros(geometry.size, np.int32)
        self.copies_in_flight = np.zeros(geometry.size, np.int32)
        self.phase_ticks: dict[Region, Array] = {}  # when each mbarrier last completed a phase
        self.call_depth = np.zeros(geometry.size, np.int32)
        self.call_stack: dict[tuple[object, int], Array] = {}  # by function and register: [depth, thread]

        self.watched: int | None = None
        self.times_watched: Counter[Site] = Counter()
        if watch := context.watch:
            block, warps = watch.block - first_block, geometry.warps_per_block
            if 0 <= block < geometry.blocks and 0 <= watch.warp < warps:
                self.watched = block * warps + watch.warp

    def retire(self, lanes: Lanes) -> None:
        self.live_threads -= lanes.size
        if self.live_threads:
            np.subtract.at(self.live_in_block, lanes.block, 1)
            np.subtract.at(self.live_lanes, lanes.warp, lanes.bit)

    def special(self, name: str) -> Array:
        known = self.specials if name.startswith(("%ctaid", "%smid")) else self.geometry.specials
        if name not in known:
            known[name] = np.atleast_1d(SPECIALS[name](self)).astype(np.uint32, copy=False)
        return known[name]

    def thread_index(self, axis: int) -> Array:
        geometry = self.geometry
        within_block = _coordinate(geometry.rank[: geometry.block_size], self.launch.block, axis)
        return within_block if len(within_block) == 1 else np.tile(within_block, geometry.blocks)

    def block_index(self, axis: int) -> Array:
        blocks = _coordinate(self.first_block + np.arange(self.geometry.blocks), self.launch.grid, axis)
        return blocks if len(blocks) == 1 else blocks.repeat(self.geometry.block_size)


def _coordinate(ranks: Array, shape: Dim3, axis: int) -> Array:
    values = (ranks // (1, shape[0], shape[0] * shape[1])[axis] % shape[axis]).astype(np.uint32)
    return values[:1] if (values == values[0]).all() else values


def _axis_specials(axis: int) -> dict[str, Callable[[Wave], Array | int]]:
    letter = "xyz"[axis]
    return {
        f"%tid.{letter}": lambda wave: wave.thread_index(axis),
        f"%ntid.{letter}": lambda wave: wave.launch.block[axis],
        f"%ctaid.{letter}": lambda wave: wave.block_index(axis),
        f"%nctaid.{letter}": lambda wave: wave.launch.grid[axis],
    }


SPECIALS: dict[str, Callable[[Wave], Array | int]] = {
    **_axis_specials(0),
    **_axis_specials(1),
    **_axis_specials(2),
    "%laneid": lambda wave: wave.geometry.lane,
    "%warpid": lambda wave: wave.geometry.rank // WARP_SIZE,
    "%nwarpid": lambda wave: wave.card.max_threads_per_sm // WARP_SIZE,
    "%smid": lambda wave: (wave.first_block + wave.geometry.block) % wave.card.sm_count,
    "%nsmid": lambda wave: wave.card.sm_count,
    "%gridid": lambda wave: wave.launch_number + 1,
    "%lanemask_eq": lambda wave: 1 << wave.geometry.lane,
    "%lanemask_lt": lambda wave: (1 << wave.geometry.lane) - 1,
    "%lanemask_le": lambda wave: (2 << wave.geometry.lane) - 1,
    "%lanemask_gt": lambda wave: FULL_MASK ^ ((2 << wave.geometry.lane) - 1),
    "%lanemask_ge": lambda wave: FULL_MASK ^ ((1 << wave.geometry.lane) - 1),
    "%dynamic_smem_size": lambda wave: wave.launch.shared_bytes,
    "%total_smem_size": lambda wave: wave.launch.shared_bytes + wave.program.linked.static_shared_bytes,
    "%reserved_smem_offset_1": lambda wave: RESERVED_SHARED,
    # The driver passes cooperative groups the address of the grid's barrier in these two.
    "%envreg1": lambda wave: GRID_WORKSPACE >> 32,
    "%envreg2": lambda wave: GRID_WORKSPACE & FULL_MASK,
}
# These count the emulator's steps. They only ever rise, and say nothing of a card's time.
CLOCKS = {
    **dict.fromkeys(("%clock", "%clock64", "%globaltimer", "%globaltimer_lo"), 0),
    **dict.fromkeys(("%clock_hi", "%globaltimer_hi"), 32),
}
