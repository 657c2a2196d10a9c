"""Happens-before: whether an earlier access by one thread is ordered before what another does now.

Every tracked access takes the next tick of one clock, and is remembered as a *stamp*: its tick and its
thread. Barriers of a warp, a block or the grid record the tick at which they were passed. Everything else is a
*signal*: a flag, a named barrier, an mbarrier or a cluster's barrier carries a vector clock from the threads that
set it to those that see it. So an access is ordered if a fence covers it and that very signal has been heard.

An *engine* works for a block beside its threads, and has a column of its own in each clock: the copies that
count on one mbarrier are one, and so are a warp's bulk stores and a warpgroup's products.
"""

from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

import numpy as np

from kernellab.core.evidence import WARP_SIZE, WARPGROUP_SIZE
from kernellab.emulator.budget import Budget
from kernellab.emulator.clocks import Clocks, distinct
from kernellab.emulator.lanes import Array, Geometry, Lanes, some
from kernellab.emulator.memory import Region, Site

MAX_LANE_BARRIERS = 32
TICK_SHIFT = 32
THREAD_MASK = (1 << TICK_SHIFT) - 1
MBARRIER_ENGINES = 64  # for each block; further mbarriers share them
MOST_THREADS_APART = 4096  # of a launch whose blocks signal to each other
Queue = Literal["wgmma", "bulk", "cp.async"]
_Stamps = TypeVar("_Stamps", int, Array)
_SEEN = 0  # the column of the latest strong write that was read
_NO_SITE = Site("load", None, 0, 0, None)  # of a tick that is no access's


@dataclass(frozen=True)
class Columns:
    """Of a launch's clocks. Threads, warps and blocks that are a multiple of these counts apart share a column."""

    threads: int
    warps: int
    blocks: int
    cluster: int  # its blocks
    engines: int  # for each block of a cluster

    @staticmethod
    def of(geometry: Geometry, blocks: int, cluster: int, has_engines: bool) -> "Columns":
        """`blocks` is how many can hear of each other: a cluster's, or the launch's."""
        size, warps = geometry.block_size, geometry.warps_per_block
        engines = (MBARRIER_ENGINES + len(get_args(Queue)) * warps) * has_engines
        if blocks == cluster or blocks * size <= MOST_THREADS_APART:
            return Columns(blocks * size, blocks * warps, blocks, cluster, engines)
        # Odd counts keep the first threads of neighbouring blocks apart.
        return Columns(max(cluster * size, 255) | 1, max(cluster * warps, 61) | 1, 61, cluster, engines)

    @property
    def first_engine(self) -> int:
        return 1 + self.threads + self.warps + self.blocks

    @property
    def width(self) -> int:
        return self.first_engine + self.cluster * self.engines


class _Coverage:
    """Up to which tick each thread's accesses are covered by some fence: its own, or that of a thread
    which had synchronized with it."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.thread = np.zeros(geometry.size, np.int64)
        self.warp = np.zeros(geometry.warps, np.int64)
        self.block = np.zeros(geometry.blocks, np.int64)

    def extend(self, lanes: Lanes, order: "HappensBefore") -> None:
        self.thread[lanes.threads] = order.now
        np.maximum.at(self.warp, lanes.warp, order.exchanged.take(lanes.threads))
        self.block[lanes.block] = order.barrier.take(lanes.block)

    def of(self, threads: Array) -> Array:
        shared = np.maximum(self.warp[self.geometry.warp[threads]], self.block[self.geometry.block[threads]])
        return np.maximum(self.thread[threads], shared)


class HappensBefore:
    """The clock of one launch, and the synchronization of its current wave."""

    def __init__(self, has_handoffs: bool) -> None:
        self.has_handoffs = has_handoffs
        self.sites = [_NO_SITE]  # by tick
        self.has_fenced = False
        self.has_near_signals = False  # whether a barrier has carried a clock
        self.grid_barrier = 0
        self.first_thread = 0
        self.published = np.zeros(0, np.int32)  # for the threads of finished waves: their last fence
        self.lasting: list[Array] = []  # arrays of clocks that outlive their wave
        self.clocks: Clocks

    @property
    def now(self) -> int:
        return len(self.sites) - 1

    def tick(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def start_wave(self, geometry: Geometry, first_thread: int, columns: Columns, budget: Budget) -> None:
        if self.has_handoffs and not self.now:
            self.clocks = Clocks(columns.width, budget)
        self.geometry, self.columns = geometry, columns
        self.first_thread = first_thread
        self.wave_start = self.tick(_NO_SITE)
        self.barrier = np.full(geometry.blocks, self.now, np.int64)
        # All that came before this tick in shared memory is ordered before all to come.
        self.horizon = self.now
        self.warp_barrier = np.zeros(geometry.warps, np.int64)
        # Barriers of parts of warps, as a tick and each thread's mask. Older accesses pass for ordered.
        self.lane_barriers: list[tuple[int, Array]] = []
        self.forgotten = 0
        self.exchanged = np.zeros(geometry.size, np.int64)  # the last warp-wide operation of any kind
        self.held: list[Array] = []  # arrays of clocks, of this wave
        self._own_columns: Array | None = None
        if self.has_handoffs:
            self.seen = np.zeros(geometry.size, np.int32)  # the latest strong write that a thread has read
            # Each thread's clock; what it has read in relaxed order since its last fence; the last that it heard.
            self.acquired, self.offered, self.last_heard = (self.hold(geometry.size) for _ in range(3))
            self.fenced_in_cluster, self.fenced, self.proxy_fenced = (_Coverage(geometry) for _ in range(3))

    def finish_wave(self) -> None:
        if self.has_handoffs:
            end = self.first_thread + self.geometry.size
            if end > len(self.published):
                self.published = np.concatenate([self.published, np.zeros(end, np.int32)])
            self.published[self.first_thread : end] = self.fenced.of(self.geometry.threads)

    def hold(self, size: int, is_lasting: bool = False) -> Array:
        """An array of clocks that stays valid when they are renumbered."""
        holders = self.lasting if is_lasting else self.held
        holders.append(np.zeros(size, np.int64))
        return holders[-1]

    def tidy(self) -> None:
        """Only while no clock's number is kept outside the arrays of `hold`."""
        if self.clocks.count > self.clocks.collect_at:
            self.clocks.collect([*self.lasting, *self.held])

    def stamps(self, threads: Array, tick: int) -> Array:
        return threads + ((tick << TICK_SHIFT) + self.first_thread)

    def thread_of(self, stamps: _Stamps) -> _Stamps:
        """A thread of an earlier wave has a negative number."""
        return (stamps & THREAD_MASK) - self.first_thread

    def since(self, region: Region) -> int:
        """The tick up to which all accesses to it are ordered before all to come."""
        return self.horizon if region.space == "shared" else self.grid_barrier

    def pass_barrier(self, blocks: Array, running: Array) -> None:
        self.barrier[blocks] = self.now
        if self.columns.cluster == 1:
            self.horizon = int(self.barrier.min(where=running, initial=self.now))
        if not self.has_handoffs:
            return
        size = self.geometry.block_size
        seen = self.seen.reshape(-1, size)
        seen[blocks] = seen[blocks].max(axis=1, keepdims=True)
        for clocks in (self.acquired, self.offered) if self.clocks.count > 1 else ():
            own = clocks.reshape(-1, size)[blocks]
            if some(own != own[:, :1]):
                pooled = self.clocks.pooled(blocks.repeat(size), own.ravel())
                clocks.reshape(-1, size)[blocks] = pooled.reshape(-1, size)

    def pass_grid_barrier(self) -> None:
        self.grid_barrier = self.horizon = self.now

    def exchange(self, lanes: Lanes) -> None:
        """A shuffle or a vote. It orders earlier reads, whose values it may carry, but no writes."""
        self.exchanged[slice(None) if lanes.is_everyone else lanes.threads] = self.now
        if not self.has_handoffs:
            return
        if some(own := lanes.of(self.seen)):
            self.seen[lanes.threads] = lanes.across_warp(np.maximum, own)
        for clocks in (self.acquired, self.offered) if self.clocks.count > 1 else ():
            if some(own := lanes.of(clocks)) and (pooled := self.clocks.pooled(lanes.warp, own)) is not own:
                clocks[lanes.threads] = pooled

    def pass_warp_barrier(self, lanes: Lanes, masks: Array | None = None) -> None:
        """`masks` names each thread's partners, unless they are all the threads left in its warp."""
        self.exchange(lanes)
        if masks is None:
            self.warp_barrier[lanes.warp] = self.now
            return
        partners = np.zeros(self.geometry.size + WARP_SIZE, np.uint32)
        partners[lanes.threads] = masks
        self.lane_barriers.append((self.now, partners))
        if len(self.lane_barriers) > MAX_LANE_BARRIERS:
            self.forgotten = self.lane_barriers.pop(0)[0]

    def _are_synchronized(self, threads: Array, peers: Array, ticks: Array) -> Array:
        """Whether barriers of parts of a warp lead from each peer, after its tick, to the thread."""
        lane, lanes = self.geometry.lane, np.arange(WARP_SIZE)
        synced, heard_from = ticks <= self.forgotten, 1 << lane[threads]
        for tick, partners in reversed(self.lane_barriers):
            recent = ticks <= tick
            synced |= recent & (partners[threads] >> lane[peers] & 1 != 0)
            if not len(left := np.flatnonzero(recent & ~synced)):
                break
            of_warp = partners[(threads - lane[threads])[left, None] + lanes]
            heard_from[left] |= np.bitwise_or.reduce(of_warp * (heard_from[left, None] >> lanes & 1), axis=1)
            synced[left] = heard_from[left] >> lane[peers[left]] & 1 != 0
        return synced

    def fence(self, lanes: Lanes, device_wide: bool) -> None:
        if not self.has_handoffs:
            return
        self.tidy()
        self.has_fenced = True
        if some(offered := self.offered[lanes.threads]):
            self.acquired[lanes.threads] = self.clocks.merged(self.acquired[lanes.threads], offered)
            self.offered[lanes.threads] = 0
        self.fenced_in_cluster.extend(lanes, self)
        if device_wide:
            self._cover(self.fenced, lanes)

    def proxy_fence(self, lanes: Lanes) -> None:
        if self.has_handoffs:
            self._cover(self.proxy_fenced, lanes)

    def _cover(self, coverage: _Coverage, lanes: Lanes) -> None:
        """A fence also covers what its thread has heard of from the rest of its cluster."""
        coverage.extend(lanes, self)
        if not self.has_near_signals:
            return
        size = self.columns.cluster * self.geometry.block_size
        pairs = distinct(lanes.threads // size << 32 | self.acquired[lanes.threads])[0]
        clusters, groups = distinct(pairs >> 32)
        rows = self.clocks.joined(groups, len(clusters), pairs & THREAD_MASK)
        peers = clusters[:, None] * size + np.arange(size)
        self.clocks.budget.charge(16, peers.size)
        known = self.known_in(rows, np.arange(len(rows))[:, None], peers)
        coverage.thread[peers] = np.maximum(coverage.thread[peers], known)

    def columns_of(self, threads: Array) -> Array:
        """[3, thread]: its own, its warp's and its block's. A thread of an earlier wave has a negative number."""
        if some(threads < 0):
            return self._columns_of(threads)
        if self._own_columns is None:
            self._own_columns = self._columns_of(self.geometry.threads)
        return self._own_columns.take(threads, axis=1)

    def _columns_of(self, threads: Array) -> Array:
        columns, numbers = self.columns, threads + self.first_thread
        block, rank = np.divmod(numbers, self.geometry.block_size)
        warp = block * self.geometry.warps_per_block + (rank >> 5)
        return 1 + np.array(
            [
                numbers % columns.threads,
                warp % columns.warps + columns.threads,
                block % columns.blocks + (columns.threads + columns.warps),
            ]
        )

    def known_in(self, rows: Array, which: Array, peers: Array) -> Array:
        """The tick up to which each of these rows knows of a peer's accesses."""
        return rows.reshape(-1).take(which * self.columns.width + self.columns_of(peers)).max(axis=0)

    def mbarrier_engine(self, blocks: Array, numbers: Array | int) -> Array:
        columns = self.columns
        return columns.first_engine + blocks % columns.cluster * columns.engines + numbers % MBARRIER_ENGINES

    def queue_engine(self, threads: Array, queue: Queue) -> Array:
        """That of each thread's warp, or for products its warpgroup."""
        geometry = self.geometry
        first = MBARRIER_ENGINES + get_args(Queue).index(queue) * geometry.warps_per_block
        team = geometry.rank[threads] // (WARPGROUP_SIZE if queue == "wgmma" else WARP_SIZE)
        return self.mbarrier_engine(geometry.block[threads], 0) + first + team

    def signal(self, lanes: Lanes, keys: Array, before: Array) -> Array:
        """For each thread, the clock of its flag or barrier after the signal. `keys` tell those apart."""
        clocks, threads = self.clocks, lanes.threads
        clocks.budget.charge(30, lanes.size)
        groups, count = clocks.groups(keys)
        rows = clocks.joined(groups.repeat(2), count, np.stack([before, self.acquired[threads]], 1).ravel())
        ticks = [self.fenced_in_cluster.of(threads), self.exchanged[threads], self.barrier[lanes.block]]
        starts = groups * clocks.width
        places = np.concatenate([(starts + self.columns_of(threads)).ravel(), starts + _SEEN])
        np.maximum.at(rows.reshape(-1), places, np.concatenate([*ticks, self.seen[threads]], dtype=np.int32))
        return clocks.add(rows)[groups]

    def arrive(self, lanes: Lanes, barriers: Array, gathered: Array) -> None:
        """A fence and a signal in one. `gathered` has the clock of each barrier."""
        if self.has_handoffs:
            self.fence(lanes, device_wide=False)
            self.has_near_signals = True
            gathered[barriers] = self.signal(lanes, barriers, gathered[barriers])

    def hear(self, threads: Array, clocks: Array, acquires: bool = True) -> None:
        """If it does not acquire, what a thread has read orders nothing until its next fence."""
        if not self.has_handoffs:
            return
        if acquires:
            if not len(fresh := np.flatnonzero((clocks != self.last_heard[threads]) & (clocks != 0))):
                return
            threads, clocks = threads[fresh], clocks[fresh]
            self.last_heard[threads] = clocks
        self.clocks.budget.charge(20, len(threads))
        own = self.acquired if acquires else self.offered
        own[threads] = self.clocks.merged(own[threads], clocks)

    def learn(self, threads: Array, engines: Array, ticks: Array | int) -> None:
        """These threads have waited for all that these engines began up to these ticks."""
        self.tidy()
        self.clocks.budget.charge(30, len(threads))
        keys = (self.acquired[threads] * self.geometry.blocks + self.geometry.block[threads]) << 16 | engines
        self.acquired[threads] = self.clocks.raised(self.acquired[threads], engines, ticks, keys)

    def known(self, threads: Array, columns: Array | int) -> Array:
        """The tick up to which each thread knows of a column."""
        return self.clocks.table.reshape(-1).take(self.acquired[threads] * self.columns.width + columns)

    def last_knowledge(self) -> Array:
        """For each block, a row with all that any of its threads has heard."""
        return self.clocks.joined(self.geometry.block, self.geometry.blocks, self.acquired)

    def has_heard_another(self, thread: int, peer: int, tick: int) -> bool:
        """Whether a peer's access lacks only the right signal: it is fenced, and one of the two has heard some."""
        if not self.has_fenced or not (self.last_heard[thread] or (peer >= 0 and self.last_heard[peer])):
            return False
        if peer < 0:
            return bool(self.published[peer + self.first_thread] >= tick)
        size = self.columns.cluster * self.geometry.block_size
        coverage = self.fenced_in_cluster if thread // size == peer // size else self.fenced
        return bool(coverage.of(np.array([peer]))[0] >= tick)

    def lack_only_the_signal(self, earlier: Array, threads: Array) -> Array:
        """Of stamps in shared memory: whether each is fenced, and its later thread has heard some signal."""
        fenced = self.fenced_in_cluster.of(self.thread_of(earlier))
        return (fenced >= earlier >> TICK_SHIFT) & (self.acquired[threads] != 0)

    def has_seen(self, threads: Array, ticks: Array) -> Array:
        if not self.has_handoffs:
            return np.zeros(len(threads), bool)
        return (self.seen[threads] >= ticks) | (self.known(threads, _SEEN) >= ticks)

    def unordered(self, earlier: Array, threads: Array, were_reads: bool, since: int) -> Array:
        """The positions at which the stamp in `earlier` is not ordered before the thread in `threads`."""
        where = np.flatnonzero(earlier > ((since << TICK_SHIFT) | THREAD_MASK))
        if not len(where):
            return where
        if len(where) < len(earlier):
            earlier, threads = earlier[where], threads[where]
        others = self.thread_of(earlier)
        foreign = others != threads
        if not some(foreign):
            return where[:0]
        where, earlier, others, threads = (part[foreign] for part in (where, earlier, others, threads))
        ticks = earlier >> TICK_SHIFT
        geometry, running = self.geometry, others >= 0
        peers = np.maximum(others, 0)
        block, warp = geometry.block[threads], geometry.warp[threads]
        same_block = running & (geometry.block[peers] == block)
        ordered = same_block & (ticks <= self.barrier[block])
        if ordered.all():
            return where[:0]
        in_warp = self.warp_barrier[warp]
        if were_reads:
            in_warp = np.maximum(in_warp, np.minimum(self.exchanged[threads], self.exchanged[peers]))
        same_warp = same_block & (geometry.warp[peers] == warp)
        ordered |= same_warp & (ticks <= in_warp)
        if self.lane_barriers and some(left := same_warp & ~ordered):
            ordered[left] = self._are_synchronized(threads[left], peers[left], ticks[left])
        if self.has_fenced:
            size = self.columns.cluster
            near = same_block if size == 1 else running & (geometry.block[peers] // size == block // size)
            fenced = np.where(near, self.fenced_in_cluster.of(peers), self.fenced.of(peers))
            fenced[~running] = self.published[others[~running] + self.first_thread]
            known = self.known_in(self.clocks.table, self.acquired[threads], others)
            ordered |= ticks <= np.minimum(fenced, known)
        return where[~ordered]
