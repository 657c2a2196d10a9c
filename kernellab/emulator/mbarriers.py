"""The mbarriers of a wave: their phases, the arrivals and bytes that each waits for, and the clocks they carry.

A copy moves its data at once, but its bytes count only when some thread cannot go on without them. So a wait for
the wrong phase passes, as it would on a card, and the read after it is found.
"""

from typing import TYPE_CHECKING

import numpy as np

from kernellab.emulator import diagnostics
from kernellab.emulator.budget import Halt
from kernellab.emulator.clocks import distinct
from kernellab.emulator.lanes import Array, Lanes, some
from kernellab.emulator.memory import Region, RegionAccess, Site
from kernellab.emulator.ordering import HappensBefore

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

_STATE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "phase",  # how many have ended
            "expected",  # arrivals in each phase; 0 until it is initialized
            "pending",
            "announced",  # bytes, in this phase
            "missing",  # of those; below 0 if more have come
            "travelling",  # bytes of copies that have yet to count
            "oldest",  # the tick of the first of those copies
            "announced_at",  # a tick
            "ended",  # the tick that the last phase vouches for
            "ended_before",  # and the one before it
        )
    ]
)


class Mbarriers:
    """An mbarrier's number is its place's, times the wave's blocks, plus its block. Place 0 is no address."""

    def __init__(self, order: HappensBefore) -> None:
        self.order, self.blocks = order, order.geometry.blocks
        self.places: dict[tuple[Region | None, int], int] = {(None, 0): 0}
        self.state = np.zeros(16 * self.blocks, _STATE)
        # The clocks of all arrivals so far, and of those up to the end of the last phase.
        self.gathered, self.published = order.hold(len(self.state)), order.hold(len(self.state))
        # Of each thread's last test: the mbarrier, the tick, and whether it failed.
        self.tested, self.tested_at = np.zeros((2, order.geometry.size), np.int64)
        self.is_waiting = np.zeros(order.geometry.size, bool)

    def numbers(self, access: RegionAccess) -> Array:
        offsets, inverse = distinct(access.offsets())
        places = [
            self.places.setdefault((access.region, offset), len(self.places)) for offset in offsets.tolist()
        ]
        if (known := len(self.state)) < len(self.places) * self.blocks:
            size = 2 * len(self.places) * self.blocks
            self.state = np.concatenate([self.state, np.zeros(size - known, _STATE)])
            before = self.gathered, self.published
            self.gathered, self.published = self.order.hold(size), self.order.hold(size)
            self.gathered[:known], self.published[:known] = before
        return np.array(places)[inverse] * self.blocks + access.footprint.owners

    def engines(self, numbers: Array) -> Array:
        return self.order.mbarrier_engine(numbers % self.blocks, numbers // self.blocks)

    def initialize(self, numbers: Array, counts: Array) -> None:
        self.state[numbers] = self.gathered[numbers] = self.published[numbers] = 0
        self.state["expected"][numbers] = self.state["pending"][numbers] = counts

    def catch_up(self, wave: "Wave", numbers: Array) -> None:
        """Before the next phase gets an arrival or an announcement, end one that lacks only its bytes."""
        if some(full := self.state["pending"][numbers] == 0):
            self._deliver(wave, numbers[full])

    def announce(self, site: Site, numbers: Array, sizes: Array) -> None:
        for field in ("announced", "missing"):
            np.add.at(self.state[field], numbers, sizes)
        self.state["announced_at"][numbers] = self.order.tick(site)

    def count_bytes(self, wave: "Wave", numbers: Array, sizes: Array) -> None:
        np.subtract.at(self.state["missing"], numbers, sizes)
        self.end_phases(wave, distinct(numbers)[0])

    def send(self, wave: "Wave", lanes: Lanes, numbers: Array, sizes: Array, tick: int) -> None:
        """Copies that began at `tick` are on their way."""
        self.state["oldest"][numbers[self.state["travelling"][numbers] == 0]] = tick
        np.add.at(self.state["travelling"], numbers, sizes)
        self.order.arrive(lanes, numbers, self.gathered)
        wave.changes += 1

    def carry(self, numbers: Array, engines: Array) -> None:
        """The present phase of each mbarrier vouches for all that an engine has begun."""
        self.gathered[numbers] = self.order.clocks.raised(
            self.gathered[numbers], engines, self.order.now, numbers
        )

    def arrive(
        self, wave: "Wave", site: Site, lanes: Lanes, numbers: Array, counts: Array, drops: bool
    ) -> None:
        state, (barriers, inverse) = self.state, distinct(numbers)
        totals = np.bincount(inverse, counts).astype(np.int64)
        is_set_up = (state["expected"][barriers] > 0) & (wave.budget.mode != "sample")
        if some(excess := is_set_up & (totals > state["pending"][barriers])):
            which = int(excess.argmax())
            number, thread = int(barriers[which]), int(lanes.threads[(inverse == which).argmax()])
            details = self.details(number) | {"arrivals": int(totals[which])}
            diagnostics.report(wave, "too-many-arrivals", site.line, thread, **details)
            raise Halt
        self.order.arrive(lanes, numbers, self.gathered)
        state["pending"][barriers] -= totals * is_set_up
        self.end_phases(wave, barriers[is_set_up], totals[is_set_up] * drops)

    def end_phases(self, wave: "Wave", barriers: Array, dropped: Array | int = 0) -> None:
        """Of those among these distinct mbarriers that wait for nothing more."""
        state, order = self.state, self.order
        wave.changes += 1
        is_over = (state["pending"][barriers] == 0) & (state["missing"][barriers] == 0)
        is_over &= state["expected"][barriers] > 0
        state["expected"][barriers] -= dropped
        if not len(over := barriers[is_over]):
            return
        state["phase"][over] += 1
        state["pending"][over], state["announced"][over] = state["expected"][over], 0
        if order.has_handoffs:
            ticks = np.where(state["travelling"][over] > 0, state["oldest"][over] - 1, order.now)
            state["ended_before"][over], state["ended"][over] = state["ended"][over], ticks
            self.published[over] = order.clocks.raised(self.gathered[over], self.engines(over), ticks, over)

    def _deliver(self, wave: "Wave", numbers: Array) -> None:
        if len(numbers := numbers[self.state["travelling"][numbers] > 0]):
            barriers = distinct(numbers)[0]
            self.state["missing"][barriers] -= self.state["travelling"][barriers]
            self.state["travelling"][barriers] = 0
            self.end_phases(wave, barriers)

    def test(
        self, wave: "Wave", site: Site, threads: Array, numbers: Array, parities: Array, by_parity: bool
    ) -> Array:
        """Whether the phase of each thread's parity is over. A sample skips turns, and has no data to wait for."""
        if wave.budget.mode == "sample":
            return np.ones(len(threads), bool)
        phase = self.state["phase"]
        passed = (phase[numbers] & 1 != parities) | (numbers < self.blocks)
        wave.should_step_aside |= self._acquire(threads[passed], numbers[passed], by_parity)
        if not passed.all():
            self._deliver(wave, numbers[~passed])
            if some(late := ~passed & (phase[numbers] & 1 != parities)):
                self._acquire(threads[late], numbers[late], by_parity)
                passed |= late
        self.tested[threads], self.tested_at[threads] = numbers, self.order.tick(site)
        self.is_waiting[threads] = ~passed
        return passed

    def _acquire(self, threads: Array, numbers: Array, by_parity: bool) -> bool:
        """Returns whether some thread has waited for a phase that it knew to be over."""
        if not self.order.has_handoffs or not len(threads):
            return False
        clocks, known = self.published[numbers], self.order.known(threads, self.engines(numbers))
        if by_parity:
            # A thread that has not heard of the phase before this one could have passed two phases ago.
            clocks = clocks * (known >= self.state["ended_before"][numbers])
        self.order.hear(threads, clocks)
        return by_parity and some((known >= self.state["ended"][numbers]) & (clocks != 0))

    def name(self, number: int, prefix: str = "") -> dict[str, int | str]:
        region, offset = list(self.places)[number // self.blocks]
        if region is None:
            return {}
        place = {f"{prefix}mbarrier_offset": offset} if region.size > 8 else {}
        return {f"{prefix}mbarrier": region.name, **place}

    def details(self, number: int) -> dict[str, int | str]:
        state, name = self.state[number], self.name(number)
        counts = {field: int(state[field]) for field in ("phase", "expected", "pending", "announced")}
        return {
            **name,
            **counts,
            "array": name["mbarrier"],
            "bytes": int(state["announced"] - state["missing"]),
        }

    def report_deadlock(self, wave: "Wave", threads: Array) -> None:
        """These threads wait for ever. A wrong count of bytes is the cause, if there is one."""
        state, sites = self.state[self.tested[threads]], self.order.sites
        lacks_bytes = (state["pending"] == 0) & (state["missing"] != 0)
        is_begun = state["pending"] < state["expected"]
        position = int((lacks_bytes if some(lacks_bytes) else is_begun).argmax())
        thread = int(threads[position])
        details = self.details(int(self.tested[thread]))
        line = sites[self.tested_at[thread]].line
        if some(lacks_bytes):
            details |= diagnostics.other(wave, sites[state["announced_at"][position]].line)
            diagnostics.report(wave, "byte-count", line, thread, **details)
            return
        blocks = wave.geometry.block
        others = threads[(blocks[threads] == blocks[thread]) & (self.tested[threads] != self.tested[thread])]
        for other in others[:1].tolist():
            details |= diagnostics.other(wave, sites[self.tested_at[other]].line, other)
            details |= self.name(int(self.tested[other]), "other_")
        diagnostics.report(wave, "deadlock", line, thread, cause="mbarrier", **details)
