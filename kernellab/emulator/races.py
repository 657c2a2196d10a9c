"""Find races: two accesses to the same bytes, one of them a write, with nothing to order them.

Running threads in lockstep hides a missing barrier, so each array keeps the stamps of its latest
accesses. Reads are only listed, and entered cell by cell when a write to the same range calls for it:
a tile that is read between two barriers costs next to nothing. A store of the value that is already there
changes nothing, and counts as a read.
"""

from typing import TYPE_CHECKING

import numpy as np

from kernellab.core.evidence import WARP_SIZE
from kernellab.emulator import diagnostics
from kernellab.emulator.lanes import Array, pick, some, spread
from kernellab.emulator.memory import WIDEST, Region, RegionAccess, Site
from kernellab.emulator.ordering import THREAD_MASK, TICK_SHIFT

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

MAX_LISTED = 1 << 22  # threads' accesses that may wait in one list
MAX_LISTED_IN_ALL = 1 << 26
MAX_JOINT_WRITES = 64


class AccessLog:
    """The latest accesses of one kind to each cell: the last, and the last by some other thread."""

    def __init__(self, are_reads: bool) -> None:
        self.are_reads = are_reads
        self.last: Array | None = None
        self.other: Array | None = None
        self.listed: list[tuple[RegionAccess, int]] = []  # with the stamp of the wave's thread 0
        self.listed_size = 0
        self.latest = 0
        self.low, self.high = 0, 0  # the range of offsets that is touched

    def record(self, access: RegionAccess, tick: int, since: int) -> None:
        low, high = access.start, access.end
        if self.latest <= since:
            self.listed.clear()
            self.listed_size, self.low, self.high = 0, low, high
        else:
            self.low, self.high = min(self.low, low), max(self.high, high)
        self.latest = tick

    def may_touch(self, access: RegionAccess, since: int) -> bool:
        return self.latest > since and access.start < self.high and self.low < access.end


class ShadowMemory:
    """The accesses of one launch to one region, in cells as wide as its narrowest access."""

    def __init__(self, region: Region) -> None:
        self.nbytes = len(region.data) + 2 * WIDEST
        self.is_lasting = not region.stride
        self.cell = WIDEST
        self.reads, self.strong_reads = AccessLog(True), AccessLog(True)
        self.writes, self.strong_writes = AccessLog(False), AccessLog(False)
        self.received = AccessLog(True)  # the strong reads of data that another thread had published
        # For writes on which several threads agreed, by tick: each (cell, thread) that `writes` left out.
        self.joint: dict[int, Array] = {}
        self.released: Array | None = None  # for each cell, the clock that its strong writes carry
        self.polled: Array | None = None  # not 0 for each byte that has been read as a flag

    def refine(self, width: int, wave: "Wave") -> None:
        factor, self.cell = self.cell // width, width
        self.joint.clear()
        if self.released is not None:
            before = self.released
            self.released = wave.order.hold(factor * len(before), self.is_lasting)
            self.released[:] = before.repeat(factor)
        for log in (self.reads, self.strong_reads, self.received, self.writes, self.strong_writes):
            if log.last is not None:
                log.last = log.last.repeat(factor)
                wave.budget.charge(8, len(log.last))
            if log.other is not None:
                log.other = log.other.repeat(factor)

    @property
    def cell_count(self) -> int:
        return self.nbytes // WIDEST * (WIDEST // self.cell)

    def blank(self) -> Array:
        return np.zeros(self.cell_count, np.int64)

    def cells(self, access: RegionAccess) -> tuple[Array, Array]:
        """The cells that an access covers, and the thread that touches each."""
        lanes = access.lanes
        first = (access.start + access.region.base % WIDEST) // self.cell
        cells = spread(access.footprint.index(access.region, self.cell) + first, lanes.size)
        each = access.width // self.cell
        if each == 1:
            return cells, lanes.threads
        return (cells[:, None] + np.arange(each)).ravel(), lanes.threads.repeat(each)

    def enter(self, log: AccessLog, wave: "Wave") -> list[Array]:
        """Move a log's listed accesses into its cells. Returns its `last`, and its `other` if it has one."""
        if log.last is None:
            log.last = self.blank()
        for access, origin in log.listed:
            cells, threads = self.cells(access)
            wave.budget.charge(24, len(cells))
            stamps = threads + origin
            before = log.last.take(cells)
            log.last[cells] = stamps
            after = log.last.take(cells)
            displaced = (before != 0) & ((before ^ after) & THREAD_MASK != 0) if some(before) else None
            crowded = after != stamps
            for mask, kept in ((displaced, before), (crowded, stamps)):
                if mask is not None and some(mask):
                    if log.other is None:
                        log.other = self.blank()
                    # Backwards, so that the lowest thread stays: the farthest from the one in `last`.
                    where = np.flatnonzero(mask)[::-1].copy()
                    log.other[cells[where]] = kept[where]
        log.listed.clear()
        log.listed_size = 0
        return [log.last] if log.other is None else [log.last, log.other]


def track(wave: "Wave", site: Site, access: RegionAccess, payload: Array | None = None) -> None:
    """Check an access against those before it, and remember it. A store has yet to put its `payload`."""
    region, order = access.region, wave.order
    shadow = region.shadow
    if shadow is None:
        shadow = region.shadow = ShadowMemory(region)
    if access.width < shadow.cell:
        shadow.refine(access.width, wave)
    since = order.since(region)
    tick = order.tick(site)
    conflicting: tuple[AccessLog, ...]
    if site.only_reads:
        own = shadow.strong_reads if site.strong else shadow.reads
        conflicting = (shadow.writes,) if site.strong else (shadow.writes, shadow.strong_writes)
    elif site.strong:
        own, conflicting = shadow.strong_writes, (shadow.writes, shadow.reads, shadow.received)
    else:
        own = shadow.writes
        conflicting = (shadow.reads, shadow.writes, shadow.strong_writes, shadow.strong_reads)
    agreed: list[Array] = []
    unchanged = _unchanged(wave, site, access, payload)
    for log in conflicting:
        if log.may_touch(access, since) and wave.report.wants("race", site.line):
            agreed += _check(wave, site, access, shadow, log, since, payload, unchanged)
    if own is not shadow.writes or payload is None:
        _list(wave, access, shadow, own, tick, since)
    elif unchanged is None or any(map(len, agreed)):
        own.record(access, tick, since)
        agreed += _write(wave, site, access, shadow, tick, payload)
    elif unchanged.all():
        _list(wave, access, shadow, shadow.reads, tick, since)
    else:
        wave.budget.charge(24, access.lanes.size)
        _list(wave, access.subset(unchanged), shadow, shadow.reads, tick, since)
        return track(wave, site, access.subset(~unchanged), pick(payload, ~unchanged))
    if agreed:
        shadow.joint[tick] = np.concatenate(agreed)
        if len(shadow.joint) > MAX_JOINT_WRITES:
            del shadow.joint[next(iter(shadow.joint))]
    if site.strong and order.has_handoffs and wave.program.has_flags and not site.is_mbarrier:
        # To store a flag's value again signals nothing: a reader may have seen the first store.
        if unchanged is None:
            _hand_off(wave, site, access, shadow)
        elif not unchanged.all():
            _hand_off(wave, site, access.subset(~unchanged), shadow)
    if site.is_block_scoped and region.space == "global" and wave.report.wants("race", site.line):
        _check_scope(wave, site, access, shadow, since)
    if site.holds_value and shadow.cell < site.item and shadow.strong_writes.may_touch(access, since):
        _check_parts(wave, site, access, shadow, since)
    if site.is_flag:
        if shadow.polled is None:
            shadow.polled = np.zeros(shadow.nbytes, np.uint8)
        shadow.polled[access.offsets()] = 1


def _check_scope(wave: "Wave", site: Site, access: RegionAccess, shadow: ShadowMemory, since: int) -> None:
    """An atomic of a block's scope races with the atomics of other blocks."""
    slots, size = shadow.enter(shadow.strong_writes, wave), wave.geometry.block_size
    cells, threads = shadow.cells(access)
    wave.budget.charge(48, len(cells))
    for earlier in (slot[cells] for slot in slots):
        racing = wave.order.unordered(earlier, threads, False, since)
        blocks = wave.order.thread_of(earlier[racing]) // size
        if len(racing := racing[blocks != threads[racing] // size]):
            return report(wave, site, access, int(threads[racing[0]]), int(earlier[racing[0]]))


def _check_parts(wave: "Wave", site: Site, access: RegionAccess, shadow: ShadowMemory, since: int) -> None:
    """A word that one thread stored in parts is not flag and value in one: its earlier part is data."""
    latest = shadow.enter(shadow.strong_writes, wave)[0]
    cells, threads = shadow.cells(access)
    wave.budget.charge(40, len(cells))
    parts = site.item // shadow.cell
    stamps = latest[cells].reshape(-1, parts)
    first, last = stamps.min(axis=1), stamps.max(axis=1)
    is_split = (first != last) & ((first ^ last) & THREAD_MASK == 0) & (first >> TICK_SHIFT > since)
    for tick in np.unique(first[is_split] >> TICK_SHIFT).tolist():
        writer = wave.order.sites[tick]
        if writer.width >= site.item:
            continue
        words = np.flatnonzero(is_split & (first >> TICK_SHIFT == tick))
        readers = threads[words * parts]
        if len(racing := wave.order.unordered(first[words], readers, False, since)):
            report(wave, site, access, int(readers[racing[0]]), int(first[words[racing[0]]]))
        elif site.item == site.width:
            offsets = access.offsets()[words] + shadow.cell * stamps[words].argmin(axis=1)
            footprint = access.footprint.subset(words, offsets)
            part = RegionAccess(access.region, footprint, footprint.low, writer.width)
            _list(wave, part, shadow, shadow.received, wave.order.tick(site), since)


def _list(
    wave: "Wave", access: RegionAccess, shadow: ShadowMemory, log: AccessLog, tick: int, since: int
) -> None:
    log.record(access, tick, since)
    log.listed.append((access, (tick << TICK_SHIFT) + wave.first_thread))
    log.listed_size += access.lanes.size + 256
    if log.listed_size > min(MAX_LISTED, MAX_LISTED_IN_ALL // len(wave.memory.regions)):
        shadow.enter(log, wave)


def _unchanged(wave: "Wave", site: Site, access: RegionAccess, payload: Array | None) -> Array | None:
    """Which threads of a store instruction write what is already there; None if none does."""
    if payload is None or not site.registers:
        return None
    wave.budget.charge(4, access.lanes.size)
    same = _are_equal(access.read(), payload)
    if some(same) and access.region.unset is not None:
        same = same & _are_equal(access.gather(access.region.unset), np.zeros(1, payload.dtype))
    return spread(same, access.lanes.size) if some(same) else None


def _are_equal(a: Array, b: Array) -> Array:
    if a.itemsize < WIDEST:
        return a == b.view(a.dtype)
    return (a.real.view("u8") == b.real.view("u8")) & (a.imag.view("u8") == b.imag.view("u8"))


def unpublished(wave: "Wave", site: Site, access: RegionAccess) -> Array | None:
    """[thread, item]: the stamp of a strong write that a read of data is not ordered after, or else 0.

    A read of what was duly published is remembered: a later write must be ordered after it in turn.
    """
    region, shadow = access.region, access.region.shadow
    order, is_shared = wave.order, region.space == "shared"
    since = order.since(region)
    if (
        shadow is None
        or not shadow.strong_writes.may_touch(access, since)
        or (is_shared and not order.has_fenced)
    ):
        return None
    if site.item < shadow.cell:
        shadow.refine(site.item, wave)
    slots = shadow.enter(shadow.strong_writes, wave)
    cells, threads = shadow.cells(access)
    wave.budget.charge(80, len(cells))
    stamps = np.zeros(len(cells), np.int64)
    for earlier in (slot[cells] for slot in reversed(slots)):
        racing = order.unordered(earlier, threads, False, since)
        if is_shared:  # it keeps its order unfenced, so only a fenced write's wrong signal is a fault
            racing = racing[order.lack_only_the_signal(earlier[racing], threads[racing])]
        stamps[racing] = earlier[racing]
    # What was written in one word with a flag came with the flag.
    with_flag = (stamps > 0) & site.is_flag
    if shadow.polled is not None:
        for tick in np.unique(stamps[stamps > 0] >> TICK_SHIFT).tolist():
            width, where = order.sites[tick].width, np.flatnonzero(stamps >> TICK_SHIFT == tick)
            words = cells[where] * shadow.cell // width * width - region.base % WIDEST
            words = words % region.stride if is_shared else words
            with_flag[where] |= shadow.polled[words[:, None] + np.arange(width)].any(axis=1)
    stamps[with_flag] = 0
    if not is_shared:
        is_published = (slots[0][cells] != 0) & (stamps == 0)
        is_published &= ~(with_flag & site.is_rechecked)  # if it was replaced, so was its flag
        if some(received := is_published.reshape(access.lanes.size, -1).all(axis=1)):
            _list(wave, access.subset(received), shadow, shadow.received, order.tick(site), since)
    return stamps.reshape(access.lanes.size, len(site.registers), -1).max(axis=2) if some(stamps) else None


def land(wave: "Wave", site: Site, access: RegionAccess) -> None:
    """An asynchronous copy has been waited for: only now do its bytes count as written."""
    shadow, order = access.region.shadow, wave.order
    assert shadow is not None and shadow.writes.last is not None
    tick = order.tick(site)
    shadow.writes.record(access, tick, order.horizon)
    cells, threads = shadow.cells(access)
    shadow.writes.last[cells] = order.stamps(threads, tick)


def _check(
    wave: "Wave",
    site: Site,
    access: RegionAccess,
    shadow: ShadowMemory,
    log: AccessLog,
    since: int,
    payload: Array | None,
    unchanged: Array | None,
) -> list[Array]:
    """Report a race with `log`. Returns the (cell, thread) of earlier writes that this one only repeats."""
    cells, threads = shadow.cells(access)
    agreed = []
    for slot in shadow.enter(log, wave):
        wave.budget.charge(24, len(cells))
        earlier = slot.take(cells)
        racing = wave.order.unordered(earlier, threads, log.are_reads, since)
        if unchanged is not None and log.are_reads:
            racing = racing[~unchanged[racing // (access.width // shadow.cell)]]
        if len(racing) and log in (shadow.strong_writes, shadow.strong_reads) and site.operation == "store":
            # A thread that has seen the result of these atomics may reset their counter.
            racing = racing[~wave.order.has_seen(threads[racing], earlier[racing] >> TICK_SHIFT)]
        if len(racing) and log is shadow.writes:
            wave.budget.charge(80, len(cells))
            if payload is not None:
                old, new = (_by_cell(values, access, shadow)[racing] for values in (access.read(), payload))
                repeats = (old == new).all(axis=1)
                agreed.append(_pairs(cells[racing[repeats]], earlier[racing[repeats]]))
                racing = racing[~repeats]
            for tick in shadow.joint.keys() & set(np.unique(earlier[racing] >> TICK_SHIFT).tolist()):
                mine = _pairs(cells[racing], wave.order.stamps(threads[racing], 0))
                wave.budget.charge(80, len(shadow.joint[tick]))
                took_part = np.isin(mine, shadow.joint[tick]) & (earlier[racing] >> TICK_SHIFT == tick)
                racing = racing if site.operation != "load" else racing[~took_part]
        if len(racing):
            # A pair from two warps, if there is one, does not suggest that a warp barrier would do.
            others = wave.order.thread_of(earlier[racing])
            position = racing[np.argmax(others // WARP_SIZE != threads[racing] // WARP_SIZE)]
            report(wave, site, access, int(threads[position]), int(earlier[position]))
    return agreed


def _write(
    wave: "Wave", site: Site, access: RegionAccess, shadow: ShadowMemory, tick: int, payload: Array
) -> list[Array]:
    """Enter a plain write. Its threads may share a cell only if they write the same value to it."""
    if shadow.writes.last is None:
        shadow.writes.last = shadow.blank()
    cells, threads = shadow.cells(access)
    wave.budget.charge(16, len(cells))
    stamps = wave.order.stamps(threads, tick)
    shadow.writes.last[cells] = stamps
    winners = shadow.writes.last.take(cells)
    lost = np.flatnonzero(winners != stamps)
    if not len(lost):
        return []
    if len(payload) > 1 and wave.report.wants("race", site.line):
        wave.budget.charge(80, len(cells))
        values, each = _by_cell(payload, access, shadow), access.width // shadow.cell
        conflicting = np.searchsorted(stamps, winners[lost]) + lost % each
        differing = lost[(values[lost] != values[conflicting]).any(axis=1)]
        if len(differing):
            report(wave, site, access, int(threads[differing[0]]), int(winners[differing[0]]))
    return [_pairs(cells[lost], stamps[lost])]


def _hand_off(wave: "Wave", site: Site, access: RegionAccess, shadow: ShadowMemory) -> None:
    lanes, order = access.lanes, wave.order
    wave.budget.charge(30 if order.has_fenced else 6, lanes.size)
    signals = order.has_fenced and not site.only_reads
    hears = (
        shadow.strong_writes.latest if site.only_reads else site.operation == "atomic" and site.result_used
    )
    if not (signals or hears):
        return
    order.tidy()
    cells = shadow.cells(access)[0].reshape(lanes.size, -1)
    if signals:
        if shadow.released is None:
            shadow.released = order.hold(shadow.cell_count, shadow.is_lasting)
        shadow.released[cells] = order.signal(lanes, cells[:, 0], shadow.released[cells].max(axis=1))[:, None]
    if not hears:
        return
    if site.only_reads:
        seen = shadow.enter(shadow.strong_writes, wave)[0].take(cells).max(axis=1) >> TICK_SHIFT
        order.seen[lanes.threads] = np.maximum(order.seen[lanes.threads], seen)
    else:
        order.seen[lanes.threads] = order.now
    for clocks in () if shadow.released is None else shadow.released.take(cells.T):
        order.hear(lanes.threads, clocks, site.acquires)


def _by_cell(values: Array, access: RegionAccess, shadow: ShadowMemory) -> Array:
    """The bytes of each thread's value, with a row for each cell."""
    return np.ascontiguousarray(spread(values, access.lanes.size)).view(np.uint8).reshape(-1, shadow.cell)


def _pairs(cells: Array, stamps: Array) -> Array:
    return (cells << TICK_SHIFT) | (stamps & THREAD_MASK)


def report(wave: "Wave", site: Site, access: RegionAccess, thread: int, earlier: int) -> None:
    tick, other = earlier >> TICK_SHIFT, wave.order.thread_of(earlier)
    is_signalled = wave.order.has_heard_another(thread, other, tick)
    diagnostics.race(wave, access, site, thread, wave.order.sites[tick], other, is_signalled)
