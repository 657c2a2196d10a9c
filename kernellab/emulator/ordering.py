"""Happens-before: whether an earlier access by one thread is ordered before what another does now.

Every tracked access takes the next tick of one clock, and is remembered as a *stamp*: its tick and its
thread. Barriers record the tick at which they were passed, and are exact. A hand-off through memory
orders an access if its thread has since fenced and signalled, and the other thread has acquired a signal
that was sent after such a fence; whose signal it was is not tracked, which errs on the side of silence.
"""

import numpy as np

from kernellab.core.evidence import WARP_SIZE
from kernellab.emulator.lanes import Array, Geometry, Lanes, some
from kernellab.emulator.memory import Site

MAX_LANE_BARRIERS = 32
TICK_SHIFT = 32
THREAD_MASK = (1 << TICK_SHIFT) - 1
# The rows of `heard`: the latest strong write that a thread has seen, the latest fence behind any of those,
# and the latest such fence that it has acquired.
_SEEN, _OFFERED, _ACQUIRED = range(3)


class _Coverage:
    """Up to which tick each thread's accesses are covered by some event: its own, or that of a thread
    which had synchronized with it."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.thread = np.zeros(geometry.size, np.int64)
        self.warp = np.zeros(geometry.warps, np.int64)
        self.block = np.zeros(geometry.blocks, np.int64)

    def extend(self, lanes: Lanes, own: Array | int, order: "HappensBefore") -> None:
        self.thread[lanes.threads] = own
        np.maximum.at(self.warp, lanes.warp, order.exchanged.take(lanes.threads))
        self.block[lanes.block] = order.barrier.take(lanes.block)

    def of(self, threads: Array) -> Array:
        shared = np.maximum(self.warp[self.geometry.warp[threads]], self.block[self.geometry.block[threads]])
        return np.maximum(self.thread[threads], shared)


class HappensBefore:
    """The clock of one launch, and the synchronization of its current wave."""

    def __init__(self, has_handoffs: bool) -> None:
        self.has_handoffs = has_handoffs
        self.sites: list[Site | None] = [None]  # by tick
        self.has_fenced = False
        self.grid_barrier = 0
        self.first_thread = 0
        self.published = np.zeros(0, np.int32)  # for the threads of finished waves

    @property
    def now(self) -> int:
        return len(self.sites) - 1

    def tick(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def start_wave(self, geometry: Geometry, first_thread: int) -> None:
        self.geometry = geometry
        self.first_thread = first_thread
        self.wave_start = self.now
        self.barrier = np.full(geometry.blocks, self.now, np.int64)
        self.horizon = self.now  # every running block has passed a barrier since this tick
        self.warp_barrier = np.zeros(geometry.warps, np.int64)
        # Barriers of parts of warps, as a tick and each thread's mask. Older accesses pass for ordered.
        self.lane_barriers: list[tuple[int, Array]] = []
        self.forgotten = 0
        self.exchanged = np.zeros(geometry.size, np.int64)  # the last warp-wide operation of any kind
        if self.has_handoffs:
            self.heard = np.zeros((3, geometry.size), np.int32)
            self.last_fence = np.zeros(geometry.blocks, np.int32)
            self.fenced_in_block, self.fenced, self.signalled = (_Coverage(geometry) for _ in range(3))

    def finish_wave(self) -> None:
        if self.has_handoffs:
            threads, end = self.geometry.threads, self.first_thread + self.geometry.size
            if end > len(self.published):
                self.published = np.concatenate([self.published, np.zeros(end, np.int32)])
            self.published[self.first_thread : end] = np.minimum(
                self.fenced.of(threads), self.signalled.of(threads)
            )

    def stamps(self, threads: Array, tick: int) -> Array:
        return threads + ((tick << TICK_SHIFT) + self.first_thread)

    def pass_barrier(self, blocks: Array, running: Array) -> None:
        self.barrier[blocks] = self.now
        self.horizon = int(self.barrier.min(where=running, initial=self.now))
        if self.has_handoffs:
            by_block = self.heard.reshape(len(self.heard), self.geometry.blocks, -1)
            by_block[:, blocks] = by_block[:, blocks].max(axis=2, keepdims=True)

    def pass_grid_barrier(self) -> None:
        self.grid_barrier = self.horizon = self.now

    def exchange(self, lanes: Lanes) -> None:
        """A shuffle or a vote. It orders earlier reads, whose values it may carry, but no writes."""
        self.exchanged[slice(None) if lanes.is_everyone else lanes.threads] = self.now
        for row in self.heard if self.has_handoffs else ():
            if some(own := lanes.of(row)):
                row[lanes.threads] = lanes.across_warp(np.maximum, own)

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
        self.has_fenced = True
        self.last_fence[lanes.block] = self.now
        self.heard[_ACQUIRED, lanes.threads] = self.heard[_OFFERED, lanes.threads]
        self.fenced_in_block.extend(lanes, self.now, self)
        if device_wide:
            self.fenced.extend(lanes, self.now, self)

    def signal(self, lanes: Lanes) -> None:
        """A strong write, which passes on whatever was fenced before it."""
        if self.has_fenced:
            self.signalled.extend(lanes, self.fenced_in_block.of(lanes.threads), self)

    def released(self, lanes: Lanes) -> Array:
        """The tick up to which a signal of these threads vouches for what came before it."""
        return np.maximum(self.last_fence[lanes.block], self.heard[_ACQUIRED, lanes.threads])

    def observe(self, threads: Array, seen: Array | int, released: Array | int, acquires: bool) -> None:
        for row, tick in ((_SEEN, seen), (_OFFERED, released), (_ACQUIRED, released if acquires else 0)):
            self.heard[row, threads] = np.maximum(self.heard[row, threads], tick)

    def acquire(self, threads: Array, tick: Array | int) -> None:
        if self.has_handoffs:
            self.observe(threads, tick, tick, acquires=True)

    def has_seen(self, threads: Array, ticks: Array) -> Array:
        return self.heard[_SEEN, threads] >= ticks if self.has_handoffs else np.zeros(len(threads), bool)

    def unordered(self, earlier: Array, threads: Array, were_reads: bool, since: int) -> Array:
        """The positions at which the stamp in `earlier` is not ordered before the thread in `threads`."""
        where = np.flatnonzero(earlier > ((since << TICK_SHIFT) | THREAD_MASK))
        if not len(where):
            return where
        if len(where) < len(earlier):
            earlier, threads = earlier[where], threads[where]
        others = (earlier & THREAD_MASK) - self.first_thread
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
        if self.has_handoffs:
            fenced = np.where(same_block, self.fenced_in_block.of(peers), self.fenced.of(peers))
            published = np.minimum(fenced, self.signalled.of(peers))
            published[~running] = self.published[others[~running] + self.first_thread]
            ordered |= ticks <= np.minimum(published, self.heard[_ACQUIRED, threads])
        return where[~ordered]
