"""What a sample's threads run and touch, noted as events."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernellab.core.evidence import BANK_BYTES, SECTOR_BYTES, WARP_SIZE
from kernellab.emulator import costs
from kernellab.emulator.instructions import Op
from kernellab.emulator.lanes import Array, Geometry, Lanes, run_starts, spread
from kernellab.emulator.memory import RegionAccess, Site
from kernellab.estimator.contents import COPIED_BYTES, SampledMemory
from kernellab.estimator.machine_code import BasicBlock
from kernellab.estimator.skipping import SkippedTurns

ABSENT = 1 << 62  # in place of a lane's address
LOCAL = ""  # in place of an array's name
_MOST_REQUESTS = 30_000  # whose addresses are kept, beyond each instruction's first and last
_ALWAYS_COSTED, _THEN_EVERY = 12, 7  # of one instruction's accesses to shared memory
_STEPS_PER_REQUEST = 8000


class Touch(NamedTuple):
    """An access to global or local memory: one request of each warp, or several for a bulk copy."""

    event: int
    op: Op
    operation: str
    array: str
    array_bytes: int
    width: int
    warps: Array
    offsets: Array | None  # [request, lane]


class BankUse(NamedTuple):
    """An access to shared or constant memory. Its figures are for a mean request."""

    event: int
    line: int
    warps: Array | slice
    wavefronts: float
    ideal: float
    rivals: float  # the most lanes on one address, for an atomic
    words: float  # over how many it is spread in a block, for an atomic


@dataclass(frozen=True)
class Assembled:
    """What the assembler did to the accesses, by the line of the PTX."""

    widths: dict[int, int]  # of those to shared memory, once merged
    pooled: frozenset[int]  # atomics in which lanes with one address act as one

    @classmethod
    def of(cls, code: Sequence[BasicBlock]) -> "Assembled":
        instructions = [each for block in code for each in block.instructions]
        shared = sorted((each.width, each.line) for each in instructions if each.opcode in ("LDS", "STS"))
        pooling = (each for each in instructions if "POPC" in each.modifiers or "VOTE" in each.opcode)
        return cls({line: width for width, line in shared}, frozenset(each.line for each in pooling))


def line_of(op: Op) -> int:
    return op.statement.line.number if op.statement.line else 0


def _warps_of(lanes: Lanes) -> Array | slice:
    return slice(None) if lanes.is_everyone else lanes.warp[lanes.row_starts]


def _bulk_lanes(lanes: Lanes) -> Array:
    """Any 32 pieces of a bulk copy make a request."""
    return (np.arange(lanes.size) - lanes.row_starts[lanes.row]) % WARP_SIZE


def _addresses(site: Site, access: RegionAccess) -> Array:
    """[request, lane]"""
    lanes, region = access.lanes, access.region
    offsets = access.offsets() + region.base % 256
    if region.space == "local":  # the lanes' words are interleaved
        unit = max(access.width, BANK_BYTES)
        offsets = ((region.base % 2**20 + access.offsets()) // unit * WARP_SIZE + lanes.lane) * unit
        offsets += lanes.warp % lanes.geometry.warps_per_block << 25
    if site.engine != "bulk":
        return lanes.table(offsets, ABSENT)
    lane = _bulk_lanes(lanes)
    table = np.full((np.count_nonzero(lane == 0), WARP_SIZE), ABSENT)
    table[np.cumsum(lane == 0) - 1, lane] = offsets
    return table


class Recorder:
    """An event is one run of a segment, by any threads."""

    def __init__(self, contents: SampledMemory, assembled: Assembled) -> None:
        self.contents, self.assembled = contents, assembled
        self.events: list[tuple[int, Array | slice]] = []  # the segment and the warps
        self.touches: list[Touch] = []
        self.latest: dict[tuple[Site, str], tuple[int, RegionAccess]] = {}  # of those with no addresses
        # In a large array: the last address of each instruction's first lane, and its step to that.
        self.places: dict[Op, tuple[int, int]] = {}
        self.bank_uses: list[BankUse] = []
        self.requests = 0
        self.times: Counter[Site] = Counter()
        self.last_cost: dict[Site, tuple[float, float, float, float]] = {}
        self.op, self.keeps_data = Op(), True  # of the instruction that is running
        self.steps = 0  # what all this has cost, and will

    def run(self, segment: int, lanes: Lanes) -> None:
        self.events.append((segment, _warps_of(lanes)))

    def turns_for_a_sector(self, ops: Iterable[Op]) -> int:
        """That a thread takes to use one up, in the large array that it walks through most slowly."""
        steps = (abs(self.places[op][1]) for op in ops if op in self.places)
        return SECTOR_BYTES // min(filter(None, steps), default=SECTOR_BYTES)

    def observe(self, site: Site, accesses: list[RegionAccess]) -> list[RegionAccess]:
        """Returns the accesses to carry out."""
        for access in accesses:
            space = access.region.space
            self.times[site] += 1
            if space in ("shared", "const") and not (site.engine and site.engine != "cp.async"):
                self._use_banks(site, access)
            elif space in ("global", "local") and (site.issued or site.width > 1):
                self._touch(site, access)
            if site.operation != "load" and not self.keeps_data:
                self.contents.leave_out(access)
        if not self.keeps_data:
            return []
        self.steps += sum(20_000 + 10 * a.lanes.size for a in accesses if not len(a.region.data))
        return [self.contents.backed(access, site.operation == "load") for access in accesses]

    def _touch(self, site: Site, access: RegionAccess) -> None:
        lanes, region, table = access.lanes, access.region, None
        warps = lanes.warp[_bulk_lanes(lanes) == 0 if site.engine == "bulk" else lanes.row_starts]
        if self.requests < _MOST_REQUESTS or self.times[site] <= 3 + self.turns_for_a_sector([self.op]):
            self.requests += len(warps)
            self.steps += _STEPS_PER_REQUEST * len(warps)
            table = _addresses(site, access)
            if region.space == "global" and region.size > COPIED_BYTES:
                place = int(table[0].min())
                self.places[self.op] = place, place - self.places.get(self.op, (place, 0))[0]
        else:
            self.latest[site, region.name] = len(self.touches), access
        name = LOCAL if region.space == "local" else region.name
        event = len(self.events) - 1
        self.touches.append(
            Touch(event, self.op, site.operation, name, region.size, access.width, warps, table)
        )

    def finish(self) -> None:
        """Keep the addresses of each instruction's last access too: they show how far a long loop gets."""
        for (site, _), (index, access) in self.latest.items():
            self.touches[index] = self.touches[index]._replace(offsets=_addresses(site, access))

    def _use_banks(self, site: Site, access: RegionAccess) -> None:
        line, lanes, times = line_of(self.op), access.lanes, self.times[site]
        if times <= _ALWAYS_COSTED or not times % _THEN_EVERY:
            self.last_cost[site] = self._cost(site, access, line)
        use = BankUse(len(self.events) - 1, line, _warps_of(lanes), *self.last_cost[site])
        self.bank_uses.append(use)

    def _cost(self, site: Site, access: RegionAccess, line: int) -> tuple[float, float, float, float]:
        lanes, footprint = access.lanes, access.footprint
        if access.region.space == "const":  # it serves one address at a time
            table = np.sort(lanes.table(access.offsets(), -1), axis=1)
            return (
                1 + np.count_nonzero((table[:, 1:] != table[:, :-1]) & (table[:, :-1] >= 0)) / len(table),
                1,
                1,
                1,
            )
        is_plain = self.op.statement.opcode in ("ld", "st")
        width = max(site.width, self.assembled.widths.get(line, 0)) if is_plain else site.width
        is_pooled = site.operation == "atomic" and line in self.assembled.pooled
        service = "plain" if is_pooled else site.service
        phase = (access.region.base + access.start) % max(width, BANK_BYTES)
        if (key := (service, width, phase)) not in footprint.costs:
            self.steps += 60_000 + 15 * lanes.size
            footprint.costs[key] = costs.wavefronts(lanes, footprint.relative + phase, width, service)
        wavefronts, ideal = footprint.costs[key]
        rivals = words = 1.0
        if site.operation == "atomic" and not is_pooled:
            offsets = spread(footprint.relative, lanes.size)
            keys = np.sort(lanes.row << 32 | offsets)
            starts = np.flatnonzero(run_starts(keys))
            rows = np.flatnonzero(run_starts(keys[starts] >> 32))
            rivals = float(np.maximum.reduceat(np.diff(starts, append=len(keys)), rows).mean())
            words = len(np.unique(lanes.block.astype(np.int64) << 32 | offsets)) / lanes.blocks
        return wavefronts / lanes.warps, ideal / lanes.warps, rivals, words


class Weights:
    """How often each warp's events really happen, now that turns were skipped. Events in one span are alike."""

    def __init__(self, skips: Sequence[SkippedTurns], events: int, geometry: Geometry) -> None:
        edges = np.unique([0, *(edge for skip in skips for edge in (skip.start, skip.end))])
        self.span_of = edges.searchsorted(np.arange(events), side="right") - 1
        self.of_warps, self.of_lanes = np.ones((2, len(edges), geometry.warps))
        for skip in skips:
            spans = slice(*edges.searchsorted((skip.start, skip.end)))
            self.of_warps[spans] *= skip.factor
            self.of_lanes[spans] *= skip.lane_factor
