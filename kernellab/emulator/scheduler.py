"""Run one wave: always the lowest segment that has threads, and all of them together."""

import math
from collections import Counter, defaultdict

import numpy as np

from kernellab.emulator import diagnostics, undefined
from kernellab.emulator.barriers import Barriers, ClusterWaits
from kernellab.emulator.budget import Halt, Starved
from kernellab.emulator.collectives import Collectives
from kernellab.emulator.flow import Segment
from kernellab.emulator.lanes import NO_MARK, Array, Group, Lanes
from kernellab.emulator.loops import LoopWatcher, Progress, find_loops
from kernellab.emulator.wave import Wave

TURNS_BEFORE_YIELDING = 256  # for a loop that polls but keeps changing memory
QUIET_ROUNDS_OF_A_DEADLOCK = 3  # when the waiting threads do nothing else
QUIET_ROUNDS_OF_A_LIKELY_DEADLOCK = 100


class Scheduler:
    def __init__(self, wave: Wave, watcher: LoopWatcher | None = None) -> None:
        self.wave = wave
        self.watcher = watcher
        self.segments = wave.program.segments
        self.ready: defaultdict[int, list[Array]] = defaultdict(list)  # threads, by the segment they are at
        self.spinning: defaultdict[int, list[Array]] = defaultdict(list)  # by their loop's latch
        # Threads that have waited for a phase again. If they meant the next one, the others must run to show it.
        self.postponed: list[tuple[Segment, Lanes]] = []
        self.changes_at_last_round = -1
        self.unreached_signals = set(wave.program.signalling if wave.checks else ())
        self.held_back: defaultdict[int, list[Array]] = defaultdict(list)  # as `ready`
        self.barriers = Barriers(wave)
        self.cluster_waits = ClusterWaits(wave)
        self.collectives = Collectives(wave)
        self.changes_at: dict[int, int] = {}  # wave.changes, when each latch was last passed
        self.turns: Counter[int] = Counter()
        self.last_round: object = None
        self.quiet_rounds = 0
        self.last_spinner = (self.segments[0], 0)

    def run(self) -> None:
        self.ready[0].append(self.wave.geometry.threads)
        while self.wave.live_threads:
            if not self.ready:
                self.unblock()
                continue
            index = min(self.ready)
            if index in self.unreached_signals:
                self.hold_back(index)
                continue
            parts = self.ready.pop(index)
            if sum(map(len, parts)) == self.wave.geometry.size:
                parts = [self.wave.geometry.threads]
            threads = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts), kind="stable")
            self.wave.budget.charge(20 + len(self.ready) // 16, len(threads))
            self.advance(Group(self.wave, Lanes(self.wave.geometry, threads)), self.segments[index])

    def hold_back(self, index: int) -> None:
        """Stop every third block that is about to set a flag there, until the others wait or end.

        Blocks that run in step would set all their flags before any looks at one, which hides a missing wait.
        """
        self.unreached_signals.remove(index)
        block = self.wave.geometry.block
        late = np.unique(block[np.concatenate(self.ready[index])])[::3]
        for place in list(self.ready):
            threads = np.sort(np.concatenate(self.ready.pop(place)))
            is_late = np.isin(block[threads], late)
            for queue, part in ((self.held_back, threads[is_late]), (self.ready, threads[~is_late])):
                if len(part):
                    queue[place].append(part)

    def advance(self, group: Group, segment: Segment) -> None:
        """Run a group until it splits, waits, ends, or catches up with other threads."""
        others = min(self.ready, default=len(self.segments))
        while True:
            self.execute(group, segment)
            if self.wave.has_undefined:
                undefined.check_end(group, segment)
            if self.barriers.waiting:
                self.barriers.check_passing(group.lanes, segment)
            if segment.sync_op and not self.synchronize(group, segment):
                return self.save(group, segment)
            following = (
                self.branch(group, segment) if segment.selector else next(iter(segment.successors), segment)
            )
            steps_aside, self.wave.should_step_aside = self.wave.should_step_aside, False
            if following is None:
                return None
            if steps_aside:
                self.save(group, segment)
                return self.postponed.append((following, group.lanes))
            if segment.polls and self.should_yield(segment):
                self.save(group, segment)
                return self.spinning[segment.index].append(group.lanes.threads)
            if following.index >= others or following.is_end or following.index in self.unreached_signals:
                self.save(group, segment)
                return self.send(group.lanes, following)
            segment = following

    def execute(self, group: Group, segment: Segment) -> None:
        wave, collector, index = self.wave, self.wave.collector, segment.index
        wave.budget.charge(segment.passes, group.size)
        if wave.budget.spent > wave.budget.watch_from:
            self.watcher = self.watcher or Progress(find_loops(self.segments))
            if wave.budget.spent > wave.budget.deadline:
                self.pass_deadline(group, segment)
        collector.threads[index] += group.size
        if wave.checks:
            collector.warps[index] += group.lanes.warps
        if wave.copies:
            collector.threads_with_copies[index] += int(
                np.count_nonzero(group.lanes.of(wave.copies_in_flight))
            )
        if wave.tickets:
            collector.threads_with_products[index] += wave.tickets.threads_with_products(group.lanes)
        if wave.overlap and segment.flops:
            wave.overlap.compute(group.lanes, segment.flops)
        if wave.roles is not None and segment.flops:
            wave.roles[1, group.lanes.warp] = True
        group.written |= segment.writes
        if self.watcher:
            return self.watcher.run(group, segment)
        drop, drop_normal = group.values.pop, group.normal.pop
        for position, (run, dead) in enumerate(segment.steps):
            if wave.has_undefined:
                return undefined.run_marking(group, segment, position)
            run(group)
            for register in dead:
                drop(register, None)
                drop_normal(register, None)

    def pass_deadline(self, group: Group, segment: Segment) -> None:
        if self.quiet_rounds > QUIET_ROUNDS_OF_A_LIKELY_DEADLOCK:
            self.report_endless_wait()
        if isinstance(self.watcher, Progress) and (endless := self.watcher.endless_loop()):
            loop, thread = endless
            is_empty = not loop.carried and not any(op.site for op in loop.ops)
            diagnostics.report(
                self.wave, "endless-loop", loop.line, thread, **{"cause": "empty"} if is_empty else {}
            )
        elif self.wave.budget.renew_wave():
            self.watcher = None
            return
        else:
            diagnostics.report(self.wave, "out-of-budget", segment.line, group.lanes.threads[0])
        raise Halt

    def synchronize(self, group: Group, segment: Segment) -> bool:
        assert segment.sync_op
        barrier = segment.sync_op.barrier
        place = (
            self.collectives if not barrier else self.cluster_waits if barrier.of_cluster else self.barriers
        )
        passed = place.arrive(group, segment)
        if passed:
            self.record_results(group, segment)
        return passed

    def record_results(self, group: Group, segment: Segment) -> None:
        assert segment.sync_op
        group.written.update(segment.sync_op.writes)
        if self.wave.has_undefined and segment.sync_op.statement.opcode != "shfl":
            group.values.update({~register: NO_MARK for register in segment.sync_op.writes})

    def branch(self, group: Group, segment: Segment) -> Segment | None:
        """Where the whole group goes; or None, after sending each thread its own way."""
        assert segment.selector
        choice, ways = segment.selector(group), segment.successors
        if choice.dtype == bool:
            taken = np.count_nonzero(choice)
            if taken in (0, len(choice)):
                return ways[bool(taken)]
            parts = [(ways[0], ~choice), (ways[1], choice)]
        else:
            choice = np.minimum(choice, len(ways) - 1)
            parts = [(ways[way], choice == way) for way in np.unique(choice)]
            self.wave.budget.charge(40 + 4 * len(parts), group.size)
            if len(parts) == 1:
                return parts[0][0]
        self.save(group, segment)
        for way, chosen in parts:
            self.send(group.lanes.subset(chosen), way)
        return None

    def save(self, group: Group, segment: Segment) -> None:
        saved = group.save(segment.kept)
        self.wave.budget.charge(saved + len(segment.kept) // 16, 0)
        self.wave.budget.charge(0 if group.lanes.is_everyone else 8 * saved, group.size)

    def send(self, lanes: Lanes, segment: Segment) -> None:
        if segment.is_end:
            self.wave.retire(lanes)
        else:
            self.ready[segment.index].append(lanes.threads)

    def should_yield(self, latch: Segment) -> bool:
        """Whether a loop seems to be waiting for threads that cannot run until it steps aside."""
        unchanged = self.changes_at.get(latch.index) == self.wave.changes
        self.changes_at[latch.index] = self.wave.changes
        self.turns[latch.index] += 1
        is_waiting = latch.waits and (unchanged or bool(self.held_back))
        return is_waiting or self.turns[latch.index] % TURNS_BEFORE_YIELDING == 0

    def unblock(self) -> None:
        """No thread can run: release those whose wait is over, or else let the spinning threads look again."""
        resumed = list(self.collectives.release()) if self.collectives.waiting else []
        if not resumed and self.barriers.waiting:
            resumed = list(self.barriers.release())
        resumed += self.cluster_waits.release()
        for segment, group in resumed:
            self.record_results(group, segment)
            self.save(group, segment)
            self.send(group.lanes, segment.successors[0])
        if resumed:
            return
        if self.held_back:
            self.ready, self.held_back = self.held_back, self.ready
            return
        if self.postponed and (not self.spinning or self.changes_at_last_round == self.wave.changes):
            for segment, lanes in self.postponed:
                self.send(lanes, segment)
            return self.postponed.clear()
        self.changes_at_last_round = self.wave.changes
        if not self.spinning:
            places = (self.collectives, self.cluster_waits, self.barriers)
            if not self.collectives.report_refusal():
                next((place for place in places if place.waiting), self.barriers).report_deadlock()
            raise Halt
        latches = [self.segments[index] for index in sorted(self.spinning)]
        spinners = [(latch.index, sum(map(len, self.spinning[latch.index]))) for latch in latches]
        this_round = (self.wave.changes, self.wave.live_threads, spinners)
        self.quiet_rounds = self.quiet_rounds + 1 if this_round == self.last_round else 0
        self.last_round = this_round
        self.last_spinner = latches[0], int(self.spinning[latches[0].index][0][0])
        if self.quiet_rounds >= QUIET_ROUNDS_OF_A_DEADLOCK and all(latch.only_waits for latch in latches):
            self.report_endless_wait()
        if self.quiet_rounds > QUIET_ROUNDS_OF_A_LIKELY_DEADLOCK:
            self.restart_if_starved()
            # An mbarrier's wait that counts its turns or reads a clock does so only to give up on a hang.
            if len(self.waiting_at_mbarriers()) == sum(count for _, count in spinners):
                self.report_endless_wait()
        for latch in latches:
            self.ready[latch.successors[0].index] += self.spinning.pop(latch.index)

    @property
    def unstarted_blocks(self) -> int:
        return math.prod(self.wave.launch.grid) - self.wave.first_block - self.wave.geometry.blocks

    def restart_if_starved(self) -> None:
        if self.wave.may_restart and self.unstarted_blocks:
            raise Starved

    def waiting_at_mbarriers(self) -> Array:
        parts = [
            threads[self.wave.mbarriers.is_waiting[threads]]
            for index, spinners in self.spinning.items()
            if any(op.polls and op.site and op.site.is_mbarrier for op in self.segments[index].loop_ops)
            for threads in spinners
        ]
        return np.sort(np.concatenate([np.zeros(0, np.int64), *parts]))

    def report_endless_wait(self) -> None:
        if self.collectives.report_refusal():
            raise Halt
        self.restart_if_starved()
        if len(threads := self.waiting_at_mbarriers()):
            self.wave.mbarriers.report_deadlock(self.wave, threads)
            raise Halt
        latch, thread = self.last_spinner
        polls = (op.statement.line for op in latch.loop_ops if op.polls)
        line, blocks = next(polls, latch.line), self.unstarted_blocks
        diagnostics.report(self.wave, "deadlock", line, thread, cause="spin", unstarted_blocks=blocks)
        raise Halt
