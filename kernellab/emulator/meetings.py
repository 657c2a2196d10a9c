"""Threads that wait for each other: at barriers, and at instructions that a warp runs together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kernellab.core.evidence import WARP_SIZE
from kernellab.emulator import diagnoses
from kernellab.emulator.budget import Halt
from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions.decoder import Barrier, Collective
from kernellab.emulator.lanes import FULL_MASK, Array, Group, Lanes, pick, some, spread
from kernellab.emulator.wave import Wave

BARRIERS = 16
GRID = BARRIERS  # the number that stands for the barrier of the whole grid
Resumed = Iterator[tuple[Segment, Group]]  # groups that are past the meeting at the end of a segment


def _barrier(segment: Segment) -> Barrier:
    assert segment.meeting and segment.meeting.barrier
    return segment.meeting.barrier


def _collective(segment: Segment) -> Collective:
    assert segment.meeting and segment.meeting.collective
    return segment.meeting.collective


class Barriers:
    def __init__(self, wave: Wave) -> None:
        self.wave = wave
        size, blocks = wave.geometry.size, wave.geometry.blocks
        self.waiting = 0
        self.at = np.full(size, -1, np.int32)  # the segment at whose end each thread waits
        self.number = np.zeros(size, np.int8)
        self.votes = np.zeros(size, bool)
        # For barriers that count their threads, by block and number.
        self.expected = np.zeros(blocks * (BARRIERS + 1), np.int64)
        self.arrived = np.zeros(blocks * (BARRIERS + 1))

    def arrive(self, group: Group, segment: Segment) -> bool:
        """Returns whether the group may go straight on."""
        wave, lanes, barrier = self.wave, group.lanes, _barrier(segment)
        number = barrier.number(group) % BARRIERS if barrier.number else np.full(1, GRID)
        if barrier.number and not barrier.count and lanes.whole_blocks and len(number) == 1:
            wave.order.pass_barrier(lanes.block[:: wave.geometry.block_size], wave.living_in_block > 0)
            if barrier.vote and barrier.poll and barrier.target:
                ayes = spread(barrier.vote(group), group.size).reshape(lanes.blocks, -1).sum(axis=1)
                size = wave.geometry.block_size
                barrier.target(group, barrier.poll(ayes, np.array(size)).repeat(size))
            return True
        wave.budget.charge(30, group.size)
        key = lanes.block * (BARRIERS + 1) + number
        self.expected[key] = barrier.count(group) if barrier.count else 0
        if barrier.count:
            # The card counts whole warps, however many of their lanes are left.
            np.add.at(self.arrived, key, WARP_SIZE / np.bitwise_count(wave.living_lanes[lanes.warp]))
            wave.order.fence(lanes, device_wide=False)
            wave.order.signal(lanes)
        if barrier.waits:
            self.waiting += group.size
            self.at[lanes.threads], self.number[lanes.threads] = segment.index, number
            self.votes[lanes.threads] = barrier.vote(group) if barrier.vote else False
        return not barrier.waits

    def release(self) -> Resumed:
        wave, geometry = self.wave, self.wave.geometry
        wave.budget.charge(140, geometry.size)
        threads = np.flatnonzero(self.at >= 0)
        block, number = geometry.block[threads], self.number[threads]
        key = block * (BARRIERS + 1) + number
        company, expected = np.bincount(key)[key], self.expected[key]
        free = np.where(
            expected > 0, self.arrived[key] > expected - 1e-6, company == wave.living_in_block[block]
        )
        free &= (number != GRID) | (np.count_nonzero(number == GRID) == wave.living)
        if not some(free):
            return
        threads, block, key, company, expected = (
            part[free] for part in (threads, block, key, company, expected)
        )
        self.arrived[key] = np.where(expected > 0, (self.arrived[key] + 1e-6) % np.maximum(expected, 1), 0)
        whole = (expected == 0) | (company == geometry.block_size)
        self._check(threads[expected == 0], key[expected == 0])
        wave.order.acquire(threads[~whole], wave.order.now)
        wave.order.pass_barrier(np.unique(block[whole]), wave.living_in_block > 0)
        if self.number[threads[0]] == GRID:
            wave.order.pass_grid_barrier()
        ayes, places = np.bincount(key, self.votes[threads])[key], self.at[threads]
        self.at[threads] = -1
        self.waiting -= len(threads)
        for index in np.flatnonzero(np.bincount(places)).tolist():
            segment, here = wave.program.segments[index], places == index
            group, barrier = Group(wave, Lanes(geometry, threads[here])), _barrier(segment)
            if barrier.poll and barrier.target:
                barrier.target(group, barrier.poll(ayes[here], company[here]))
            yield segment, group

    def _check(self, threads: Array, keys: Array) -> None:
        """The card lets these go on, but CUDA asks that a whole block reach the same barrier."""
        wave, geometry, segments = self.wave, self.wave.geometry, self.wave.program.segments
        if not len(threads):
            return
        across_grid = self.number[threads[0]] == GRID
        short = np.flatnonzero(wave.living_in_block[geometry.block[threads]] < geometry.block_size)
        if len(short) or (across_grid and wave.living < geometry.size):
            thread = int(threads[short[0] if len(short) else 0])
            first = thread - thread % geometry.block_size if len(short) else 0
            absent = first + int(np.argmax(self.at[first:] < 0))
            details = diagnoses.other(wave, None, absent)
            diagnoses.report(wave, "barrier-not-reached", segments[self.at[thread]].line, thread, **details)
        places = self.at[threads]
        seams = np.flatnonzero((places[1:] != places[:-1]) & (keys[1:] == keys[:-1]))
        for seam in seams[:WARP_SIZE].tolist():
            one, other = segments[places[seam]], segments[places[seam + 1]]
            splits_warp = geometry.warp[threads[seam]] == geometry.warp[threads[seam + 1]]
            if _barrier(one).aligned and (splits_warp or one.line != other.line):
                details = diagnoses.other(wave, other.line, int(threads[seam + 1]))
                diagnoses.report(wave, "different-barriers", one.line, int(threads[seam]), **details)
                return

    def report_deadlock(self) -> None:
        wave = self.wave
        threads = np.flatnonzero(self.at >= 0)
        thread, segments = int(threads[0]), wave.program.segments
        near = (wave.geometry.block[threads] == wave.geometry.block[thread]) | (self.number[thread] == GRID)
        others = threads[near & (self.at[threads] != self.at[thread])]
        details = (
            diagnoses.other(wave, segments[self.at[others[0]]].line, int(others[0])) if len(others) else {}
        )
        diagnoses.report(wave, "deadlock", segments[self.at[thread]].line, thread, cause="barrier", **details)


@dataclass(frozen=True)
class _Party:
    """Lanes that wait at a warp-wide instruction, with the operands that they brought."""

    segment: Segment
    threads: Array
    operands: Sequence[Array]  # the mask first
    since: int

    def subset(self, chosen: Array) -> "_Party":
        return _Party(
            self.segment, self.threads[chosen], [pick(value, chosen) for value in self.operands], self.since
        )


class Collectives:
    def __init__(self, wave: Wave) -> None:
        self.wave = wave
        self.parties: list[_Party] = []

    def arrive(self, group: Group, segment: Segment) -> bool:
        """Run the instruction if every lane that it waits for is here, and say whether it ran."""
        wave, lanes, collective = self.wave, group.lanes, _collective(segment)
        mask, operands = collective.mask(group), [read(group) for read in collective.sources]
        if not (lanes.whole_warps and len(mask) == 1 and mask[0] == FULL_MASK):
            wave.budget.charge(60 if len(mask) == 1 else 160, group.size)
            if not some(mask != mask[0]):
                mask = mask[:1]
            if len(outside := np.flatnonzero(mask & lanes.bit == 0)):
                thread, wrong = int(lanes.threads[outside[0]]), int(spread(mask, group.size)[outside[0]])
                lane = int(wave.geometry.lane[thread])
                diagnoses.report(
                    wave,
                    "wrong-mask",
                    segment.line,
                    thread,
                    instruction=collective.what,
                    mask=wrong,
                    lane=lane,
                )
                mask = lanes.present
            if some(self._absent(lanes, mask) & wave.living_lanes[lanes.warp]):
                if wave.stored_at is None:
                    wave.stored_at = np.zeros(wave.geometry.size, np.int64)
                self.parties.append(_Party(segment, lanes.threads, [mask, *operands], wave.budget.spent))
                return False
        for write, value in zip(collective.targets, self._run(group, segment, mask, operands), strict=True):
            write(group, value)
        return True

    def _absent(self, lanes: Lanes, mask: Array) -> Array:
        return mask & ~(
            lanes.present if len(mask) == 1 else lanes.across_team(mask, np.bitwise_or, lanes.bit)
        )

    def _run(self, group: Group, segment: Segment, mask: Array, operands: Sequence[Array]) -> Sequence[Array]:
        collective = _collective(segment)
        if collective.needs_whole_warp and not group.lanes.whole_warps:
            self._report_missing(segment, group.lanes, ~group.lanes.present)
            raise Halt
        return collective.compute(group, mask, *operands)

    def _report_missing(self, segment: Segment, lanes: Lanes, missing: Array) -> None:
        position = int(np.flatnonzero(missing)[0])
        lane = (int(missing[position]) & -int(missing[position])).bit_length() - 1
        thread, what = int(lanes.threads[position]), _collective(segment).what
        diagnoses.report(self.wave, "lane-missing", segment.line, thread, instruction=what, lane=lane)

    def release(self) -> Resumed:
        """Lanes meet at any instruction of the same kind, except matrix instructions."""
        kinds: defaultdict[object, list[_Party]] = defaultdict(list)
        for party in self.parties:
            assert party.segment.meeting
            alone = _collective(party.segment).needs_whole_warp
            kinds[party.segment if alone else party.segment.meeting.statement.name].append(party)
        self.parties = []
        for parties in kinds.values():
            yield from self._release(parties)

    def _release(self, parties: Sequence[_Party]) -> Resumed:
        wave = self.wave
        sizes = [len(party.threads) for party in parties]
        wave.budget.charge(200, sum(sizes))
        wave.budget.charge(30 * len(parties), sum(sizes) // 4)
        threads = np.concatenate([party.threads for party in parties])
        order = np.argsort(threads, kind="stable")
        lanes, origin = Lanes(wave.geometry, threads[order]), np.arange(len(parties)).repeat(sizes)[order]
        mask, *operands = (
            np.concatenate(
                [
                    spread(value.view(f"u{value.itemsize}"), size)
                    for value, size in zip(values, sizes, strict=True)
                ]
            )[order].view(values[0].dtype)
            for values in zip(*(party.operands for party in parties), strict=True)
        )
        absent = self._absent(lanes, mask)
        ready = absent & wave.living_lanes[lanes.warp] == 0
        self.parties += [
            p.subset(~ready[origin == n]) for n, p in enumerate(parties) if some(~ready[origin == n])
        ]
        if not some(ready):
            return
        if some(strayed := absent * ready & self._stored_since(parties[0].since)[lanes.warp]):
            self._report_missing(parties[origin[np.flatnonzero(strayed)[0]]].segment, lanes, strayed)
        group, origin = Group(wave, lanes.subset(ready)), origin[ready]
        fullest = max(
            (party.segment for party in parties), key=lambda segment: len(_collective(segment).targets)
        )
        results = self._run(group, fullest, mask[ready], [value[ready] for value in operands])
        for number in np.unique(origin):
            segment, here = parties[number].segment, origin == number
            part = group.subset(here)
            for write, value in zip(_collective(segment).targets, results, strict=False):
                write(part, pick(value, here))
            yield segment, part

    def _stored_since(self, since: int) -> Array:
        """By warp, the lanes that went on working while others waited: they did not just return early."""
        assert self.wave.stored_at is not None
        busy = Lanes(self.wave.geometry, np.flatnonzero(self.wave.stored_at > since))
        masks = np.zeros(self.wave.geometry.warps, np.uint32)
        np.bitwise_or.at(masks, busy.warp, busy.bit)
        return masks

    def report_deadlock(self) -> None:
        party = self.parties[0]
        lanes = Lanes(self.wave.geometry, party.threads)
        self._report_missing(
            party.segment, lanes, self._absent(lanes, party.operands[0]) & self.wave.living_lanes[lanes.warp]
        )
