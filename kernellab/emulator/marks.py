"""Mark the values that a card would leave to chance, as they are read and as they pass through memory.

They come from unset memory or variables, from data that no fence has published, or from a lane that takes no part in a
shuffle. Sound kernels read such values in threads whose results they throw away, so none is a fault until
it is used: see `undefined`. Beside each register r, the register ~r holds each thread's mark. It is 0 for a
defined value, and otherwise says which read gave the value, in which thread, and at which byte.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from kernellab.emulator import diagnostics, races
from kernellab.emulator.lanes import Array, Group, Lanes, pick, some, spread
from kernellab.emulator.memory import Footprint, Region, RegionAccess, Site
from kernellab.emulator.ptx.syntax import SourceLine

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

FROM_MEMORY = 1 << 63  # set in every mark but a shuffle's
_ORIGIN_SHIFT, _THREAD_SHIFT = 50, 31
_MAX_ORIGINS = 1 << 13


@dataclass(frozen=True)
class UndefinedRead:
    site: Site
    region: Region
    is_unpublished: bool = False


@dataclass(frozen=True)
class UnsetVariable:
    line: SourceLine | None  # of the first arithmetic on it


Origin = UndefinedRead | UnsetVariable | SourceLine | None  # or the line of a shuffle


def mark_of(wave: "Wave", origin: Origin) -> int:
    wave.has_undefined = True
    if origin not in wave.origins and len(wave.origins) < _MAX_ORIGINS - 1:
        wave.origins[origin] = len(wave.origins) + 1
    return wave.origins.get(origin, 0) << _ORIGIN_SHIFT


def report_use(wave: "Wave", lanes: Lanes, marks: Array, line: SourceLine | None) -> None:
    """Report the read behind the first of these marks, now that `line` uses its value."""
    if not some(marks):
        return
    position = np.flatnonzero(marks)[0]
    number, place = divmod(int(marks[position]) % FROM_MEMORY, 1 << _ORIGIN_SHIFT)
    origin = list(wave.origins)[number - 1]
    if isinstance(origin, UnsetVariable):
        diagnostics.report(wave, "uninitialized-variable", origin.line, lanes.threads[position])
        return
    if not isinstance(origin, UndefinedRead):
        use = diagnostics.other(wave, line)
        diagnostics.report(wave, "undefined-shuffle", origin, lanes.threads[position], **use)
        return
    thread, offset = divmod(place, 1 << _THREAD_SHIFT)
    site = replace(origin.site, width=origin.site.item)
    footprint = Footprint(Lanes(wave.geometry, np.array([thread])), np.array([offset]))
    access = RegionAccess(origin.region, footprint, offset, site.width)
    if origin.is_unpublished:
        races.report(wave, site, access, thread, wave.unpublished[origin][offset])
    else:
        diagnostics.uninitialized(wave, access, site)


def mark_results(group: Group, site: Site, access: RegionAccess) -> None:
    """Mark the registers that a load or an atomic is about to fill."""
    wave, region = group.wave, access.region
    if region.marks is not None:
        _set(group, site, access, in_memory(access).reshape(access.lanes.size, -1, site.item).max(axis=2))
    if region.unset is not None and site.operation == "load":
        wave.budget.charge(8, access.lanes.size)
        flags = access.gather(region.unset).view(np.uint8)
        if some(flags):
            flags = flags.reshape(-1, len(site.registers), site.item)
            # Part of an item that is only copied is likely to be the padding of a struct.
            unset = flags.all(axis=2) if site.is_only_copied else flags.any(axis=2)
            _mark(group, access, UndefinedRead(site, region), np.asarray(unset))
    if site.is_data and (stamps := races.unpublished(wave, site, access)) is not None:
        origin = UndefinedRead(site, region, is_unpublished=True)
        writes = zip(_offsets(site, access)[stamps > 0].tolist(), stamps[stamps > 0].tolist(), strict=True)
        wave.unpublished.setdefault(origin, {}).update(writes)
        _mark(group, access, origin, stamps > 0)


def _offsets(site: Site, access: RegionAccess) -> Array:
    """[thread, item]"""
    return (access.offsets()[:, None] + np.arange(0, site.width, site.item)) % (1 << _THREAD_SHIFT)


def _mark(group: Group, access: RegionAccess, origin: UndefinedRead, undefined: Array) -> None:
    undefined = undefined & [register is not None for register in origin.site.registers]
    if some(undefined) and (mark := mark_of(group.wave, origin)):
        places = access.lanes.threads[:, None] << _THREAD_SHIFT | _offsets(origin.site, access)
        _set(group, origin.site, access, (places.astype(np.uint64) | FROM_MEMORY | mark) * undefined)


def _set(group: Group, site: Site, access: RegionAccess, marks: Array) -> None:
    group.wave.budget.charge(16 * len(site.registers), group.size)
    for register, column in zip(site.registers, marks.T, strict=True):
        if register is not None and some(column):
            values = spread(group.values[~register], group.size).copy()
            values[access.chosen] = np.maximum(values[access.chosen], column)
            group.values[~register] = values


def _bytes(access: RegionAccess) -> Array:
    first = spread(access.footprint.index(access.region, 1), access.lanes.size) + access.start
    return first[:, None] + np.arange(access.width)


def in_memory(access: RegionAccess) -> Array:
    """[thread, byte]"""
    assert access.region.marks is not None
    return access.region.marks[_bytes(access)]


def mark_stored(group: Group, site: Site, access: RegionAccess) -> None:
    """Shared and local memory keep a value's mark, as a register does. To store it anywhere else is to use it."""
    region, marks = access.region, np.zeros((access.lanes.size, site.width // site.item), np.uint64)
    for item, register in enumerate(site.registers):
        if register is not None:
            marks[:, item] = pick(group.values[~register], access.chosen)
    if not region.stride:
        report_use(group.wave, access.lanes, marks.max(axis=1), site.line)
    elif region.marks is not None or some(marks):
        group.wave.budget.charge(8 * site.width, group.size)
        if region.marks is None:
            region.marks = np.zeros(len(region.data), np.uint64)
        region.marks[_bytes(access)] = marks.repeat(site.item, axis=1)
