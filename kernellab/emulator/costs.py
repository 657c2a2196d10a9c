"""What a request costs the memory system: sectors of global memory, wavefronts of shared memory."""

import numpy as np

from kernellab.emulator.lanes import Array, Lanes, run_starts, some, spread
from kernellab.evidence import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE

_SECTOR_SHIFT = SECTOR_BYTES.bit_length() - 1
_LANES = np.arange(WARP_SIZE)
_PHASES_PER_WARP = 4


def sectors(lanes: Lanes, offsets: Array) -> int:
    """The distinct sectors of each warp, summed. `offsets` are in bytes from the start of some sector."""
    if len(offsets) == 1 or lanes.size == lanes.warps:
        return lanes.warps
    sector = offsets >> _SECTOR_SHIFT
    if lanes.whole_warps:
        table = sector.reshape(-1, WARP_SIZE)
        falls = sector[1:] < sector[:-1]
        falls[WARP_SIZE - 1 :: WARP_SIZE] = False
        if some(falls):
            sector = np.sort(table, axis=1).ravel()
        starts = run_starts(sector)
        starts[::WARP_SIZE] = True
        return int(np.count_nonzero(starts))
    if some(sector[1:] < sector[:-1]):
        sector = sector[np.lexsort((sector, lanes.warp))]
    return int(np.count_nonzero(run_starts(sector) | run_starts(lanes.warp)))


def wavefronts(lanes: Lanes, offsets: Array, width: int, service: str) -> tuple[int, int]:
    """The wavefronts that shared memory takes, and the fewest that accesses of this shape could take.

    A warp is served in phases of 128 bytes: all its lanes at once for up to 4 bytes each, half-warps for
    8 and quarter-warps for 16. A phase takes as many wavefronts as its busiest bank has distinct words.
    A load in which neighbouring lanes share addresses needs half the phases. An atomic serves lanes on
    the same word one by one, unless it only counts them.
    """
    offsets = spread(offsets, lanes.size)
    block = lanes.geometry.block_size
    if lanes.size > block and lanes.whole_blocks and not some(offsets[block:] != offsets[:-block]):
        taken, ideal = wavefronts(lanes.subset(slice(block)), offsets[:block], width, service)
        return taken * lanes.blocks, ideal * lanes.blocks
    if lanes.size == lanes.warps:
        return lanes.warps, lanes.warps
    unit_bytes = max(width, BANK_BYTES)
    columns = BANKS * BANK_BYTES // unit_bytes
    unit = offsets >> (unit_bytes.bit_length() - 1)
    phase = lanes.row
    if width > BANK_BYTES:
        part = lanes.lane // columns
        if service == "load":
            part >>= _neighbours_share(lanes, unit).take(lanes.row)
        phase = phase * _PHASES_PER_WARP + part
    if service != "atomic":
        keys = (phase << 32) | unit
        keys = np.sort(keys.reshape(-1, WARP_SIZE), axis=1).ravel() if lanes.whole_warps else np.sort(keys)
        unit = keys[run_starts(keys)]
        phase = unit >> 32
    phases = int(phase[-1]) + 1
    load = np.bincount((unit & (columns - 1)) * phases + phase, minlength=columns * phases)
    busiest = np.maximum.reduce(load.reshape(columns, phases))
    return int(busiest.sum()), int(np.count_nonzero(busiest))


def _neighbours_share(lanes: Lanes, unit: Array) -> Array:
    """For each warp, whether every lane reads what lane^1 reads, or every lane what lane^2 reads."""
    table = lanes.table(unit, -1)
    shares = np.zeros(len(table), bool)
    for distance in (1, 2):
        other = table[:, _LANES ^ distance]
        shares |= ((table == other) | (table < 0) | (other < 0)).all(axis=1)
    return shares
