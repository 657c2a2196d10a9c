"""Find races: two accesses to the same bytes, one of them a write, with nothing to order them.

Running threads in lockstep hides a missing barrier, so each array keeps the stamps of its latest
accesses. Reads are only listed, and entered cell by cell when a write to the same range calls for it:
a tile that is read between two barriers costs next to nothing.
"""

from typing import TYPE_CHECKING

import numpy as np

from kernellab.core.evidence import WARP_SIZE
from kernellab.emulator import diagnoses
from kernellab.emulator.lanes import Array, some, spread
from kernellab.emulator.memory import WIDEST, Piece, Region, Site
from kernellab.emulator.ordering import THREAD_MASK, TICK_SHIFT

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

MAX_LISTED = 1 << 22  # threads' accesses that may wait in one list
MAX_LISTED_IN_ALL = 1 << 26
MAX_JOINT_WRITES = 64


class Trail:
    """The latest accesses of one kind to each cell: the last, and the last by some other thread."""

    def __init__(self, are_reads: bool) -> None:
        self.are_reads = are_reads
        self.last: Array | None = None
        self.other: Array | None = None
        self.listed: list[tuple[Piece, int]] = []  # with the stamp of the wave's thread 0
        self.listed_size = 0
        self.latest = 0
        self.low, self.high = 0, 0  # the range of offsets that is touched

    def note(self, piece: Piece, tick: int, since: int) -> None:
        low, high = piece.start, piece.start + piece.footprint.span + piece.width
        if self.latest <= since:
            self.listed.clear()
            self.listed_size, self.low, self.high = 0, low, high
        else:
            self.low, self.high = min(self.low, low), max(self.high, high)
        self.latest = tick

    def may_touch(self, piece: Piece, since: int) -> bool:
        end = piece.start + piece.footprint.span + piece.width
        return self.latest > since and piece.start < self.high and self.low < end


class History:
    """The accesses of one launch to one region, in cells as wide as its narrowest access."""

    def __init__(self, region: Region) -> None:
        self.nbytes = len(region.data) + 2 * WIDEST
        self.cell = WIDEST
        self.reads, self.strong_reads = Trail(True), Trail(True)
        self.writes, self.strong_writes = Trail(False), Trail(False)
        # For writes on which several threads agreed, by tick: each (cell, thread) that `writes` left out.
        self.joint: dict[int, Array] = {}

    def refine(self, width: int, wave: "Wave") -> None:
        factor, self.cell = self.cell // width, width
        self.joint.clear()
        for trail in (self.reads, self.strong_reads, self.writes, self.strong_writes):
            if trail.last is not None:
                trail.last = trail.last.repeat(factor)
                wave.budget.charge(8, len(trail.last))
            if trail.other is not None:
                trail.other = trail.other.repeat(factor)

    def blank(self) -> Array:
        return np.zeros(self.nbytes // WIDEST * (WIDEST // self.cell), np.int64)

    def cells(self, piece: Piece) -> tuple[Array, Array]:
        """The cells that an access covers, and the thread that touches each."""
        lanes = piece.footprint.lanes
        first = (piece.start + piece.region.base % WIDEST) // self.cell
        cells = spread(piece.footprint.index(piece.region, self.cell) + first, lanes.size)
        each = piece.width // self.cell
        if each == 1:
            return cells, lanes.threads
        return (cells[:, None] + np.arange(each)).ravel(), lanes.threads.repeat(each)

    def enter(self, trail: Trail, wave: "Wave") -> None:
        """Move a trail's listed accesses into its cells."""
        if trail.last is None:
            trail.last = self.blank()
        for piece, origin in trail.listed:
            cells, threads = self.cells(piece)
            wave.budget.charge(24, len(cells))
            stamps = threads + origin
            before = trail.last.take(cells)
            trail.last[cells] = stamps
            after = trail.last.take(cells)
            displaced = (before != 0) & ((before ^ after) & THREAD_MASK != 0) if some(before) else None
            crowded = after != stamps
            for mask, kept in ((displaced, before), (crowded, stamps)):
                if mask is not None and some(mask):
                    if trail.other is None:
                        trail.other = self.blank()
                    # Backwards, so that the lowest thread stays: the farthest from the one in `last`.
                    where = np.flatnonzero(mask)[::-1].copy()
                    trail.other[cells[where]] = kept[where]
        trail.listed.clear()
        trail.listed_size = 0


def track(wave: "Wave", site: Site, piece: Piece, payload: Array | None = None) -> None:
    """Check an access against those before it, and remember it. A store has yet to put its `payload`."""
    region, order = piece.region, wave.order
    history = region.history
    if history is None:
        history = region.history = History(region)
    if piece.width < history.cell:
        history.refine(piece.width, wave)
    since = order.horizon if region.space == "shared" else order.grid_barrier
    tick = order.tick(site)
    rivals: tuple[Trail, ...]
    if site.operation == "load":
        own = history.strong_reads if site.strong else history.reads
        rivals = (history.writes,) if site.strong else (history.writes, history.strong_writes)
    elif site.strong:
        own, rivals = history.strong_writes, (history.writes, history.reads)
    else:
        own, rivals = (
            history.writes,
            (history.reads, history.writes, history.strong_writes, history.strong_reads),
        )
    agreed: list[Array] = []
    for trail in rivals:
        if trail.may_touch(piece, since) and wave.report.wants("race", site.line):
            agreed += _check(wave, site, piece, history, trail, since, payload)
    own.note(piece, tick, since)
    if own is history.writes and payload is not None:
        agreed += _write(wave, site, piece, history, tick, payload)
    else:
        own.listed.append((piece, (tick << TICK_SHIFT) + order.first_thread))
        own.listed_size += piece.footprint.lanes.size + 256
        if own.listed_size > min(MAX_LISTED, MAX_LISTED_IN_ALL // len(wave.memory.regions)):
            history.enter(own, wave)
    if agreed:
        history.joint[tick] = np.concatenate(agreed)
        if len(history.joint) > MAX_JOINT_WRITES:
            del history.joint[next(iter(history.joint))]
    if site.strong and order.has_handoffs:
        _hand_off(wave, site, piece, history)


def land(wave: "Wave", site: Site, piece: Piece) -> None:
    """An asynchronous copy has been waited for: only now do its bytes count as written."""
    history, order = piece.region.history, wave.order
    assert history is not None and history.writes.last is not None
    tick = order.tick(site)
    history.writes.note(piece, tick, order.horizon)
    cells, threads = history.cells(piece)
    history.writes.last[cells] = order.stamps(threads, tick)


def _check(
    wave: "Wave", site: Site, piece: Piece, history: History, trail: Trail, since: int, payload: Array | None
) -> list[Array]:
    """Report a race with `trail`. Returns the (cell, thread) of earlier writes that this one only repeats."""
    history.enter(trail, wave)
    cells, threads = history.cells(piece)
    agreed = []
    for slot in (trail.last, trail.other):
        if slot is None:
            continue
        wave.budget.charge(24, len(cells))
        earlier = slot.take(cells)
        racing = wave.order.unordered(earlier, threads, trail.are_reads, since)
        if len(racing) and trail is history.strong_writes and site.operation == "store":
            # A thread that has seen the result of these atomics may reset their counter.
            racing = racing[~wave.order.has_seen(threads[racing], earlier[racing] >> TICK_SHIFT)]
        if len(racing) and trail is history.writes:
            wave.budget.charge(80, len(cells))
            if payload is not None:
                same = (
                    _by_cell(piece.gather(piece.region.data), piece, history)[racing]
                    == (_by_cell(payload, piece, history)[racing])
                )
                repeats = same.all(axis=1)
                agreed.append(_pairs(cells[racing[repeats]], earlier[racing[repeats]]))
                racing = racing[~repeats]
            for tick in history.joint.keys() & set(np.unique(earlier[racing] >> TICK_SHIFT).tolist()):
                mine = _pairs(cells[racing], wave.order.stamps(threads[racing], 0))
                wave.budget.charge(80, len(history.joint[tick]))
                took_part = np.isin(mine, history.joint[tick]) & (earlier[racing] >> TICK_SHIFT == tick)
                racing = racing if site.operation != "load" else racing[~took_part]
        if len(racing):
            # A pair from two warps, if there is one, does not suggest that a warp barrier would do.
            others = (earlier[racing] & THREAD_MASK) - wave.first_thread
            position = racing[np.argmax(others // WARP_SIZE != threads[racing] // WARP_SIZE)]
            _report(wave, site, piece, int(threads[position]), int(earlier[position]))
    return agreed


def _write(
    wave: "Wave", site: Site, piece: Piece, history: History, tick: int, payload: Array
) -> list[Array]:
    """Enter a plain write. Its threads may share a cell only if they write the same value to it."""
    if history.writes.last is None:
        history.writes.last = history.blank()
    cells, threads = history.cells(piece)
    wave.budget.charge(16, len(cells))
    stamps = wave.order.stamps(threads, tick)
    history.writes.last[cells] = stamps
    winners = history.writes.last.take(cells)
    lost = np.flatnonzero(winners != stamps)
    if not len(lost):
        return []
    if len(payload) > 1 and wave.report.wants("race", site.line):
        wave.budget.charge(80, len(cells))
        values, each = _by_cell(payload, piece, history), piece.width // history.cell
        rivals = np.searchsorted(stamps, winners[lost]) + lost % each
        differing = lost[(values[lost] != values[rivals]).any(axis=1)]
        if len(differing):
            _report(wave, site, piece, int(threads[differing[0]]), int(winners[differing[0]]))
    return [_pairs(cells[lost], stamps[lost])]


def _hand_off(wave: "Wave", site: Site, piece: Piece, history: History) -> None:
    lanes, order = piece.footprint.lanes, wave.order
    wave.budget.charge(30 if order.has_fenced else 6, lanes.size)
    if site.operation != "load":
        order.signal(lanes)
        if site.operation == "atomic" and site.result_used:
            order.acquire(lanes.threads, order.now)
    elif history.strong_writes.latest:
        history.enter(history.strong_writes, wave)
        assert history.strong_writes.last is not None
        seen = history.strong_writes.last.take(history.cells(piece)[0]) >> TICK_SHIFT
        order.acquire(lanes.threads, seen.reshape(lanes.size, -1).max(axis=1))


def _by_cell(values: Array, piece: Piece, history: History) -> Array:
    """The bytes of each thread's value, with a row for each cell."""
    return (
        np.ascontiguousarray(spread(values, piece.footprint.lanes.size))
        .view(np.uint8)
        .reshape(-1, history.cell)
    )


def _pairs(cells: Array, stamps: Array) -> Array:
    return (cells << TICK_SHIFT) | (stamps & THREAD_MASK)


def _report(wave: "Wave", site: Site, piece: Piece, thread: int, earlier: int) -> None:
    other_site = wave.order.sites[earlier >> TICK_SHIFT]
    assert other_site is not None
    diagnoses.race(wave, piece, site, thread, other_site, (earlier & THREAD_MASK) - wave.first_thread)
