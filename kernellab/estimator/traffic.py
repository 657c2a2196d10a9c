"""Which accesses miss which cache of a given card, and so what reaches L2 and DRAM."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kernellab.core.evidence import SECTOR_BYTES
from kernellab.core.rates import Rates
from kernellab.emulator.lanes import Array
from kernellab.estimator.locality import GRANULES, AccessStream, Locality, Sweep
from kernellab.estimator.recording import LOCAL
from kernellab.estimator.reuse import DISTANCES, FIRST, SECTORS_PER_LINE

_LEAST_L1_BYTES = 16 * 1024
_FORGETS_FROM = 0.75  # of a cache's capacity; at twice that, it keeps nothing
_Way = tuple[str, bool]  # an array, and whether it is written


@dataclass(frozen=True)
class Residency:
    """How a grid lies on the card."""

    blocks: int
    sms: int  # that get any
    per_sm: int  # blocks at a time
    shared_bytes: int  # of each

    @property
    def at_once(self) -> int:
        return min(self.blocks, self.sms * self.per_sm)


@dataclass(frozen=True)
class Misses:
    """What one stream of a mean block asks of L2."""

    stream: AccessStream
    sectors: float
    lines: float
    waits_for_l2: float  # the part of its requests that go there, or further
    waits_for_dram: float


@dataclass(frozen=True)
class DramTraffic:
    """Of the whole grid. A place is a stretch that DRAM moves in the time that it takes to find it."""

    read: float = 0
    written: float = 0
    places_read: float = 0
    places_written: float = 0


@dataclass(frozen=True)
class Traffic:
    misses: Sequence[Misses]
    dram: DramTraffic
    footprints: Mapping[str, float]  # the bytes of each array that are touched


def miss_chance(distance: Array | float, capacity: float) -> Array:
    """A cache that does not replace strictly by age begins to forget before it is full, and keeps some beyond."""
    return np.clip(np.asarray(distance) / (_FORGETS_FROM * capacity) - 1, 0, 1)


def traffic_of(
    locality: Locality, grid: Residency, rates: Rates, bypassing: Collection[int], warm: Collection[str]
) -> Traffic:
    """The loads at the `bypassing` lines of the PTX never stop at L1. The `warm` arrays are in L2 already."""
    l1_bytes = max(rates.l1_bytes - grid.per_sm * grid.shared_bytes, _LEAST_L1_BYTES)
    by_way: defaultdict[_Way, list[AccessStream]] = defaultdict(list)
    for stream in locality.streams:
        by_way[stream.array, stream.operation != "load"].append(stream)
    arrays = {way: _Accesses(way, streams, locality.sweeps[way], grid) for way, streams in by_way.items()}
    footprints: dict[str, float] = {}
    for (name, _), each in arrays.items():
        footprints[name] = max(footprints.get(name, 0), each.footprint)
    l2 = _L2(rates.l2_bytes, sum(footprints.values()), list(arrays.values()))
    misses, moved = [], np.zeros((2, 2))  # [read or written, bytes or places]
    for (name, writes), each in arrays.items():
        past_l1 = each.l1_misses(l1_bytes)
        past_l2, granules = each.l2_misses(l2, name in warm)
        (stored, fetched, _), places = granules * GRANULES, granules[-1]
        moved[int(writes)] += stored if writes else fetched, places
        if writes and (name, False) not in arrays and name not in warm and each.needs_filling:
            moved[0] += fetched, places
        for stream in each.streams:
            stops = stream.operation == "load" and stream.line not in bypassing
            misses.append(each.misses_of(stream, past_l1 if stops else np.ones(len(DISTANCES)), past_l2))
    return Traffic(misses, DramTraffic(*moved.T.ravel().tolist()), footprints)


class _L2:
    """What competes for it."""

    def __init__(self, capacity: float, footprint: float, arrays: Sequence["_Accesses"]) -> None:
        self.capacity, self.footprint = capacity, footprint
        # The distinct bytes of the blocks that run together, and their part of all that those blocks touch.
        self.of_a_wave = sum(each.of_a_wave for each in arrays)
        self.distinct = self.of_a_wave / max(sum(each.first_bytes * each.grid.at_once for each in arrays), 1)

    def misses(self, distance: Array | float) -> Array:
        return miss_chance(np.minimum(distance, self.footprint), self.capacity)


class _Accesses:
    """All the reads of one array, or all its writes. A chance of missing is by class of distance."""

    def __init__(self, way: _Way, streams: Sequence[AccessStream], sweep: Sweep, grid: Residency) -> None:
        (self.name, self.writes), self.streams, self.sweep, self.grid = way, streams, sweep, grid
        self.sectors: Array = np.sum([stream.sectors for stream in streams], axis=0)
        self.first_bytes = float(self.sectors[FIRST]) * SECTOR_BYTES  # of a block
        self.all_first = max(self.first_bytes * grid.blocks, 1)
        # Local memory belongs to a block, and the next one takes it over.
        self.extent = self.first_bytes * grid.at_once if self.name == LOCAL else sweep.extent
        self.footprint = max(min(self.all_first, self.extent), 1)
        sharers = self.all_first / self.footprint
        self.sharers_at_once = min(max(grid.at_once / sweep.period, 1), sharers) if sweep.period else sharers
        if self.name == LOCAL:
            self.sharers_at_once = 1
        self.of_a_wave = min(self.first_bytes * grid.at_once / self.sharers_at_once, self.footprint)
        # Scattered accesses may keep near a place that moves along the array.
        self.working_set = min(self.extent, sweep.span + self.extent * grid.at_once / grid.blocks)

    @property
    def needs_filling(self) -> bool:
        """L2 must read the rest of a sector that is changed in part."""
        written = sum(stream.nbytes for stream in self.streams)
        is_partial = written < 0.75 * SECTOR_BYTES * self.sectors.sum()
        stays_so = self.sweep.is_irregular or written * self.grid.blocks < 0.75 * self.footprint
        return (is_partial and stays_so) or any(stream.operation == "atomic" for stream in self.streams)

    def l1_misses(self, capacity: float) -> Array:
        grid, sweep = self.grid, self.sweep
        chance = miss_chance(DISTANCES * grid.per_sm, capacity)
        if self.name == LOCAL:  # it is written before it is read
            chance[FIRST] = miss_chance(self.first_bytes * grid.per_sm, capacity)
            return chance
        # Other blocks on the SM may have brought it: what all of them use, or by chance.
        common = sweep.shared_by_all * (1 - miss_chance(sweep.shared_by_all * self.first_bytes, capacity))
        if sweep.is_irregular:
            # A line that comes back brings only the sectors that are asked for, so each of the others misses too.
            kept = min(capacity / self.working_set, 1)
            lines = sum(stream.lines.sum() for stream in self.streams)
            fetches = SECTORS_PER_LINE * lines / max(self.sectors.sum(), 1e-9)
            common = max(common, kept / (kept + fetches * (1 - kept)))
        chance *= 1 - common
        chance[FIRST] = 1 - common * (1 - min(self.footprint * grid.sms / self.all_first, 1))
        if not sweep.is_irregular:
            chance[FIRST] = 1 - common * (1 - grid.sms / grid.blocks)
        return chance

    def l2_misses(self, l2: _L2, is_warm: bool) -> tuple[Array, Array]:
        """And how many of each size of granule DRAM moves."""
        grid, sweep = self.grid, self.sweep
        # Lines that all SMs read lie in both halves of L2. A block's own fit up to that capacity, and some up to twice.
        room = 1 if self.name == LOCAL else 1 / _FORGETS_FROM
        chance = l2.misses(DISTANCES * grid.at_once * l2.distinct / room)
        compulsory = 0 if is_warm or self.name == LOCAL else self.footprint
        if self.name == LOCAL:
            again = self.all_first * float(l2.misses(self.footprint))
        elif sweep.is_irregular:
            lost = max(1 - l2.capacity / min(self.working_set * 1.25, l2.footprint), 0)
            chance = np.minimum(chance, lost)
            lost *= 1 - sweep.shared_by_all
            compulsory, again = compulsory * (1 - lost), self.all_first * lost
            if sweep.period == 1:  # blocks side by side want the same places, and one fetches for all
                again /= self.sharers_at_once
        else:
            distance = l2.of_a_wave * max(sweep.period / grid.at_once, 1)
            again = max(self.all_first / self.sharers_at_once - self.footprint, 0) * float(
                l2.misses(distance)
            )
        chance[FIRST] = min((compulsory + again) / self.all_first, 1)
        # The first time, neighbouring blocks complete each other's granules. Later they come alone.
        granules = np.minimum(compulsory / SECTOR_BYTES * sweep.granules, self.extent / GRANULES)
        granules += again / SECTOR_BYTES * sweep.granules
        # What a block itself wants again comes a request at a time.
        sectors = self.sectors[:FIRST] @ chance[:FIRST]
        lines = sum(stream.lines[:FIRST] @ chance[:FIRST] for stream in self.streams)
        together = 1 if sweep.is_irregular else self.sharers_at_once
        return chance, granules + np.maximum(sectors * sweep.granules, lines) * grid.blocks / together

    def misses_of(self, stream: AccessStream, past_l1: Array, past_l2: Array) -> Misses:
        requests = max(float(stream.requests.sum()), 1e-9)
        # A request waits for the slowest of its sectors, which miss together or else one by one.
        draws = max(stream.lines.sum() / requests, 1) if self.sweep.is_irregular else 1
        to_l2, to_dram = (
            float(stream.requests @ (1 - (1 - chance) ** draws)) / requests
            for chance in (past_l1, np.minimum(past_l1, past_l2))
        )
        return Misses(stream, float(stream.sectors @ past_l1), float(stream.lines @ past_l1), to_l2, to_dram)
