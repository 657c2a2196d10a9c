"""Races with the engines: copies that are still filling shared memory, and copies and products still reading it.

No barrier of threads waits for an engine. Its access is remembered with its column of the clocks (see `ordering`),
and is over only for the threads that have waited for it, or have heard from one that did.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from kernellab.core.evidence import FindingCode
from kernellab.emulator import diagnostics, races
from kernellab.emulator.lanes import Array, Lanes, run_starts, some, spread
from kernellab.emulator.memory import WIDEST, Footprint, Region, RegionAccess, Site
from kernellab.emulator.ordering import TICK_SHIFT

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

READERS = 4  # engines whose reads of one cell are kept apart
# An engine's stamp is a tick, the engine, and the thread that started it.
_TICK_SHIFT, _ENGINE_SHIFT = 36, 20
_ENGINE_MASK, _THREAD_MASK = (1 << _TICK_SHIFT - _ENGINE_SHIFT) - 1, (1 << _ENGINE_SHIFT) - 1


class EngineShadow:
    """For each cell of one shared array: the engines' last accesses, and the last store by a thread."""

    def __init__(self, region: Region, cell: int) -> None:
        self.cell = cell
        count = (len(region.data) + 2 * WIDEST) // cell
        self.writes, self.stored = np.zeros((2, count), np.int64)
        self.reads = np.zeros((READERS, count), np.int64)
        self.readers: set[int] = set()  # the rows of `reads` that are in use
        # The ranges of offsets that engines have written and read, and that threads have written.
        self.written_range, self.read_range, self.stored_range = (races.AccessLog(False) for _ in range(3))

    def cells(self, access: RegionAccess) -> tuple[Array, int]:
        """The cells that an access covers, and how many of them each lane has."""
        first = access.start + access.region.base % WIDEST
        bytes_ = spread(access.footprint.index(access.region, 1), access.lanes.size) + first
        cells, each = bytes_ >> self.cell.bit_length() - 1, max(access.width // self.cell, 1)
        return (cells if each == 1 else (cells[:, None] + np.arange(each)).ravel()), each


def shadow_of(wave: "Wave", region: Region) -> EngineShadow:
    if region.engines is None:
        region.engines = EngineShadow(region, wave.program.narrowest_engine_access)
    return region.engines


def check_thread(wave: "Wave", site: Site, access: RegionAccess) -> None:
    """A thread's own load, store or atomic."""
    shadow = shadow_of(wave, access.region)
    _check_against_engines(wave, site, access, shadow)
    if site.operation != "load" and not site.is_mbarrier and wave.program.has_async_proxy:
        wave.budget.charge(10, access.lanes.size)
        cells, each = shadow.cells(access)
        stamps = wave.order.stamps(access.lanes.threads.repeat(each), wave.order.tick(site))
        # Libraries hand what `cp.async` wrote to the engines with no proxy fence.
        shadow.stored[cells] = 0 if site.engine else stamps
        shadow.stored_range.record(access, wave.order.now, 0)


def check_engine(wave: "Wave", site: Site, access: RegionAccess) -> None:
    """An access that an engine is about to make. Each lane is the thread that starts its part."""
    shadow = shadow_of(wave, access.region)
    _check_against_threads(wave, site, access)
    _check_against_engines(wave, site, access, shadow)
    if site.engine != "st.async" and site.operation != "store" and shadow.stored_range.may_touch(access, 0):
        _check_proxy_fence(wave, site, access, shadow)


def record(wave: "Wave", site: Site, access: RegionAccess, engines: Array) -> None:
    shadow, tick = shadow_of(wave, access.region), wave.order.tick(site)
    wave.budget.charge(16, access.lanes.size)
    cells, each = shadow.cells(access)
    stamps = (tick << _TICK_SHIFT | engines << _ENGINE_SHIFT | access.lanes.threads).repeat(each)
    if site.operation == "load":
        rows = engines % READERS
        shadow.readers.update(rows[run_starts(rows)].tolist())
        shadow.reads[rows.repeat(each), cells] = stamps
        shadow.read_range.record(access, tick, 0)
    else:
        shadow.writes[cells], shadow.stored[cells] = stamps, 0
        shadow.written_range.record(access, tick, 0)


def _check_against_engines(wave: "Wave", site: Site, access: RegionAccess, shadow: EngineShadow) -> None:
    logs = [shadow.writes] if shadow.written_range.may_touch(access, 0) else []
    if site.operation != "load" and shadow.read_range.may_touch(access, 0):
        logs += [shadow.reads[row] for row in sorted(shadow.readers)]
    if not logs or not wave.report.wants("race", site.line):
        return
    cells, each = shadow.cells(access)
    for log in logs:
        wave.budget.charge(12, len(cells))
        stamps, threads = log.take(cells), access.lanes.threads.repeat(each)
        for position, stamp in _unfinished(stamps, wave.order.known(threads, _engine_of(stamps))):
            other = wave.order.sites[stamp >> _TICK_SHIFT]
            if not site.operation == other.operation == "atomic":
                return _report_engine(wave, site, access.lane(position // each), other, stamp)


def _engine_of(stamps: Array) -> Array:
    return stamps >> _ENGINE_SHIFT & _ENGINE_MASK


def _unfinished(stamps: Array, known: Array) -> Iterator[tuple[int, int]]:
    """The position and the stamp of one access for each tick that is later than what is known of its engine."""
    if len(late := np.flatnonzero(known < stamps >> _TICK_SHIFT)):
        for position in late[np.unique(stamps[late] >> _TICK_SHIFT, return_index=True)[1]].tolist():
            yield position, int(stamps[position])


def _report_engine(wave: "Wave", site: Site, access: RegionAccess, other: Site, stamp: int) -> None:
    thread, starter = access.first_thread, stamp & _THREAD_MASK
    is_refill = site.engine in ("bulk", "st.async") and site.operation != "load"
    if is_refill or other.operation == "load":
        code: FindingCode = "early-refill" if is_refill else "source-overwritten"
        if other.operation == "load" and other.reaches_cluster:
            return _report(wave, code, site, access, other, starter, pattern="between-blocks")
        return _report(wave, code, site, access, other, starter)
    barriers, details = wave.mbarriers, {}
    tested = barriers.tested[thread : thread + 1]
    is_its_own = barriers.engines(tested)[0] == stamp >> _ENGINE_SHIFT & _ENGINE_MASK
    pattern, since = ("wrong-phase", 0) if is_its_own else ("wrong-barrier", stamp >> _TICK_SHIFT)
    if other.engine != "cp.async" and barriers.tested_at[thread] > since:
        details = {"pattern": pattern, **barriers.name(int(tested[0]))}
    _report(wave, "copy-not-awaited", site, access, other, starter, **details)


def _check_against_threads(wave: "Wave", site: Site, access: RegionAccess) -> None:
    shadow, order = access.region.shadow, wave.order
    if shadow is None or not wave.report.wants("race", site.line):
        return
    logs = [shadow.writes] + [shadow.strong_writes] * (site.operation != "atomic")
    logs += [shadow.reads, shadow.strong_reads] * (site.operation != "load")
    for log in (log for log in logs if log.may_touch(access, order.horizon)):
        if access.width < shadow.cell:
            shadow.refine(access.width, wave)
        cells, threads = shadow.cells(access)
        for stamps in (slot.take(cells) for slot in shadow.enter(log, wave)):
            wave.budget.charge(8, len(cells))
            firsts = np.flatnonzero(run_starts(stamps) | run_starts(threads))
            wave.budget.charge(40, len(firsts))
            if len(racing := order.unordered(stamps[firsts], threads[firsts], log.are_reads, order.horizon)):
                position = int(firsts[racing[0]])
                lane = access.lane(position // (access.width // shadow.cell))
                return _report_thread(wave, site, lane, int(stamps[position]))


def _report_thread(wave: "Wave", site: Site, access: RegionAccess, stamp: int) -> None:
    if site.operation == "load":
        races.report(wave, site, access, access.first_thread, stamp)
    else:
        other = wave.order.sites[stamp >> TICK_SHIFT]
        _report(wave, "early-refill", site, access, other, wave.order.thread_of(stamp))


def _check_proxy_fence(wave: "Wave", site: Site, access: RegionAccess, shadow: EngineShadow) -> None:
    cells, each = shadow.cells(access)
    wave.budget.charge(4, len(cells))
    stamps = shadow.stored.take(cells)
    if not len(stored := np.flatnonzero(stamps)):
        return
    wave.budget.charge(16, len(stored))
    writers, ticks = wave.order.thread_of(stamps[stored]), stamps[stored] >> TICK_SHIFT
    if some(unfenced := wave.order.proxy_fenced.of(writers) < ticks):
        which = int(unfenced.argmax())
        other, lane = wave.order.sites[ticks[which]], access.lane(int(stored[which]) // each)
        _report(wave, "missing-proxy-fence", site, lane, other, int(writers[which]))


def check_global_load(wave: "Wave", site: Site, access: RegionAccess) -> None:
    """In global memory, a copy counts as its thread's access. What it needs beyond that is checked here."""
    shadow, order, blocks = access.region.shadow, wave.order, wave.geometry.block
    if shadow is None or site.strong or not wave.report.wants("race", site.line):
        return
    for log in (shadow.writes, shadow.strong_writes):
        if not log.may_touch(access, order.wave_start):
            continue
        cells, threads = shadow.cells(access)
        wave.budget.charge(24, len(cells))
        stamps = shadow.enter(log, wave)[0].take(cells)
        recent = np.flatnonzero(stamps >> TICK_SHIFT > order.wave_start)
        if not len(recent):
            continue
        ticks, writers = stamps[recent] >> TICK_SHIFT, order.thread_of(stamps[recent])
        times, which = np.unique(ticks, return_inverse=True)
        sites = [order.sites[tick] for tick in times.tolist()]
        by_engine = np.array([bool(other.engine) for other in sites])[which]
        faulty = by_engine & (wave.stores_awaited[writers] < ticks)
        if site.engine:
            fenced = np.maximum(*(wave.global_proxy_fences[blocks[by]] for by in (writers, threads[recent])))
            faulty |= ~by_engine & (fenced < ticks)
        if some(faulty):
            first = int(faulty.argmax())
            other, lane = sites[which[first]], access.lane(recent[first] // (access.width // shadow.cell))
            code: FindingCode = "copy-not-awaited" if other.engine else "missing-proxy-fence"
            return _report(wave, code, site, lane, other, int(writers[first]))


def _report(
    wave: "Wave",
    code: FindingCode,
    site: Site,
    access: RegionAccess,
    other: Site,
    by: int,
    **details: int | str,
) -> None:
    """`access` has one lane."""
    thread, unset = access.first_thread, access.region.unset
    is_first_fill = unset is not None and some(access.gather(unset).view(np.uint8))
    if code == "early-refill" and other.operation == "load" and is_first_fill:
        # There was nothing to read yet, so the read was meant for this copy, and is the one at fault.
        footprint = Footprint(Lanes(wave.geometry, np.array([by])), access.offsets())
        code, access = "copy-not-awaited", access._replace(footprint=footprint)
        site, other, thread, by = other, site, by, thread
    details |= {f"{side}engine": at.engine for side, at in (("", site), ("other_", other)) if at.engine}
    diagnostics.report_race(wave, code, access, site, thread, other, by, details)


def check_exits(wave: "Wave") -> None:
    """A block's shared memory must outlive the copies from and to it."""
    shadows = {region: region.engines for region in wave.private if region.engines}
    if not shadows or wave.report.findings:
        return
    rows = wave.order.last_knowledge()
    for region, shadow in shadows.items():
        logs = [shadow.writes] if shadow.written_range.latest else []
        for log in logs + [shadow.reads[row] for row in shadow.readers]:
            wave.budget.charge(8, len(log))
            cells = np.flatnonzero(log)
            stamps, blocks = log[cells], (cells * shadow.cell - region.base % WIDEST) // region.stride
            for _, stamp in _unfinished(stamps, rows[blocks, _engine_of(stamps)]):
                site = wave.order.sites[stamp >> _TICK_SHIFT]
                if site.engine in ("bulk", "st.async"):
                    details = {"array": region.name, "space": "shared", "operation": site.operation}
                    diagnostics.report(
                        wave, "copy-outlives-block", site.line, stamp & _THREAD_MASK, **details
                    )
                    return
