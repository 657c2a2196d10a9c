"""Report a kernel's fault as a code and its details, which `core.findings` puts into words.

Threads are given by their number within the wave. The earlier one of a race may be of an earlier wave, and
its number is then negative.
"""

import math
from itertools import permutations
from typing import TYPE_CHECKING, SupportsInt

import numpy as np

from kernellab.core.evidence import WARP_SIZE, Finding, FindingCode, Race, RacingAccess
from kernellab.core.findings import CALLERS, describe
from kernellab.core.plan import position
from kernellab.emulator.lanes import spread
from kernellab.emulator.memory import Region, RegionAccess, Site
from kernellab.emulator.ptx.layout import FAR_SPACING, NEAR_SPACING
from kernellab.emulator.ptx.syntax import SourceLine

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

_Details = dict[str, int | str]


def report(
    wave: "Wave", code: FindingCode, line: SourceLine | None, thread: SupportsInt, /, **details: int | str
) -> Finding | None:
    language = {"Numba": "numba", "CUDA C": "c", "Triton": "triton"}[wave.program.language]
    details |= _caller(line)
    return wave.report.add(
        code, line, kernel=wave.launch.label, language=language, **_thread(wave, thread), **details
    )


def other(wave: "Wave", line: SourceLine | None, thread: SupportsInt | None = None) -> _Details:
    """The details of a fault's second line and thread."""
    details: _Details = {} if thread is None else _thread(wave, thread)
    if line:
        details |= {"line": line.number, "source": line.text, **_caller(line)}
    return {f"other_{name}": value for name, value in details.items()}


def _caller(line: SourceLine | None) -> _Details:
    if not line:
        return {}
    details: _Details = {}
    for name, caller in zip(CALLERS, line.callers, strict=False):
        details |= {f"{name}line": caller.number, f"{name}source": caller.text}
    places = zip(("", *CALLERS), (line, *line.callers), strict=False)
    return details | {f"{name}function": each.function for name, each in places if each.function}


def _number_in_launch(wave: "Wave", thread: int) -> int:
    block, rank = divmod(thread, wave.geometry.block_size)
    return int(wave.grid_ranks(np.array([block]))[0]) * wave.geometry.block_size + rank


def _thread(wave: "Wave", thread: SupportsInt) -> _Details:
    block, rank = divmod(_number_in_launch(wave, int(thread)), wave.geometry.block_size)
    details: _Details = {"thread": position(rank, wave.launch.block)}
    if math.prod(wave.launch.grid) > 1:
        details["block"] = position(block, wave.launch.grid)
    return details


def _elements(region: Region, site: Site, offset: int) -> range:
    item = region.item or site.item
    return range(offset // item, (offset + site.width - 1) // item + 1)


def _access(region: Region, site: Site, offset: int) -> _Details:
    elements = _elements(region, site, offset)
    return {
        "array": region.name,
        "space": region.space,
        "operation": site.operation,
        "first": elements[0],
        "last": elements[-1],
        "size": region.size // (region.item or site.item),
    }


def out_of_bounds(wave: "Wave", region: Region, site: Site, thread: int, offset: int) -> None:
    reach = (FAR_SPACING if region.space == "global" else NEAR_SPACING) // 2
    if abs(offset) > reach or site.space not in (None, region.space) or region.space == "param":
        space = site.space or "generic"
        report(wave, "wild-address", site.line, thread, operation=site.operation, space=space)
        return
    details = _access(region, site, offset) | ({} if region.item else {"item_bytes": site.item})
    if (dynamic := wave.program.linked.dynamic_shared) and region.base == dynamic.generic:
        details["is_dynamic"] = 1
    report(wave, "out-of-bounds", site.line, thread, **details, bytes=region.size)


def misaligned(wave: "Wave", region: Region, site: Site, thread: int, offset: int, needed: int = 0) -> None:
    needed = needed or site.width
    details, past = _access(region, site, offset), (region.base + offset) % needed
    report(wave, "misaligned", site.line, thread, **details, offset=offset, alignment=needed, past=past)


def read_only(wave: "Wave", region: Region, site: Site, thread: int, offset: int) -> None:
    report(wave, "read-only", site.line, thread, **_access(region, site, offset))


def uninitialized(wave: "Wave", access: RegionAccess, site: Site) -> None:
    thread = access.first_thread
    if not wave.report.dropped_a_store and wave.report.wants("uninitialized", site.line):
        details, shadow = _access(access.region, site, access.offset_of(thread)), access.region.shadow
        if site.is_mbarrier:
            details["pattern"] = "mbarrier"
        elif site.engine == "wgmma":
            details["pattern"] = "described"
        elif access.region.space == "shared" and wave.roles is not None and "mbarriers" in vars(wave):
            details["pattern"] = "copied"
        elif shadow and shadow.writes.latest and site.operation == "load" and details["size"] != 1:
            details["pattern"] = "partly-set"
        report(wave, "uninitialized", site.line, thread, **details)


def race(
    wave: "Wave",
    access: RegionAccess,
    site: Site,
    thread: int,
    other_site: Site,
    earlier: int,
    is_signalled: bool = False,
) -> None:
    """`is_signalled`: the earlier thread has sent a signal, and the later one has heard another."""
    size = wave.geometry.block_size
    same_block = thread // size == earlier // size
    same_warp = thread % size // WARP_SIZE == earlier % size // WARP_SIZE
    apart = "cluster" if access.region.space == "shared" else "grid"
    details: _Details = {"scope": apart if not same_block else "warp" if same_warp else "block"}
    updates = site.line == other_site.line and {site.operation, other_site.operation} == {"load", "store"}
    if site.is_block_scoped and other_site.strong:
        details["cause"] = "block-scope"
    elif updates and (same_block or not (wave.program.has_handoffs and wave.program.has_flags)):
        details["cause"] = "update"
    elif any(a.holds_value and b.strong and b.width < a.item for a, b in permutations((site, other_site))):
        details["cause"] = "in-parts"
    elif site.is_data:
        details["cause"] = "hand-off"
    elif other_site.is_data and site.strong:
        details["cause"] = "replaced"
    code: FindingCode = "write-conflict" if site is other_site and not site.strong else "race"
    if same_block and code == "race" and details.get("cause") in (None, "update"):
        details.pop("cause", None)
        if line := _barrier_waited_at(wave, earlier):
            details |= {"pattern": "skipped-barrier", "barrier_line": line.number}
        elif pattern := _race_pattern(wave, access, site, thread, other_site, same_warp):
            details["pattern"] = pattern
    if (
        is_signalled
        and code == "race"
        and details.get("pattern") != "shared-element"
        and details.get("cause") not in ("replaced", "in-parts", "block-scope")
    ):
        details["pattern"] = "wrong-signal"
    report_race(wave, code, access, site, thread, other_site, earlier, details)


def _barrier_waited_at(wave: "Wave", thread: int) -> SourceLine | None:
    """If it is one that the whole block must reach."""
    if wave.waiting_at[thread] < 0:
        return None
    segment = wave.program.segments[wave.waiting_at[thread]]
    return segment.line if segment.barrier.aligned and not segment.barrier.count else None


def overlapping_pieces(wave: "Wave", access: RegionAccess, site: Site, position: int) -> None:
    """Copies that one instruction starts write different values to the place of this piece."""
    places = spread(access.elements, access.lanes.size)
    piece, winner = access.lane(position), int(access.lanes.threads[places == places[position]][-1])
    race(wave, piece, site, piece.first_thread, site, winner)


def _race_pattern(
    wave: "Wave", access: RegionAccess, site: Site, thread: int, other_site: Site, same_warp: bool
) -> str | None:
    """Which slip a race within a block looks like, from the threads of that block that make this access."""
    size = wave.geometry.block_size
    in_block = access.lanes.threads // size == thread // size
    active, offsets = access.lanes.threads[in_block], access.offsets()[in_block]
    overwrites_a_read = (site.operation, other_site.operation) == ("store", "load")
    if overwrites_a_read and site.line == other_site.line and len(np.unique(offsets)) < len(offsets):
        return "shared-element"
    if overwrites_a_read and thread == active[-1] and 1 < len(active) < size:
        return "last-thread"
    if site.operation == other_site.operation == "store":
        return "two-stores"
    if other_site.engine == "cp.async":
        return "late-wait"
    # Before any barrier, one warp alone more likely means a small input than the last rounds of a tree.
    is_after_barrier = wave.order.barrier[thread // size] > wave.order.wave_start
    if same_warp and is_after_barrier and len(np.unique(active % size // WARP_SIZE)) == 1:
        return "one-warp"
    if not overwrites_a_read:
        return None
    if site.line == other_site.line:
        return "in-place"
    unset = access.region.unset
    is_first = (
        unset is not None
        and spread(access.gather(unset), access.lanes.size)[access.lanes.threads == thread].any()
    )
    return "read-too-soon" if is_first else "overwrite"


def copy_in_flight(wave: "Wave", access: RegionAccess, site: Site) -> None:
    thread = access.first_thread
    line = next((copy.site.line for copy in wave.copies if copy.access.region is access.region), None)
    copy = Site("store", "shared", site.width, site.item, line)
    details: _Details = {"pattern": "in-groups"} if wave.committed[thread] else {}
    report_race(wave, "async-copy-race", access, site, thread, copy, None, details)


def report_race(
    wave: "Wave",
    code: FindingCode,
    access: RegionAccess,
    site: Site,
    thread: int,
    other_site: Site,
    earlier: int | None,
    details: _Details,
) -> None:
    """The finding, and its two accesses for `Run.races`."""

    def racing(by: int | None, at: Site) -> RacingAccess:
        line, source = (at.line.number, at.line.text) if at.line else (None, "")
        return RacingAccess(None if by is None else _number_in_launch(wave, by), at.operation, line, source)

    region, offset = access.region, access.offset_of(thread)
    details = details | _access(region, site, offset) | other(wave, other_site.line, earlier)
    if finding := report(wave, code, site.line, thread, **details, other_operation=other_site.operation):
        wave.report.races.append(
            Race(
                launch=wave.launch_number,
                space=region.space,
                array=region.name,
                elements=_elements(region, site, offset),
                size=region.size // (region.item or site.item),
                earlier=racing(earlier, other_site),
                later=racing(thread, site),
                same_instruction=site is other_site,
                message=describe(code, finding.details),
            )
        )
