"""Instructions that the lanes of a warp run together, and the lanes that wait at one for the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernellab.emulator import diagnostics
from kernellab.emulator.budget import Halt
from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions.decoder import Collective
from kernellab.emulator.lanes import FULL_MASK, Array, Group, Lanes, pick, some, spread
from kernellab.emulator.wave import Wave


@dataclass(frozen=True)
class _WaitingLanes:
    """Lanes that wait at a warp-wide instruction, with the operands that they brought."""

    segment: Segment
    threads: Array
    operands: Sequence[Array]  # the mask first
    since: int

    def subset(self, chosen: Array) -> "_WaitingLanes":
        operands = [pick(value, chosen) for value in self.operands]
        return replace(self, threads=self.threads[chosen], operands=operands)


def _concatenated(values: Sequence[Array], sizes: Sequence[int]) -> Array:
    bits = [spread(value.view(f"u{value.itemsize}"), size) for value, size in zip(values, sizes, strict=True)]
    return np.concatenate(bits).view(values[0].dtype)


class Collectives:
    def __init__(self, wave: Wave) -> None:
        self.wave = wave
        self.waiting: list[_WaitingLanes] = []

    def arrive(self, group: Group, segment: Segment) -> bool:
        """Run the instruction if every lane that it waits for is here, and say whether it ran."""
        wave, lanes, collective = self.wave, group.lanes, segment.collective
        mask, operands = collective.mask(group), [read(group) for read in collective.sources]
        must_wait = collective.needs_warpgroup and not self._admitted(collective, lanes).all()
        if must_wait or not (lanes.whole_warps and len(mask) == 1 and mask[0] == FULL_MASK):
            wave.budget.charge(60 if len(mask) == 1 else 160, group.size)
            if not some(mask != mask[0]):
                mask = mask[:1]
            if len(outside := np.flatnonzero(mask & lanes.bit == 0)):
                self._report_wrong_mask(segment, lanes, spread(mask, group.size), outside[0])
                mask = lanes.present
            if must_wait or some(self._absent(lanes, mask) & wave.live_lanes[lanes.warp]):
                if wave.stored_at is None:
                    wave.stored_at = np.zeros(wave.geometry.size, np.int64)
                self.waiting.append(
                    _WaitingLanes(segment, lanes.threads, [mask, *operands], wave.budget.spent)
                )
                return False
        for write, value in zip(collective.targets, self._run(group, segment, mask, operands), strict=True):
            write(group, value)
        return True

    def _admitted(self, collective: Collective, lanes: Lanes) -> Array:
        ready = lanes.in_whole_warpgroup
        if collective.admits and some(ready):
            ready = ready.copy()
            ready[lanes.in_whole_warpgroup] = collective.admits(Group(self.wave, lanes.subset(ready)))
        return ready

    def _absent(self, lanes: Lanes, mask: Array) -> Array:
        here = lanes.present if len(mask) == 1 else lanes.across_team(mask, np.bitwise_or, lanes.bit)
        return mask & ~here

    def _run(self, group: Group, segment: Segment, mask: Array, operands: Sequence[Array]) -> Sequence[Array]:
        collective = segment.collective
        if collective.needs_whole_warp and not group.lanes.whole_warps:
            self._report_missing(segment, group.lanes, ~group.lanes.present)
            raise Halt
        return collective.compute(group, mask, *operands)

    def _report_wrong_mask(self, segment: Segment, lanes: Lanes, masks: Array, position: int) -> None:
        thread, what = lanes.threads[position], segment.collective.what
        mask, lane = int(masks[position]), int(lanes.lane[position])
        diagnostics.report(
            self.wave, "wrong-mask", segment.line, thread, instruction=what, mask=mask, lane=lane
        )

    def _report_missing(self, segment: Segment, lanes: Lanes, missing: Array) -> None:
        position = np.flatnonzero(missing)[0]
        lane = (int(missing[position]) & -int(missing[position])).bit_length() - 1
        thread, what = lanes.threads[position], segment.collective.what
        diagnostics.report(self.wave, "lane-missing", segment.line, thread, instruction=what, lane=lane)

    def release(self) -> Iterator[tuple[Segment, Group]]:
        """Lanes may wait for each other at any instruction of the same kind, except matrix instructions."""
        kinds: defaultdict[object, list[_WaitingLanes]] = defaultdict(list)
        for waiter in self.waiting:
            assert waiter.segment.sync_op
            alone = waiter.segment.collective.needs_whole_warp
            kinds[waiter.segment if alone else waiter.segment.sync_op.statement.name].append(waiter)
        self.waiting = []
        for waiting in kinds.values():
            yield from self._release(waiting)

    def _release(self, waiting: Sequence[_WaitingLanes]) -> Iterator[tuple[Segment, Group]]:
        wave, collective = self.wave, waiting[0].segment.collective
        sizes = [len(waiter.threads) for waiter in waiting]
        wave.budget.charge(200, sum(sizes))
        wave.budget.charge(30 * len(waiting), sum(sizes) // 4)
        threads = np.concatenate([waiter.threads for waiter in waiting])
        order = np.argsort(threads, kind="stable")
        lanes, origin = Lanes(wave.geometry, threads[order]), np.arange(len(waiting)).repeat(sizes)[order]
        brought = zip(*(waiter.operands for waiter in waiting), strict=True)
        mask, *operands = (_concatenated(values, sizes)[order] for values in brought)
        absent = self._absent(lanes, mask)
        ready = absent & wave.live_lanes[lanes.warp] == 0
        if collective.needs_warpgroup:
            ready = self._admitted(collective, lanes)
        self.waiting += [
            p.subset(~ready[origin == n]) for n, p in enumerate(waiting) if some(~ready[origin == n])
        ]
        if not some(ready):
            return
        diverged = absent * ready & self._stored_since(waiting[0].since)[lanes.warp]
        if some(diverged) and collective.sources:  # a barrier needs nothing of lanes that left
            self._report_missing(waiting[origin[np.flatnonzero(diverged)[0]]].segment, lanes, diverged)
        group, origin = Group(wave, lanes.subset(ready)), origin[ready]
        fullest = max(waiting, key=lambda waiter: len(waiter.segment.collective.targets)).segment
        results = self._run(group, fullest, mask[ready], [value[ready] for value in operands])
        for number in np.unique(origin):
            segment, here = waiting[number].segment, origin == number
            part = group.subset(here)
            for write, value in zip(segment.collective.targets, results, strict=False):
                write(part, pick(value, here))
            yield segment, part

    def _stored_since(self, since: int) -> Array:
        """By warp, the lanes that went on working while others waited: they did not just return early."""
        assert self.wave.stored_at is not None
        busy = Lanes(self.wave.geometry, np.flatnonzero(self.wave.stored_at > since))
        masks = np.zeros(self.wave.geometry.warps, np.uint32)
        np.bitwise_or.at(masks, busy.warp, busy.bit)
        return masks

    def report_refusal(self) -> bool:
        """Whether a whole warpgroup is left waiting. If so, the others' deadlock only follows from that."""
        for segment in dict.fromkeys(waiter.segment for waiter in self.waiting):
            threads = np.concatenate([waiter.threads for waiter in self.waiting if waiter.segment is segment])
            lanes, report = Lanes(self.wave.geometry, np.sort(threads)), segment.collective.report_refusal
            if report and some(lanes.in_whole_warpgroup):
                report(Group(self.wave, lanes.subset(lanes.in_whole_warpgroup)))
                return True
        return False

    def report_deadlock(self) -> None:
        waiter = self.waiting[0]
        lanes = Lanes(self.wave.geometry, waiter.threads)
        if (collective := waiter.segment.collective).needs_warpgroup:
            line, thread = waiter.segment.line, waiter.threads[0]
            diagnostics.report(self.wave, "warpgroup-missing", line, thread, instruction=collective.what)
            return
        missing = self._absent(lanes, waiter.operands[0]) & self.wave.live_lanes[lanes.warp]
        self._report_missing(waiter.segment, lanes, missing)
