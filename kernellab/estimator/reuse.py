"""How much a block touches before it comes back to a sector: what a cache must hold for that to be a hit."""

from collections.abc import Sequence

import numpy as np

from kernellab.core.evidence import SECTOR_BYTES
from kernellab.emulator.lanes import Array, run_starts
from kernellab.estimator.recording import LOCAL, Touch
from kernellab.estimator.skipping import SkippedTurns

LINE_BYTES = 128
SECTORS_PER_LINE = LINE_BYTES // SECTOR_BYTES
# A reuse's distance is the bytes of the lines that its block touched since: both caches keep room for a whole line,
# however few of its sectors they hold. The last class is for a block's first touch.
DISTANCES = np.array([0, *2 ** np.arange(7, 36, 0.125), np.inf])
FIRST = len(DISTANCES) - 1


def rounds_of(touches: Sequence[Touch]) -> Array:
    """Numbers the runs of accesses that a warp issues without waiting, and so with no other warp's in between.

    One ends with its segment, and at a load that must stay behind a store because the two may overlap.
    """
    starts, has_stored = run_starts(np.array([touch.event for touch in touches])), False
    for n, touch in enumerate(touches):
        is_global, is_load = touch.array != LOCAL, touch.operation == "load"
        starts[n] |= has_stored and is_global and is_load and "nc" not in touch.op.statement.modifiers
        has_stored = (has_stored and not starts[n]) or (is_global and not is_load)
    return np.cumsum(starts) - 1


def sparseness(sectors: Array) -> float:
    """The bytes of the lines that hold these distinct sectors, over their own."""
    return len(np.unique(sectors // SECTORS_PER_LINE)) * SECTORS_PER_LINE / max(len(sectors), 1)


def times_of(rounds: Array, events: Array, skips: Sequence[SkippedTurns]) -> Array:
    """For each touch of a sector, in order: how many came before its round, with those of the skipped turns."""
    amounts = np.bincount(rounds).astype(float)
    for skip in skips:
        if len(inside := rounds[slice(*events.searchsorted((skip.start, skip.end)))]):
            amounts[inside[-1]] += amounts[inside[0] : inside[-1] + 1].sum() * (skip.lane_factor.mean() - 1)
    return (np.cumsum(amounts) - amounts)[rounds]


def distances(key: Array, time: Array, stream: Array, stores: Array, weight: Array) -> tuple[Array, Array]:
    """Each entry's class; and that of the warp that fetched its sector, if they run the instruction together.

    Distances follow from the times between touches, as in StatStack: of the touches in between, those count
    whose own line does not come again within that time.
    """

    def gaps(keys: Array, times: Array) -> tuple[Array, Array]:
        """The order of the keys; and in that order, the class of the time since each was last touched."""
        order = np.argsort(keys, kind="stable")
        since = np.where(run_starts(keys[order]), np.inf, np.diff(times[order], prepend=0))
        return order, np.minimum(DISTANCES.searchsorted(since * SECTOR_BYTES), FIRST)

    lines = np.flatnonzero(run_starts(key // SECTORS_PER_LINE) | run_starts(time))
    order, classes = gaps(key[lines] // SECTORS_PER_LINE, time[lines])
    shares = np.bincount(classes, weight[lines][order], len(DISTANCES)) / weight.sum()
    distinct = np.minimum.outer(DISTANCES[:FIRST], DISTANCES) @ shares * SECTORS_PER_LINE
    order, classes = gaps(key, time)
    when, writes, is_first = time[order], stores[order], run_starts(key[order])
    classes = np.append(np.minimum(DISTANCES.searchsorted(distinct * 0.99), FIRST - 1), FIRST)[classes]
    # A store makes a sector dirty again if it has left the cache at any time since the last store.
    since_a_store = is_first | np.roll(writes, 1)
    longest = np.maximum.reduceat(classes, np.flatnonzero(since_a_store))
    classes[writes] = longest[np.cumsum(since_a_store)[writes] - 1]
    fetches = np.flatnonzero(is_first | run_starts(when) | run_starts(stream[order]))
    distance, waited = np.empty((2, len(key)), np.int64)
    distance[order], waited[order] = classes, np.repeat(classes[fetches], np.diff(fetches, append=len(key)))
    return distance, waited
