"""Sets of threads, and their registers.

Every value is a one-dimensional array with one element for each thread of a group, or a single element
when all agree. Values are never changed in place, so registers may share them.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from kernellab.core.evidence import WARP_SIZE, WARPGROUP_SIZE

if TYPE_CHECKING:
    from kernellab.emulator.memory import Footprint
    from kernellab.emulator.wave import Wave

Array = np.ndarray[Any, Any]
FULL_MASK = 0xFFFFFFFF
WHOLE_WARP = np.full(1, FULL_MASK, np.uint32)
ZEROS = {1: np.zeros(1, bool), **{bits: np.zeros(1, f"u{bits // 8}") for bits in (8, 16, 32, 64)}}
NO_MARK = ZEROS[64]  # see `marks`


def some(mask: Array) -> bool:
    """`mask.any()`, at a fraction of its cost on short arrays."""
    return bool(np.count_nonzero(mask))


def spread(value: Array, size: int) -> Array:
    """One element for each thread, even if all agree."""
    return value if len(value) == size else value.repeat(size)


def pick(value: Array, chosen: Array | slice) -> Array:
    return value if len(value) == 1 else value[chosen]


def run_starts(keys: Array) -> Array:
    """True where a run of equal keys begins."""
    starts = np.empty(len(keys), bool)
    starts[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


class Geometry:
    """The block, warp and lane of each thread of a wave. Threads are numbered block by block."""

    def __init__(self, blocks: int, block_size: int) -> None:
        self.blocks = blocks
        self.block_size = block_size
        self.size = blocks * block_size
        self.warps_per_block = -(-block_size // WARP_SIZE)
        self.warps = blocks * self.warps_per_block
        self.threads = np.arange(self.size)
        self.block = np.arange(blocks).repeat(block_size)
        self.rank = np.tile(np.arange(block_size), blocks)
        self.lane = self.rank & (WARP_SIZE - 1)
        self.warp = self.block * self.warps_per_block + (self.rank >> 5)
        self.specials: dict[str, Array] = {}  # the special registers that are the same in every wave


class Lanes:
    """Some threads of a wave, in ascending order."""

    def __init__(self, geometry: Geometry, threads: Array) -> None:
        self.geometry = geometry
        self.threads = threads
        self.size = len(threads)
        self.is_everyone = self.size == geometry.size

    def of(self, per_thread: Array) -> Array:
        """These threads' part of a value of the whole wave."""
        return per_thread if self.is_everyone or len(per_thread) == 1 else per_thread.take(self.threads)

    def subset(self, chosen: Array | slice) -> "Lanes":
        if isinstance(chosen, slice) or chosen.dtype != bool:
            return type(self)(self.geometry, self.threads[chosen])
        places = chosen.nonzero()[0]  # indexing by a mask is slow where it alternates
        return type(self)(self.geometry, places if self.is_everyone else self.threads.take(places))

    @cached_property
    def block(self) -> Array:
        return self.of(self.geometry.block)

    @cached_property
    def warp(self) -> Array:
        return self.of(self.geometry.warp)

    @cached_property
    def lane(self) -> Array:
        return self.of(self.geometry.lane)

    @cached_property
    def warps(self) -> int:
        if self.is_everyone:
            return self.geometry.warps
        return int(np.count_nonzero(self.warp[1:] != self.warp[:-1])) + 1

    @cached_property
    def blocks(self) -> int:
        if self.is_everyone:
            return self.geometry.blocks
        return int(np.count_nonzero(self.block[1:] != self.block[:-1])) + 1

    @cached_property
    def whole_warps(self) -> bool:
        return self.size == self.warps * WARP_SIZE

    @cached_property
    def in_whole_warpgroup(self) -> Array:
        """For each thread, whether all of its warpgroup is here."""
        first = self.threads - self.of(self.geometry.rank) % WARPGROUP_SIZE
        sizes = np.diff(np.flatnonzero(run_starts(first)), append=self.size)
        return (sizes == WARPGROUP_SIZE).repeat(sizes)

    @cached_property
    def whole_blocks(self) -> bool:
        return self.size == self.blocks * self.geometry.block_size

    @cached_property
    def row(self) -> Array:
        """Each thread's warp, counting only the warps that have a thread here."""
        return self.warp if self.is_everyone else np.cumsum(run_starts(self.warp)) - 1

    @cached_property
    def row_starts(self) -> Array:
        return np.flatnonzero(run_starts(self.warp))

    @cached_property
    def bit(self) -> Array:
        return np.uint32(1) << self.lane.astype(np.uint32)

    @cached_property
    def present(self) -> Array:
        """For each thread, the mask of its warp's lanes that are here."""
        return WHOLE_WARP if self.whole_warps else self.across_warp(np.bitwise_or, self.bit)

    def across_warp(self, combine: np.ufunc, value: Array) -> Array:
        """For each thread, `value` reduced over its warp's threads that are here."""
        return combine.reduceat(spread(value, self.size), self.row_starts, dtype=value.dtype)[self.row]

    def across_team(self, masks: Array, combine: np.ufunc, value: Array) -> Array:
        """For each thread, `value` reduced over the threads of its warp that have the same mask."""
        if len(masks) == 1:
            return self.across_warp(combine, value)
        return self.across(self.warp << WARP_SIZE | masks, combine, value)

    def across(self, keys: Array, combine: np.ufunc, value: Array) -> Array:
        """For each thread, `value` reduced over the threads that have the same key."""
        order = np.argsort(keys, kind="stable")
        starts = run_starts(keys[order])
        pooled = combine.reduceat(spread(value, self.size)[order], np.flatnonzero(starts), dtype=value.dtype)
        result = np.empty(self.size, value.dtype)
        result[order] = pooled[np.cumsum(starts) - 1]
        return result

    def table(self, value: Array, absent: int) -> Array:
        """`value` with a row for each warp and a column for each lane."""
        if self.whole_warps:
            return spread(value, self.size).reshape(-1, WARP_SIZE)
        table = np.full((self.warps, WARP_SIZE), absent, value.dtype)
        table[self.row, self.lane] = value
        return table


class RepeatedLanes(Lanes):
    """A thread is here once for each piece of a copy or a product that it has started."""

    def __init__(self, geometry: Geometry, threads: Array) -> None:
        super().__init__(geometry, threads)
        self.is_everyone = False


class RegisterFile:
    """The registers of a whole wave, as they were when each thread's group last broke up."""

    def __init__(self, size: int, bits: Sequence[int]) -> None:
        self.size = size
        self.bits = bits
        self.arrays: dict[int, Array] = {}
        self.private: set[int] = set()  # arrays that nothing else refers to, which may be changed in place

    def zero(self, register: int) -> Array:
        """Beside each register r is a mark, numbered ~r, of whether its value is undefined."""
        return ZEROS[self.bits[register]] if register >= 0 else NO_MARK

    def read(self, register: int, lanes: Lanes) -> Array:
        stored = self.arrays.get(register)
        if stored is None:
            return self.zero(register)
        if lanes.is_everyone:
            self.private.discard(register)
        return lanes.of(stored)

    def write(self, register: int, lanes: Lanes, value: Array, no_one_else: bool) -> None:
        if lanes.is_everyone or (no_one_else and len(value) == 1):
            self.arrays[register] = value
            self.private.discard(register)
            return
        stored = self.arrays.get(register, self.zero(register))
        if register not in self.private:
            if len(stored) == len(value) == 1 and stored.tobytes() == value.tobytes():
                return
            stored = self.arrays[register] = stored.repeat(self.size) if len(stored) == 1 else stored.copy()
            self.private.add(register)
        stored[lanes.threads] = value.view(stored.dtype)


class Values(dict[int, Array]):
    """A group's registers, fetched from the register file when first read."""

    __slots__ = ("file", "lanes")

    def __init__(self, file: RegisterFile, lanes: Lanes) -> None:
        self.file = file
        self.lanes = lanes

    def __missing__(self, register: int) -> Array:
        value = self[register] = self.file.read(register, self.lanes)
        return value


class Group:
    """Threads, of any number of blocks, that are at the same instruction and run it together."""

    __slots__ = ("footprints", "lanes", "normal", "size", "values", "wave", "written")

    def __init__(self, wave: "Wave", lanes: Lanes) -> None:
        self.wave = wave
        self.lanes = lanes
        self.size = lanes.size
        self.values = Values(wave.registers, lanes)
        self.written: set[int] = set()
        self.footprints: dict[int, Footprint] = {}  # by the identity of an array of addresses
        self.normal: dict[int, Array] = {}  # the values of registers that are known to hold no subnormal

    def subset(self, chosen: Array) -> "Group":
        """Some of the threads, without the registers that this group has not saved."""
        return Group(self.wave, self.lanes.subset(chosen))

    def save(self, registers: Iterable[int]) -> int:
        """Put the changed ones of these registers into the register file, and say how many they were."""
        no_one_else = self.size == self.wave.live_threads
        changed = [register for register in self.written.intersection(registers) if register in self.values]
        if self.wave.has_undefined:
            changed += [~register for register in changed]
        for register in changed:
            self.wave.registers.write(register, self.lanes, self.values[register], no_one_else)
        return len(changed)
