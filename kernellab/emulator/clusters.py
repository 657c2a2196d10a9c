"""Clusters: their barrier, and their blocks' visits to each other's shared memory."""

from typing import TYPE_CHECKING

import numpy as np

from kernellab.emulator import diagnostics
from kernellab.emulator.lanes import Array, Lanes, some
from kernellab.emulator.memory import Region, RegionAccess, Site
from kernellab.emulator.ordering import HappensBefore
from kernellab.emulator.ptx.layout import REMOTE, REMOTE_SPACING, WINDOWS

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

MAX_CLUSTER_BLOCKS = 8
_NO_RANK = REMOTE // REMOTE_SPACING - 1  # stands for every rank that is too large to be told


def rank_in(addresses: Array, own: Array) -> Array:
    """The rank of the block that each address of shared memory lies in."""
    return np.where(addresses & REMOTE, addresses // REMOTE_SPACING & _NO_RANK, own)


def mapped(addresses: Array, ranks: Array, own: Array) -> Array:
    """The same places in the blocks of these ranks. A block's own memory keeps its plain addresses."""
    plain = np.where(addresses & REMOTE, addresses & ~(2 * REMOTE - REMOTE_SPACING), addresses)
    return np.where(ranks == own, plain, plain + REMOTE + np.minimum(ranks, _NO_RANK) * REMOTE_SPACING)


def resolve(wave: "Wave", site: Site, lanes: Lanes, addresses: Array) -> tuple[Array, Array | None]:
    """Generic addresses as their owners would write them, and the block that owns each: -1 if there is none."""
    is_remote = (addresses - WINDOWS["shared"]) // REMOTE == 1
    if not (some(is_remote) and (site.space is None or site.reaches_cluster)):
        return addresses, None
    size = wave.program.cluster_size
    own = lanes.block % size
    ranks = np.where(is_remote, rank_in(addresses, own), own)
    plain = np.where(is_remote, mapped(addresses, own, own), addresses)
    if some(absent := ranks >= size):
        position = absent.argmax()
        thread, rank = lanes.threads[position], int(ranks[position])
        if wave.knows_address:
            array = wave.memory.nearest(int(plain[position])).name
            diagnostics.report(
                wave, "no-such-block", site.line, thread, array=array, space="shared", rank=rank, size=size
            )
        wave.report.dropped_a_store |= site.operation != "load"
    return plain, np.where(absent, -1, lanes.block - own + ranks)


class ClusterState:
    """Of all the clusters of one wave."""

    def __init__(self, order: HappensBefore) -> None:
        self.order, self.geometry, self.size = order, order.geometry, order.columns.cluster
        self.threads = self.size * self.geometry.block_size  # of one cluster
        self.arrivals, self.waits = np.zeros((2, self.geometry.size), np.int64)
        # For each cluster, a clock for the barrier's even rounds and one for its odd ones.
        self.gathered = order.hold(2 * self.geometry.blocks // self.size)
        self.visited: Array | None = None  # [block, thread of its cluster]: the tick of its last visit
        self.visits: dict[int, tuple[Site, Region]] = {}  # by tick

    def arrive(self, wave: "Wave", lanes: Lanes) -> None:
        threads = lanes.threads
        self.order.arrive(lanes, threads // self.threads * 2 + self.arrivals[threads] % 2, self.gathered)
        self.arrivals[threads] += 1
        wave.changes += 1

    def may_pass(self, wave: "Wave", threads: Array) -> Array:
        """The barrier does not wait for threads that have exited."""
        geometry, rounds = self.geometry, self.arrivals.reshape(-1, self.threads)
        wave.budget.charge(16, geometry.size)
        if wave.live_threads < geometry.size:
            is_gone = wave.live_lanes[geometry.warp] >> geometry.lane & 1 == 0
            behind = np.flatnonzero(is_gone & (rounds < rounds.max(axis=1, keepdims=True)).ravel())
            if len(behind):
                self.arrive(wave, Lanes(geometry, behind))
        return rounds.min(axis=1)[threads // self.threads] > self.waits[threads]

    def pass_barrier(self, threads: Array) -> None:
        self.order.hear(threads, self.gathered[threads // self.threads * 2 + self.waits[threads] % 2])
        self.waits[threads] += 1

    def visit(self, wave: "Wave", site: Site, access: RegionAccess) -> None:
        """Another block's memory exists only from when that block is known to run until it exits."""
        lanes, order = access.lanes, self.order
        away = np.flatnonzero(access.footprint.owners != lanes.block)
        if not len(away):
            return
        wave.budget.charge(20, len(away))
        threads, owners = lanes.threads[away], access.footprint.owners[away]
        if site.issued:
            wave.collector.add(site, "remote_shared_bytes", len(away) * site.width)
        tick = order.tick(site)
        self.visits[tick] = site, access.region
        if self.visited is None:
            self.visited = np.zeros((self.geometry.blocks, self.threads), np.int32)
        self.visited[owners, threads % self.threads] = tick
        if order.grid_barrier >= order.wave_start:
            return
        block_columns = order.columns_of(owners * self.geometry.block_size)[2]
        if some(early := order.known(threads, block_columns) < order.wave_start):
            position = early.argmax()
            details = self._details(site, access.region, int(owners[position]))
            diagnostics.report(wave, "cluster-not-started", site.line, threads[position], **details)

    def check_exits(self, wave: "Wave") -> None:
        """Some thread of each block must have heard of every visit to it before the last one exits."""
        if self.visited is None:
            return
        blocks = np.arange(self.geometry.blocks)[:, None]
        peers = blocks // self.size * self.threads + np.arange(self.threads)
        wave.budget.charge(16, peers.size)
        known = self.order.known_in(self.order.last_knowledge(), blocks, peers)
        late = np.argwhere(self.visited > np.maximum(known, self.order.grid_barrier))
        if len(late):
            block, visitor = late[0].tolist()
            site, region = self.visits[int(self.visited[block, visitor])]
            details = self._details(site, region, block)
            diagnostics.report(wave, "block-exited", site.line, peers[block, visitor], **details)

    def _details(self, site: Site, region: Region, owner: int) -> dict[str, int | str]:
        return {
            "array": region.name,
            "space": "shared",
            "operation": site.operation,
            "rank": owner % self.size,
        }
