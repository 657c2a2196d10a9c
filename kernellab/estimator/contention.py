"""How a launch's global atomics queue up at L2."""

from dataclasses import dataclass

import numpy as np

from kernellab.core.evidence import SECTOR_BYTES
from kernellab.emulator.lanes import Array, run_starts
from kernellab.estimator.recording import ABSENT, Touch
from kernellab.estimator.sampling import SampledBlocks

SLICE_BYTES = 512  # atomics within this range are served one after another


@dataclass(frozen=True)
class Contention:
    """Of all the instructions on one array. A pass serves one lane for each word of a sector."""

    is_float: bool
    passes: float  # of a mean block
    sectors: float
    slice_share: float  # the part of all passes that queue at one slice of L2
    sector_share: float
    span: float  # the bytes over which one block's are spread
    drift: float  # by how many they move on from one block to the next, as with sorted keys; or else infinity
    array_bytes: int


def contention_of(
    touch: Touch, blocks: SampledBlocks, table: Array, weight: Array, block: Array, is_pooled: Array
) -> Contention:
    """Each request has sorted addresses, a weight, its block's place in the sample, and whether it is pooled."""
    row, column = np.nonzero(table < ABSENT)
    address = table[row, column]
    words = np.flatnonzero(run_starts(address) | run_starts(row))
    sectors = np.flatnonzero(run_starts(address[words] >> 5) | run_starts(row[words]))
    passes = np.maximum.reduceat(np.diff(words, append=len(address)), sectors)
    address, row = address[words][sectors], row[words][sectors]
    passes[is_pooled[row]] = 1
    amount, block = passes * weight[row], block[row]
    return Contention(
        any(name.startswith(("f", "bf")) for name in touch.op.statement.modifiers),
        float(amount.sum()),
        float(weight[row].sum()),
        _hottest(address // SLICE_BYTES, amount, block, blocks),
        _hottest(address // SECTOR_BYTES, amount, block, blocks),
        float(np.ptp(address[block == block[len(block) // 2]]) + SECTOR_BYTES),
        _drift(address, blocks.numbers[block]),
        touch.array_bytes,
    )


def _drift(address: Array, number: Array) -> float:
    order = np.lexsort((address, number))
    starts = order[run_starts(number[order])]
    steps = np.diff(address[starts])
    is_in_order = len(steps) > 1 and steps.any() and ((steps >= 0).all() or (steps <= 0).all())
    return float(np.ptp(address[starts]) / np.ptp(number)) if is_in_order else np.inf


def _hottest(unit: Array, amount: Array, block: Array, blocks: SampledBlocks) -> float:
    """How likely two blocks' passes are to meet. Meetings within one block would make any grid look contended."""
    sampled = len(blocks.numbers)
    if sampled < blocks.total:
        apart = np.abs(blocks.numbers[block] - blocks.numbers[blocks.centre]) != 1
        unit, amount, block = unit[apart], amount[apart], block[apart]
    if not len(unit):
        return 0
    place = np.unique(unit, return_inverse=True)[1]
    totals = np.bincount(place, amount)
    if sampled == blocks.total:
        return float(totals.max() / totals.sum())
    pairs, pair = np.unique(place * sampled + block, return_inverse=True)
    alone = np.bincount(pairs // sampled, np.bincount(pair, amount) ** 2)
    possible = totals.sum() ** 2 - (np.bincount(block, amount) ** 2).sum()
    if possible <= 1e-9 * totals.sum() ** 2:
        return 0
    meetings, hits = (totals**2 - alone) / possible, np.bincount(place).max()
    # One unit may be far hotter than the others; but among few hits, that may be chance.
    return float(max(meetings.sum(), np.sqrt(max(meetings.max(), 0)) * (1 - 3 / np.sqrt(hits))))
