"""The road of every load, store and atomic: find the array, check the access, count it, move the data."""

import numpy as np

from kernellab.core.evidence import BANK_BYTES, SECTOR_BYTES, WARP_SIZE, WarpAccess
from kernellab.core.plan import ALLOCATION_ALIGNMENT
from kernellab.emulator import costs, diagnoses, races
from kernellab.emulator.budget import STEPS_PER_SCATTERED_ACCESS
from kernellab.emulator.lanes import Array, Group, Lanes, pick, some, spread
from kernellab.emulator.memory import CARRIERS, Footprint, Piece, Site
from kernellab.emulator.ptx.layout import NEAR_SPACING, WINDOWS
from kernellab.emulator.wave import Wave

MAX_CACHED_FOOTPRINTS = 24
WATCHED_PER_INSTRUCTION = 8
MAX_WATCHED = 4096
_CLEAR = {width: np.zeros(1, carrier) for width, carrier in CARRIERS.items()}


def load(group: Group, site: Site, addresses: Array, offset: int) -> Array:
    """The bytes at each thread's address. A thread whose access is illegal gets zeros."""
    pieces = locate(group, site, addresses, offset)
    for piece in () if site.checked_apart else pieces:
        inspect(group.wave, site, piece)
    if len(pieces) == 1 and pieces[0].chosen is None:
        return pieces[0].gather(pieces[0].region.data)
    values = np.zeros(group.size, CARRIERS[site.width])
    for piece in pieces:
        values[piece.chosen] = piece.gather(piece.region.data)
    return values


def store(group: Group, site: Site, addresses: Array, offset: int, values: Array) -> list[Piece]:
    pieces = locate(group, site, addresses, offset)
    for piece in pieces:
        payload = values if piece.chosen is None else pick(values, piece.chosen)
        inspect(group.wave, site, piece, payload)
        piece.scatter(piece.region.data, payload)
        if piece.region.space != "local":
            group.wave.changes += 1
    return pieces


def inspect(wave: Wave, site: Site, piece: Piece, payload: Array | None = None) -> None:
    """Look for races and for reads of unset bytes, before the access takes effect."""
    region = piece.region
    if region.in_flight is not None and (thread := _first_flagged(piece, region.in_flight)) is not None:
        diagnoses.copy_in_flight(wave, piece, site, thread)
    if region.space == "shared" or (region.space == "global" and _may_race(wave, site, piece)):
        races.track(wave, site, piece, payload)
    if region.unset is None or site.may_be_unset:
        return
    wave.budget.charge(8, piece.footprint.lanes.size)
    if site.operation != "store" and (thread := _first_flagged(piece, region.unset)) is not None:
        diagnoses.uninitialized(wave, piece, site, thread)
    if site.operation != "load":
        piece.scatter(region.unset, _CLEAR[piece.width])
        region.recount_in -= piece.width * piece.footprint.lanes.size
        if region.recount_in <= 0:
            region.count_unset()


def _may_race(wave: Wave, site: Site, piece: Piece) -> bool:
    """Reads of a buffer that the kernel has no store for need no history."""
    return site.operation != "load" or piece.region.history is not None or piece.region not in wave.only_read


def _first_flagged(piece: Piece, flags: Array) -> int | None:
    flagged = piece.gather(flags).view(np.uint8)
    if not some(flagged):
        return None
    return int(piece.footprint.lanes.threads[np.flatnonzero(flagged)[0] // piece.width])


def locate(group: Group, site: Site, addresses: Array, offset: int) -> list[Piece]:
    """Split an access by region and count it. Illegal addresses are reported and left out."""
    wave = group.wave
    footprint = group.footprints.get(id(addresses))
    if footprint is None:
        if len(group.footprints) >= MAX_CACHED_FOOTPRINTS:
            del group.footprints[next(iter(group.footprints))]
        footprint = group.footprints[id(addresses)] = Footprint(group.lanes, addresses)
        wave.budget.charge(12 if len(addresses) > 1 else 3, len(addresses))
    if site.space:
        offset += WINDOWS[site.space]
    if site.operation != "load" and wave.stored_at is not None:
        wave.stored_at[group.lanes.threads] = wave.budget.spent
    low = footprint.low + offset
    region = wave.memory.nearest(low)
    start = low - region.base
    if (
        0 <= start <= region.size - footprint.span - site.width
        and not (low | footprint.bits) & (site.width - 1)
        and site.space in (None, region.space)
        and (region.writable or site.operation == "load")
    ):
        piece = Piece(region, footprint, start, site.width)
        if region.space == "global":
            wave.tally.traffic(site, piece)
        if site.issued:
            _count(wave, site, region.space, footprint, low)
            if wave.watched is not None:
                _watch(wave, site, piece)
        return [piece]
    return _locate_each(
        group, site, spread(footprint.relative, group.size) + np.uint64(low % 2**64).astype(np.int64)
    )


def _locate_each(group: Group, site: Site, addresses: Array) -> list[Piece]:
    wave = group.wave
    nearest = np.searchsorted(wave.memory.borders, addresses, side="right")
    pieces = []
    legal: dict[str, Array] = {}
    for number in np.flatnonzero(np.bincount(nearest)):
        wave.budget.charge(60, group.size)
        region = wave.memory.regions[number]
        here, offsets = nearest == number, addresses - region.base
        inside = (offsets >= 0) & (offsets <= region.size - site.width) & (site.space in (None, region.space))
        faults = (
            (diagnoses.out_of_bounds, ~inside),
            (diagnoses.misaligned, addresses & (site.width - 1) != 0),
            (diagnoses.read_only, np.full(group.size, not region.writable and site.operation != "load")),
        )
        for diagnose, faulty in faults:
            if len(culprits := np.flatnonzero(here & faulty)):
                diagnose(wave, region, site, int(group.lanes.threads[culprits[0]]), int(offsets[culprits[0]]))
                wave.report.dropped_a_store |= site.operation != "load"
                here &= ~faulty
        if some(here):
            footprint = Footprint(group.lanes.subset(here), offsets[here])
            pieces.append(Piece(region, footprint, footprint.low, site.width, np.flatnonzero(here)))
            if region.space == "global":
                wave.tally.traffic(site, pieces[-1])
            legal[region.space] = legal.get(region.space, here) | here
    if site.issued:
        for space, chosen in legal.items():
            # Shared arrays go back to their packed places, where their banks are.
            footprint = Footprint(
                group.lanes.subset(chosen), addresses[chosen] % (NEAR_SPACING if space == "shared" else 2**62)
            )
            _count(wave, site, space, footprint, footprint.low)
        for piece in pieces if wave.watched is not None else ():
            _watch(wave, site, piece)
    return pieces


def _cost(site: Site, space: str, lanes: Lanes, offsets: Array, width: int) -> tuple[int, int]:
    """Sectors or wavefronts, and how many of them no layout could avoid."""
    if space == "global":
        return costs.sectors(lanes, offsets), 0
    return costs.wavefronts(lanes, offsets, width, site.service)


def _count(wave: Wave, site: Site, space: str, footprint: Footprint, low: int) -> None:
    lanes = footprint.lanes
    for shift, width in site.issued:
        cost = (0, 0)
        if space in ("global", "shared"):
            # Moving every address by whole sectors, or by whole words, leaves the cost as it is.
            phase = (low + shift) % (SECTOR_BYTES if space == "global" else max(width, BANK_BYTES))
            key = (space if space == "global" else site.service, width, phase)
            if key not in footprint.costs:
                offsets = footprint.relative + phase if phase else footprint.relative
                footprint.costs[key] = _cost(site, space, lanes, offsets, width)
                passes = 2 if lanes.size == lanes.warps else 16 if space == "global" else 70
                wave.budget.charge(passes, lanes.size)
            cost = footprint.costs[key]
            # Scattered accesses miss the host's caches too.
            wave.budget.spent += (cost[0] - cost[1]) * STEPS_PER_SCATTERED_ACCESS
        wave.tally.access(site, space, width, lanes, *cost)


def count_too(wave: Wave, site: Site, piece: Piece) -> None:
    """Count a further access that the machine code makes to the same global addresses."""
    _count(wave, site, "global", piece.footprint, piece.region.base + piece.start)
    wave.tally.traffic(site, piece)


def _watch(wave: Wave, site: Site, piece: Piece) -> None:
    assert wave.watched is not None
    region, lanes, report = piece.region, piece.footprint.lanes, wave.report
    if region.space not in ("global", "shared") or len(report.accesses) >= MAX_WATCHED:
        return
    if wave.times_watched[site] >= WATCHED_PER_INSTRUCTION:
        return
    chosen = slice(*np.searchsorted(lanes.warp, (wave.watched, wave.watched + 1)))
    warp = lanes.subset(chosen)
    if not warp.size:
        return
    wave.times_watched[site] += 1
    origin = region.base % (NEAR_SPACING if region.space == "shared" else ALLOCATION_ALIGNMENT)
    for shift, width in site.issued:
        offsets = piece.offsets()[chosen] + origin + shift
        by_lane = dict(zip(warp.lane.tolist(), offsets.tolist(), strict=True))
        report.accesses.append(
            WarpAccess(
                launch=wave.launch_number,
                line=site.line.number if site.line else None,
                source=site.line.text if site.line else "",
                space="shared" if region.space == "shared" else "global",
                operation=site.operation,
                array=region.name,
                width=width,
                offsets=tuple(by_lane.get(lane) for lane in range(WARP_SIZE)),
                cost=_cost(site, region.space, warp, offsets, width)[0],
                takes_turns=site.operation == "atomic" and site.service != "plain",
            )
        )
