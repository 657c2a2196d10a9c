"""Count the asynchronously copied bytes that travel while their block computes, and that it then reads."""

import numpy as np

from kernellab.emulator.lanes import Array, Geometry, Lanes, some
from kernellab.emulator.memory import CARRIERS, Region, RegionAccess

LEAST_FLOPS = 32  # for each thread of the block: fewer hide nothing of a copy's journey


class CopyOverlap:
    """Of one wave, from its first asynchronous copy on."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.flops = np.zeros(geometry.blocks, np.int64)
        self._bytes = 0
        self._unread: dict[Region, Array] = {}  # not 0 for each counted byte that nobody has read yet
        self._behind_mbarriers: list[tuple[RegionAccess, Array, Array]] = []

    def compute(self, lanes: Lanes, flops: int) -> None:
        threads = lanes.geometry.block_size
        self.flops += flops * (
            threads if lanes.is_everyone else np.bincount(lanes.block, None, len(self.flops))
        )

    def land(self, access: RegionAccess, started: Array) -> None:
        """These copies have been waited for. `started` is each one's block's `flops` when it began."""
        hidden = self.flops[access.lanes.block] - started >= LEAST_FLOPS * self.geometry.block_size
        if not some(hidden):
            return
        access, region = access if hidden.all() else access.subset(hidden), access.region
        if region not in self._unread:
            self._unread[region] = np.zeros(len(region.data), np.uint8)
        access.scatter(self._unread[region], np.ones(access.width, np.uint8).view(CARRIERS[access.width]))
        self._bytes += access.lanes.size * access.width

    def hand_over(self, access: RegionAccess, started: Array, mbarriers: Array) -> None:
        """Nobody waits for these copies until a thread passes their mbarrier."""
        self._behind_mbarriers.append((access, started, mbarriers))

    def pass_mbarriers(self, passed: Array) -> None:
        waiting, self._behind_mbarriers = self._behind_mbarriers, []
        for access, started, mbarriers in waiting:
            done = np.isin(mbarriers, passed)
            if some(done):
                self.land(access.subset(done), started[done])
            if not done.all():
                self.hand_over(access.subset(~done), started[~done], mbarriers[~done])

    def touch(self, access: RegionAccess, writes: bool) -> None:
        if (unread := self._unread.get(access.region)) is not None:
            if writes:
                self._bytes -= int(np.count_nonzero(access.gather(unread).view(np.uint8)))
            access.scatter(unread, np.zeros(1, CARRIERS[access.width]))

    def used_bytes(self) -> int:
        return self._bytes - sum(int(np.count_nonzero(unread)) for unread in self._unread.values())
