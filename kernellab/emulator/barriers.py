"""The barriers of a block, a cluster and a grid, and the threads that wait at them."""

from collections.abc import Iterator

import numpy as np

from kernellab.core.evidence import WARP_SIZE
from kernellab.emulator import diagnostics
from kernellab.emulator.flow import Segment, sure_to_follow
from kernellab.emulator.lanes import Array, Group, Lanes, some, spread
from kernellab.emulator.wave import Wave

BARRIERS = 16
GRID = BARRIERS  # the number that stands for the barrier of the whole grid


class ClusterWaits:
    """The threads that wait at their cluster's barrier. They have arrived there by another instruction."""

    def __init__(self, wave: Wave) -> None:
        self.wave = wave
        self.waiting: list[tuple[Segment, Array]] = []

    def arrive(self, group: Group, segment: Segment) -> bool:
        """Returns whether the group may go straight on."""
        threads, state = group.lanes.threads, self.wave.clusters
        if passes := bool(state.may_pass(self.wave, threads).all()):
            state.pass_barrier(threads)
        else:
            self.waiting.append((segment, threads))
        return passes

    def release(self) -> Iterator[tuple[Segment, Group]]:
        wave, waiting, self.waiting = self.wave, self.waiting, []
        for segment, threads in waiting:
            free = wave.clusters.may_pass(wave, threads)
            if not free.all():
                self.waiting.append((segment, threads[~free]))
            if some(free):
                wave.clusters.pass_barrier(threads[free])
                yield segment, Group(wave, Lanes(wave.geometry, threads[free]))

    def report_deadlock(self) -> None:
        segment, threads = self.waiting[0]
        diagnostics.report(self.wave, "deadlock", segment.line, threads[0], cause="cluster")


class Barriers:
    def __init__(self, wave: Wave) -> None:
        self.wave = wave
        size, blocks = wave.geometry.size, wave.geometry.blocks
        self.waiting = 0
        self.at = wave.waiting_at
        self.number = np.zeros(size, np.int8)
        self.votes = np.zeros(size, bool)
        # For barriers that count their threads, by block and number.
        self.expected = np.zeros(blocks * (BARRIERS + 1), np.int64)
        self.arrived = np.zeros(blocks * (BARRIERS + 1))
        self.gathered = wave.order.hold(len(self.arrived))  # the clocks of the threads that have arrived
        self.followers: dict[int, set[Segment]] = {}  # of each barrier that a whole block must reach
        self.is_out_of_step = False  # once threads have met at different barriers, the rest follows from that

    def arrive(self, group: Group, segment: Segment) -> bool:
        """Returns whether the group may go straight on."""
        wave, lanes, barrier = self.wave, group.lanes, segment.barrier
        number = barrier.number(group) % BARRIERS if barrier.number else np.full(1, GRID)
        if barrier.number and not barrier.count and lanes.whole_blocks and len(number) == 1:
            wave.order.pass_barrier(lanes.block[:: wave.geometry.block_size], wave.live_in_block > 0)
            if barrier.vote and barrier.reducer and barrier.target:
                true_votes = spread(barrier.vote(group), group.size).reshape(lanes.blocks, -1).sum(axis=1)
                size = wave.geometry.block_size
                barrier.target(group, barrier.reducer(true_votes, np.array(size)).repeat(size))
            return True
        wave.budget.charge(30, group.size)
        key = lanes.block * (BARRIERS + 1) + number
        self.expected[key] = barrier.count(group) if barrier.count else 0
        if barrier.count:
            # The card counts whole warps, however many of their lanes are left.
            np.add.at(self.arrived, key, WARP_SIZE / np.bitwise_count(wave.live_lanes[lanes.warp]))
            wave.order.arrive(lanes, key, self.gathered)
        elif barrier.aligned and segment.index not in self.followers:
            self.followers[segment.index] = set(sure_to_follow(segment))
        if barrier.waits:
            self.waiting += group.size
            self.at[lanes.threads], self.number[lanes.threads] = segment.index, number
            self.votes[lanes.threads] = barrier.vote(group) if barrier.vote else False
        return not barrier.waits

    def release(self) -> Iterator[tuple[Segment, Group]]:
        """The groups that may go on, each with the segment at whose end it waited."""
        wave, geometry = self.wave, self.wave.geometry
        wave.budget.charge(140, geometry.size)
        threads = np.flatnonzero(self.at >= 0)
        block, number = geometry.block[threads], self.number[threads]
        key = block * (BARRIERS + 1) + number
        arrivals, expected = np.bincount(key)[key], self.expected[key]
        free = np.where(
            expected > 0, self.arrived[key] > expected - 1e-6, arrivals == wave.live_in_block[block]
        )
        free &= (number != GRID) | (np.count_nonzero(number == GRID) == wave.live_threads)
        if not some(free):
            return
        threads, block, key, arrivals, expected = (
            part[free] for part in (threads, block, key, arrivals, expected)
        )
        self.arrived[key] = np.where(expected > 0, (self.arrived[key] + 1e-6) % np.maximum(expected, 1), 0)
        whole = (expected == 0) | (arrivals == geometry.block_size)
        self._check(threads[expected == 0], key[expected == 0])
        wave.order.hear(threads[~whole], self.gathered[key[~whole]])
        self.gathered[key[self.arrived[key] < 1]] = 0
        wave.order.pass_barrier(np.unique(block[whole]), wave.live_in_block > 0)
        if self.number[threads[0]] == GRID:
            wave.order.pass_grid_barrier()
        true_votes, places = np.bincount(key, self.votes[threads])[key], self.at[threads]
        self.at[threads] = -1
        self.waiting -= len(threads)
        for index in np.flatnonzero(np.bincount(places)).tolist():
            segment, here = wave.program.segments[index], places == index
            group, barrier = Group(wave, Lanes(geometry, threads[here])), segment.barrier
            if barrier.reducer and barrier.target:
                barrier.target(group, barrier.reducer(true_votes[here], arrivals[here]))
            yield segment, group

    def check_passing(self, lanes: Lanes, segment: Segment) -> None:
        """A thread may return before a barrier. It may not go round one, and do what the others will do after it."""
        wave, store = self.wave, None if self.is_out_of_step else segment.plain_store
        for index in (index for index, after in self.followers.items() if store and segment in after):
            wave.budget.charge(20, wave.geometry.size)
            waiters = np.flatnonzero(self.at == index)
            waiters = waiters[np.isin(wave.geometry.block[waiters], lanes.block)]
            if store and len(waiters):
                passer = lanes.threads[np.searchsorted(lanes.block, wave.geometry.block[waiters[0]])]
                details = diagnostics.other(wave, store.statement.line, passer)
                line = wave.program.segments[index].line
                diagnostics.report(wave, "barrier-not-reached", line, waiters[0], **details)

    def _check(self, threads: Array, keys: Array) -> None:
        """The card waits only for threads that have not exited, but CUDA asks that they reach the same barrier."""
        wave, geometry, segments = self.wave, self.wave.geometry, self.wave.program.segments
        if not len(threads):
            return
        # It is each block's first thread that arrives at the grid's barrier.
        if self.number[threads[0]] == GRID and some(gone := self.at[:: geometry.block_size] < 0):
            details = diagnostics.other(wave, None, gone.argmax() * geometry.block_size)
            line = segments[self.at[threads[0]]].line
            diagnostics.report(wave, "barrier-not-reached", line, threads[0], cause="grid", **details)
        places = self.at[threads]
        boundaries = np.flatnonzero((places[1:] != places[:-1]) & (keys[1:] == keys[:-1]))
        for edge in boundaries[:WARP_SIZE].tolist():
            one, other = segments[places[edge]], segments[places[edge + 1]]
            splits_warp = geometry.warp[threads[edge]] == geometry.warp[threads[edge + 1]]
            if one.barrier.aligned and (splits_warp or one.line != other.line):
                details = diagnostics.other(wave, other.line, threads[edge + 1])
                diagnostics.report(wave, "different-barriers", one.line, threads[edge], **details)
                self.is_out_of_step = True
                return

    def report_deadlock(self) -> None:
        wave = self.wave
        threads = np.flatnonzero(self.at >= 0)
        thread, segments = threads[0], wave.program.segments
        near = (wave.geometry.block[threads] == wave.geometry.block[thread]) | (self.number[thread] == GRID)
        others = threads[near & (self.at[threads] != self.at[thread])]
        line, details = segments[self.at[thread]].line, {}
        if len(others):
            details = diagnostics.other(wave, segments[self.at[others[0]]].line, others[0])
        diagnostics.report(wave, "deadlock", line, thread, cause="barrier", **details)
