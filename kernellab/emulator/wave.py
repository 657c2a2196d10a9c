"""A wave: the blocks of a launch that are resident together, and all their state."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kernellab.core.card import Card
from kernellab.core.evidence import WARP_SIZE, WARPGROUP_SIZE, Watch
from kernellab.core.plan import Dim3, Launch
from kernellab.emulator.budget import Budget
from kernellab.emulator.clusters import ClusterState
from kernellab.emulator.counting import CountCollector
from kernellab.emulator.lanes import FULL_MASK, Array, Geometry, Lanes, RegisterFile
from kernellab.emulator.marks import Origin
from kernellab.emulator.mbarriers import Mbarriers
from kernellab.emulator.memory import AddressMap, Region, RegionAccess, Site
from kernellab.emulator.ordering import Columns, HappensBefore, Queue
from kernellab.emulator.overlap import CopyOverlap
from kernellab.emulator.ptx.layout import GRID_WORKSPACE, RESERVED_SHARED
from kernellab.emulator.report import Report

if TYPE_CHECKING:
    from kernellab.emulator.accumulators import Tickets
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
        # In a sample for an estimate: it is shown each access, and returns those to carry out.
        self.observer: Callable[[Site, list[RegionAccess]], list[RegionAccess]] | None = None
        self.geometry = geometry
        self.first_block = first_block
        self.first_thread = first_block * geometry.block_size
        program, cluster = self.program, self.program.cluster_size
        in_earshot = math.prod(self.launch.grid) if program.signals_between_blocks else cluster
        columns = Columns.of(geometry, in_earshot, cluster, program.has_engines)
        self.order.start_wave(geometry, self.first_thread, columns, self.budget)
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
        # The segment at whose barrier each thread waits.
        self.waiting_at = np.full(geometry.size, -1, np.int32)
        self.changes = 0  # counts the writes that another thread could be waiting for
        self.stored_at: Array | None = None  # when each thread last stored, once any lane waits for another
        self.has_undefined = False  # whether any value has been marked
        self.origins: dict[Origin, int] = {}  # of the marks, numbered from 1
        # The stamps of the writes that each of those met, by offset.
        self.unpublished: dict[Origin, dict[int, int]] = {}

        self.copies: list[AsyncCopy] = []
        self.overlap: CopyOverlap | None = None
        self.committed = np.zeros(geometry.size, np.int32)
        self.copies_in_flight = np.zeros(geometry.size, np.int32)
        self.should_step_aside = False  # see `Scheduler.postponed`
        self.has_handed_over_copies = False  # to an mbarrier
        # [thread]: how many groups it has committed, and then the ticks of the latest.
        self.groups: dict[Queue, Array] = {}
        # For each warp, the bytes of the bulk loads that it has started; and whether it has done a FLOP.
        self.roles = np.zeros((2, geometry.warps), np.int64) if program.has_async_proxy else None
        self.call_depth = np.zeros(geometry.size, np.int32)
        self.call_stack: dict[tuple[object, int], Array] = {}  # by function and register: [depth, thread]

        self.tickets: Tickets | None = None  # once a register of wgmma's is touched
        # [block, warpgroup]: how many registers each thread has more than at the launch.
        self.extra_registers = np.zeros(
            (geometry.blocks, -(-geometry.block_size // WARPGROUP_SIZE)), np.int64
        )

        self.watched: int | None = None
        self.times_watched: Counter[Site] = Counter()
        if watch := context.watch:
            blocks = np.flatnonzero(self.grid_ranks(np.arange(geometry.blocks)) == watch.block)
            if len(blocks) and 0 <= watch.warp < geometry.warps_per_block:
                self.watched = int(blocks[0]) * geometry.warps_per_block + watch.warp

    @cached_property
    def mbarriers(self) -> Mbarriers:
        return Mbarriers(self.order)

    @cached_property
    def stores_awaited(self) -> Array:
        """For each thread, the tick up to which it knows its bulk stores to have reached global memory."""
        return np.zeros(self.geometry.size, np.int64)

    @cached_property
    def global_proxy_fences(self) -> Array:
        """For each block, the tick of its last."""
        return np.zeros(self.geometry.blocks, np.int64)

    @cached_property
    def clusters(self) -> ClusterState:
        return ClusterState(self.order)

    @property
    def cluster_grid(self) -> Dim3:
        x, y, z = (size // side for size, side in zip(self.launch.grid, self.program.cluster, strict=True))
        return x, y, z

    def grid_ranks(self, blocks: Array) -> Array:
        """The numbers in the grid of the wave's blocks. It holds whole clusters, one after another."""
        shape, grid = self.program.cluster, self.launch.grid
        if shape[1:] == (1, 1):
            return self.first_block + blocks
        cluster, rank = np.divmod(self.first_block + blocks, self.program.cluster_size)
        x, y, z = (
            coordinate(cluster, self.cluster_grid, axis).astype(np.int64) * shape[axis]
            + coordinate(rank, shape, axis)
            for axis in range(3)
        )
        return x + grid[0] * (y + grid[1] * z)

    def retire(self, lanes: Lanes) -> None:
        self.live_threads -= lanes.size
        if self.live_threads:
            np.subtract.at(self.live_in_block, lanes.block, 1)
            np.subtract.at(self.live_lanes, lanes.warp, lanes.bit)

    def special(self, name: str) -> Array:
        known = (
            self.specials if name.startswith(("%ctaid", "%smid", "%clusterid")) else self.geometry.specials
        )
        if name not in known:
            known[name] = np.atleast_1d(SPECIALS[name](self)).astype(np.uint32, copy=False)
        return known[name]

    def thread_index(self, axis: int) -> Array:
        geometry = self.geometry
        within_block = coordinate(geometry.rank[: geometry.block_size], self.launch.block, axis)
        return within_block if len(within_block) == 1 else np.tile(within_block, geometry.blocks)

    def block_index(self, axis: int) -> Array:
        blocks = coordinate(self.grid_ranks(np.arange(self.geometry.blocks)), self.launch.grid, axis)
        return blocks if len(blocks) == 1 else blocks.repeat(self.geometry.block_size)


def coordinate(ranks: Array, shape: Dim3, axis: int) -> Array:
    values = (ranks // (1, shape[0], shape[0] * shape[1])[axis] % shape[axis]).astype(np.uint32)
    return values[:1] if (values == values[0]).all() else values


def _axis_specials(axis: int) -> dict[str, Callable[[Wave], Array | int]]:
    letter = "xyz"[axis]
    return {
        f"%tid.{letter}": lambda wave: wave.thread_index(axis),
        f"%ntid.{letter}": lambda wave: wave.launch.block[axis],
        f"%ctaid.{letter}": lambda wave: wave.block_index(axis),
        f"%nctaid.{letter}": lambda wave: wave.launch.grid[axis],
        f"%clusterid.{letter}": lambda wave: wave.block_index(axis) // wave.program.cluster[axis],
        f"%nclusterid.{letter}": lambda wave: wave.cluster_grid[axis],
        f"%cluster_ctaid.{letter}": lambda wave: wave.block_index(axis) % wave.program.cluster[axis],
        f"%cluster_nctaid.{letter}": lambda wave: wave.program.cluster[axis],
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
    "%cluster_ctarank": lambda wave: wave.geometry.block % wave.program.cluster_size,
    "%cluster_nctarank": lambda wave: wave.program.cluster_size,
    "%is_explicit_cluster": lambda wave: "reqnctapercluster" in wave.program.linked.entry.bounds,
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
