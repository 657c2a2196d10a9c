"""The road of every load, store and atomic: find the array, check the access, count it, move the data."""

import math

import numpy as np

from kernellab.core.evidence import BANK_BYTES, SECTOR_BYTES, WARP_SIZE, WarpAccess
from kernellab.core.plan import ALLOCATION_ALIGNMENT
from kernellab.emulator import clusters, costs, diagnostics, inflight, marks, races
from kernellab.emulator.budget import STEPS_PER_SCATTERED_ACCESS
from kernellab.emulator.lanes import Array, Group, Lanes, pick, some, spread
from kernellab.emulator.memory import ALL, CARRIERS, Footprint, RegionAccess, Site
from kernellab.emulator.ptx.layout import NEAR_SPACING, WINDOWS
from kernellab.emulator.wave import Wave

MAX_CACHED_FOOTPRINTS = 24
WATCHED_PER_INSTRUCTION = 8
MAX_WATCHED = 4096
_CLEAR = {width: np.zeros(1, carrier) for width, carrier in CARRIERS.items()}


def load(group: Group, site: Site, addresses: Array, offset: int) -> Array:
    """The bytes at each thread's address. A thread whose access is illegal gets zeros."""
    accesses = locate(group, site, addresses, offset)
    for access in accesses if group.wave.checks else ():
        if site.registers:
            marks.mark_results(group, site, access)
        if not site.checked_apart:
            inspect(group.wave, site, access)
    if len(accesses) == 1 and accesses[0].chosen is ALL:
        return accesses[0].read()
    values = np.zeros(group.size, CARRIERS[site.width])
    for access in accesses:
        values[access.chosen] = access.read()
    return values


def store(group: Group, site: Site, addresses: Array, offset: int, values: Array) -> list[RegionAccess]:
    accesses = locate(group, site, addresses, offset)
    for access in accesses:
        payload = values if access.chosen is ALL else pick(values, access.chosen)
        inspect(group.wave, site, access, payload)
        if group.wave.has_undefined:
            marks.mark_stored(group, site, access)
        access.scatter(access.region.data, payload)
        if access.region.space != "local":
            group.wave.changes += 1
    return accesses


def inspect(wave: Wave, site: Site, access: RegionAccess, payload: Array | None = None) -> None:
    """Look for races and for reads of unset bytes, before the access takes effect."""
    if not wave.checks:
        return
    region = access.region
    check_copies(wave, site, access)
    if region.engines or (wave.program.has_async_proxy and region.space == "shared"):
        inflight.check_thread(wave, site, access)
    if wave.overlap:
        wave.overlap.touch(access, writes=site.operation != "load")
    if region.space == "shared" or (region.space == "global" and _may_race(wave, site, access)):
        races.track(wave, site, access, payload)
    if wave.program.has_async_proxy and region.space == "global" and site.operation == "load":
        inflight.check_global_load(wave, site, access)
    check_values(wave, site, access)


def check_copies(wave: Wave, site: Site, access: RegionAccess) -> None:
    in_flight = access.region.in_flight
    if in_flight is not None and (lane := _first_flagged(access, in_flight)):
        diagnostics.copy_in_flight(wave, lane, site)


def check_values(wave: Wave, site: Site, access: RegionAccess) -> None:
    region = access.region
    if site.operation == "load" and site.registers:
        return  # its results are marked, and are a fault only if they are used
    if region.marks is not None and site.operation != "store":
        marks.report_use(wave, access.lanes, marks.in_memory(access).max(axis=1), site.line)
    if region.unset is None:
        return
    wave.budget.charge(8, access.lanes.size)
    if site.operation != "store" and (lane := _first_flagged(access, region.unset)):
        diagnostics.uninitialized(wave, lane, site)
    if site.operation != "load":
        access.scatter(region.unset, _CLEAR[access.width])
        region.recount_in -= access.width * access.lanes.size
        if region.recount_in <= 0:
            region.count_unset()


def _may_race(wave: Wave, site: Site, access: RegionAccess) -> bool:
    """Reads of a buffer that the kernel has no store for need no history."""
    return site.operation != "load" or access.region.shadow is not None or access.region not in wave.only_read


def _first_flagged(access: RegionAccess, flags: Array) -> RegionAccess | None:
    flagged = access.gather(flags).view(np.uint8)
    if not some(flagged):
        return None
    return access.lane(np.flatnonzero(flagged)[0] // access.width)


def locate(group: Group, site: Site, addresses: Array, offset: int) -> list[RegionAccess]:
    """Split an access by region and count it. Illegal addresses are reported and left out."""
    wave, accesses = group.wave, _locate(group, site, addresses, offset)
    if wave.budget.mode != "sample":
        return accesses
    if wave.observer:
        return wave.observer(site, accesses)
    for access in (access for access in accesses if access.region.space == "global"):
        key = access.region.name, site.operation != "load"
        wave.reach[key] = max(wave.reach.get(key, 0), access.end if wave.knows_address else math.inf)
    return [access for access in accesses if len(access.region.data)]


def _locate(group: Group, site: Site, addresses: Array, offset: int) -> list[RegionAccess]:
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
        access = RegionAccess(region, footprint, start, site.width)
        if not wave.checks:
            return [access]
        if region.space == "global":
            wave.collector.traffic(site, access)
        if site.issued:
            _count(wave, site, region.space, footprint, low)
            if wave.watched is not None:
                _watch(wave, site, access)
        return [access]
    addresses = spread(footprint.relative, group.size) + np.uint64(low % 2**64).astype(np.int64)
    return _locate_each(group, site, addresses)


def _locate_each(group: Group, site: Site, addresses: Array) -> list[RegionAccess]:
    wave = group.wave
    addresses, owners = clusters.resolve(wave, site, group.lanes, addresses)
    nearest = np.searchsorted(wave.memory.borders, addresses, side="right")
    accesses = []
    legal: dict[str, Array] = {}
    for number in np.flatnonzero(np.bincount(nearest)):
        wave.budget.charge(60, group.size)
        region = wave.memory.regions[number]
        here, offsets = nearest == number, addresses - region.base
        if owners is not None:
            here &= owners >= 0
        inside = (offsets >= 0) & (offsets <= region.size - site.width) & (site.space in (None, region.space))
        faults = (
            (diagnostics.out_of_bounds, ~inside),
            (diagnostics.misaligned, addresses & (site.width - 1) != 0),
            (diagnostics.read_only, np.full(group.size, not region.writable and site.operation != "load")),
        )
        for diagnose, faulty in faults:
            if len(culprits := np.flatnonzero(here & faulty)):
                thread, offset = int(group.lanes.threads[culprits[0]]), int(offsets[culprits[0]])
                if wave.knows_address:
                    diagnose(wave, region, site, thread, offset)
                wave.report.dropped_a_store |= site.operation != "load"
                here &= ~faulty
        if some(here):
            footprint = Footprint(
                group.lanes.subset(here), offsets[here], None if owners is None else owners[here]
            )
            accesses.append(RegionAccess(region, footprint, footprint.low, site.width, np.flatnonzero(here)))
            if region.space == "global":
                wave.collector.traffic(site, accesses[-1])
            elif owners is not None and wave.checks:
                wave.clusters.visit(wave, site, accesses[-1])
            legal[region.space] = legal.get(region.space, here) | here
    if site.issued and wave.checks:
        for space, chosen in legal.items():
            # Shared arrays go back to their packed places, where their banks are.
            packed = addresses[chosen] % (NEAR_SPACING if space == "shared" else 2**62)
            footprint = Footprint(group.lanes.subset(chosen), packed)
            _count(wave, site, space, footprint, footprint.low)
        for access in accesses if wave.watched is not None else ():
            _watch(wave, site, access)
    return accesses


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
        wave.collector.access(site, space, width, lanes, *cost)


def count_too(wave: Wave, site: Site, access: RegionAccess) -> None:
    """Count a further access that the machine code makes to the same global addresses."""
    _count(wave, site, "global", access.footprint, access.region.base + access.start)
    wave.collector.traffic(site, access)


def _watch(wave: Wave, site: Site, access: RegionAccess) -> None:
    assert wave.watched is not None
    region, lanes, report = access.region, access.lanes, wave.report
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
        offsets = access.offsets()[chosen] + origin + shift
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
