"""What a sample's addresses say about reuse, in terms that hold for caches of any size."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kernellab.core.evidence import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE
from kernellab.emulator.lanes import Array, run_starts
from kernellab.emulator.loops import placing_registers
from kernellab.estimator.contention import Contention, contention_of
from kernellab.estimator.recording import ABSENT, Touch, Weights, line_of
from kernellab.estimator.reuse import DISTANCES, FIRST, LINE_BYTES, distances, rounds_of, sparseness, times_of
from kernellab.estimator.sampling import SampledBlocks, Sampler

# Sectors; the least that DRAM moves; and what it moves about as fast as it can find it.
GRANULES = np.array([SECTOR_BYTES, 64, 256])
_TAGS_PER_CYCLE = 4
_ARRAY_SHIFT, _BLOCK_SHIFT = 35, 45  # in the keys that sectors are sorted by
_ARRAYS = 1 << _BLOCK_SHIFT - _ARRAY_SHIFT


@dataclass(frozen=True)
class AccessStream:
    """One instruction's accesses to one array, in a mean block. Arrays are by class of distance."""

    line: int
    array: str
    operation: str
    requests: Array  # by the farthest of the sectors that each waits for
    lines: Array
    sectors: Array
    l1_cycles: float
    nbytes: float
    halves: float  # of lines, over all its requests


@dataclass(frozen=True)
class Sweep:
    """How the whole grid reads, or writes, one array."""

    extent: float  # in bytes, from the lowest address to the highest
    span: float  # the same for two blocks side by side
    granules: Array  # how many of each size there are for each sector that a block touches first
    shared_by_all: float  # the part of a block's sectors that blocks far away touch too
    period: float  # how many blocks later the same sectors are wanted again; 0 if that was not seen
    is_irregular: bool


@dataclass(frozen=True)
class Locality:
    streams: Sequence[AccessStream] = ()
    sweeps: Mapping[tuple[str, bool], Sweep] = field(
        default_factory=dict
    )  # by array, and whether it is written
    contention: Sequence[Contention] = ()


def _stream_of(touch: Touch) -> tuple[int, str, str]:
    return line_of(touch.op), touch.array, touch.operation


class _Requests:
    """A row for each request whose addresses were kept, in the order of time."""

    def __init__(self, touches: Sequence[Touch], weights: Weights, blocks: SampledBlocks) -> None:
        kept = [touch for touch in touches if touch.offsets is not None]
        self.examples = {_stream_of(touch): touch for touch in kept}
        self.arrays = {name: n % _ARRAYS for n, name in enumerate(dict.fromkeys(t.array for t in kept))}
        streams = {key: n for n, key in enumerate(self.examples)}
        facts = [
            (t.event, n, streams[_stream_of(t)], t.width, self.arrays[t.array])
            for t, n in zip(kept, rounds_of(kept), strict=True)
        ]
        self.event, self.round, self.stream, self.width, self.array = np.repeat(
            facts, [len(t.warps) for t in kept], axis=0
        ).T
        self.addresses = np.concatenate([touch.offsets for touch in kept if touch.offsets is not None])
        self.sorted = np.sort(self.addresses, axis=1)
        self.active = (self.sorted < ABSENT).sum(axis=1)
        warp, per_block = (
            np.concatenate([t.warps for t in kept]),
            weights.of_warps.shape[1] // len(blocks.numbers),
        )
        share = (blocks.weights / blocks.total).repeat(per_block)
        self.block = warp // per_block
        self.weight = share[warp] * weights.of_warps[weights.span_of[self.event], warp]
        self.lane_weight = share[warp] * weights.of_lanes[weights.span_of[self.event], warp]
        # They stand for the others too.
        others: Counter[tuple[int, str, str]] = Counter()
        for t in (touch for touch in touches if touch.offsets is None):
            others[_stream_of(t)] += share[t.warps] @ weights.of_warps[weights.span_of[t.event], t.warps]
        scale = (1 + np.array([others[key] for key in streams]) / self.by_stream(self.weight))[self.stream]
        self.weight *= scale
        self.lane_weight *= scale

    def by_stream(self, values: Array) -> Array:
        return np.bincount(self.stream, values, len(self.examples))

    def by_class(self, rows: Array, classes: Array, amounts: Array) -> Array:
        """[stream, class of distance]"""
        places, size = self.stream[rows] * len(DISTANCES) + classes, len(self.examples) * len(DISTANCES)
        return np.bincount(places, amounts, size).reshape(-1, len(DISTANCES))

    def starts(self, unit: int) -> Array:
        """True at each request's first address in each unit of so many bytes."""
        units = self.sorted >> unit.bit_length() - 1
        found = self.sorted < ABSENT
        found[:, 1:] &= units[:, 1:] != units[:, :-1]
        return found

    def bank_passes(self) -> Array:
        """L1 has the banks of shared memory, and hands over a word for each lane in a pass, even the same word."""
        rows, columns = np.nonzero(self.starts(BANK_BYTES))
        words = np.maximum(self.width // BANK_BYTES, 1)
        banks = (self.sorted[rows, columns] >> 2) % BANKS
        most = np.bincount(rows * BANKS + banks, minlength=len(words) * BANKS).reshape(-1, BANKS).max(axis=1)
        return np.maximum(most, words * self.active // WARP_SIZE)

    def thinned(self, cost: Array) -> Array:
        """Weighted. In the turns that were skipped, fewer lanes may be left."""
        return np.maximum(cost * self.lane_weight, self.weight)

    def jumps(self, rows: Array) -> bool:
        """Whether the lanes' addresses are far apart, with no steady step."""
        addresses = self.addresses[rows[:: 1 + len(rows) // 500]]
        steps = np.diff(addresses[(addresses < ABSENT).all(axis=1)], axis=1)
        uneven = (np.diff(steps, axis=1) != 0) & (np.abs(steps[:, 1:]) > LINE_BYTES)
        return bool(steps.size and uneven.mean() > 0.6)


def locality_of(sampler: Sampler, weights: Weights) -> Locality:
    if not sampler.recorder.touches:
        return Locality()
    blocks, needed = sampler.blocks, sampler.needed
    requests = _Requests(sampler.recorder.touches, weights, blocks)
    examples = list(requests.examples.values())
    new_sector, new_line = requests.starts(SECTOR_BYTES), requests.starts(LINE_BYTES)
    sectors, lines = new_sector.sum(axis=1), new_line.sum(axis=1)
    row, column = np.nonzero(new_sector)  # from here on, an entry for each sector of each request
    array = requests.array[row]
    key = requests.sorted[row, column] >> 5 | array << _ARRAY_SHIFT | requests.block[row] << _BLOCK_SHIFT
    weight = (requests.thinned(sectors) / sectors)[row]
    stores = np.array([touch.operation != "load" for touch in examples])[requests.stream][row]
    time = times_of(requests.round[row], requests.event[row], sampler.skipper.skips) / len(blocks.numbers)
    distance, waited = distances(key, time, requests.stream[row], stores, weight)

    sweeps, moves, footprint = {}, {}, 0.0
    for name, writes in dict.fromkeys((touch.array, touch.operation != "load") for touch in examples):
        mine = np.flatnonzero((array == requests.arrays[name]) & (stores == writes))
        own = [touch for touch in examples if (touch.array, touch.operation != "load") == (name, writes)]
        follows_data = any(not needed.loaded.isdisjoint(placing_registers(touch.op)) for touch in own)
        is_irregular = follows_data or requests.jumps(row[mine][run_starts(row[mine])])
        from_start = needed.waits_for_blocks or (needed.takes_tickets and follows_data)
        sweeps[name, writes], reach = _sweep(key[mine], blocks, is_irregular, own[0].array_bytes, from_start)
        first = SECTOR_BYTES * weight[mine][distance[mine] == FIRST].sum()
        footprint += min(first * sparseness(key[mine][distance[mine] == FIRST]), reach)
        moves[name, writes] = max(1 - reach / first, 0) if first else 0

    line_starts, request_starts = np.flatnonzero(new_line[row, column]), np.flatnonzero(run_starts(row))
    tables = (
        requests.by_class(row[request_starts], np.maximum.reduceat(waited, request_starts), requests.weight),
        requests.by_class(row[line_starts], np.maximum.reduceat(distance, line_starts), weight[line_starts]),
        requests.by_class(row, distance, weight),
    )
    # A block cannot touch more for the first time than lies within its reach. Skipped turns hid the reuse.
    for table in tables:
        moved = table[:, FIRST] * [moves[touch.array, touch.operation != "load"] for touch in examples]
        table[:, FIRST] -= moved
        table[:, min(int(DISTANCES.searchsorted(footprint)), FIRST - 1)] += moved
    cycles = requests.by_stream(
        requests.thinned(np.maximum(requests.bank_passes(), -(-lines // _TAGS_PER_CYCLE)))
    )
    nbytes = requests.by_stream(requests.starts(1).sum(axis=1) * requests.width * requests.lane_weight)
    halves = requests.by_stream(
        requests.thinned(sectors) * requests.starts(LINE_BYTES // 2).sum(axis=1) / sectors
    )
    streams = [
        AccessStream(*which, tables[0][n], tables[1][n], tables[2][n], cycles[n], nbytes[n], halves[n])
        for n, which in enumerate(requests.examples)
    ]
    is_pooled = np.array([line_of(touch.op) in sampler.recorder.assembled.pooled for touch in examples])
    contention = []
    for name, touch in {touch.array: touch for touch in examples if touch.operation == "atomic"}.items():
        rows = np.array([(t.array, t.operation) == (name, "atomic") for t in examples])[requests.stream]
        of_rows = requests.sorted, requests.lane_weight, requests.block, is_pooled[requests.stream]
        contention.append(contention_of(touch, blocks, *(values[rows] for values in of_rows)))
    return Locality(streams, sweeps, contention)


def _sweep(
    keys: Array, blocks: SampledBlocks, is_irregular: bool, size: int, from_start: bool
) -> tuple[Sweep, float]:
    """And the span of one block. If `from_start`, the sample saw only the start of what the grid covers."""
    keys = np.unique(keys)
    block, sector = keys >> _BLOCK_SHIFT, keys & (1 << _ARRAY_SHIFT) - 1
    starts = np.flatnonzero(run_starts(block))
    each = dict(zip(block[starts].tolist(), np.split(sector, starts[1:]), strict=True))
    extent = float(sector.max() - sector.min() + 1) * SECTOR_BYTES
    seen = (
        len(blocks.numbers) if from_start else np.ptp(blocks.numbers[list(each)]) + 1
    )  # the first may be idle
    extent = max(min(extent * blocks.total / seen, size), extent)
    reach = SECTOR_BYTES * max(float(part[-1] - part[0] + 1) for part in each.values())
    shifts = np.log2(GRANULES // SECTOR_BYTES).astype(int)
    granules = np.array([np.count_nonzero(run_starts(keys >> shift)) for shift in shifts]) / len(keys)
    centre = blocks.centre if blocks.centre in each else next(iter(each))
    mine, span, period = each[centre], reach, np.inf
    far: list[Array] = []
    probes = mine[:: 1 + len(mine) // 500]
    for other, theirs in each.items():
        apart = abs(int(blocks.numbers[other] - blocks.numbers[centre]))
        common = theirs[np.minimum(theirs.searchsorted(probes), len(theirs) - 1)] == probes
        if apart and common.mean() > 0.5:
            period = min(period, apart)
        if apart == 1:
            span = SECTOR_BYTES * float(max(mine[-1], theirs[-1]) - min(mine[0], theirs[0]) + 1)
            pace = SECTOR_BYTES * abs(float(theirs[0] - mine[0]))
            if pace * blocks.total >= 2 * extent:
                period = min(period, extent / pace)
        if apart > 1 and len(far) < 8:
            far.append(common)
    shared = (np.any if is_irregular else np.all)(far, axis=0).mean() if far else 0
    return Sweep(extent, span, granules, float(shared), period if period < np.inf else 0, is_irregular), reach
