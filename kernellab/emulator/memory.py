"""Memory: the arrays that a launch can reach, and where in them a group's addresses fall."""

import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from kernellab.core.sizes import round_up
from kernellab.emulator.lanes import Array, Lanes, spread
from kernellab.emulator.ptx.syntax import SourceLine

if TYPE_CHECKING:
    from kernellab.emulator.inflight import EngineShadow
    from kernellab.emulator.races import ShadowMemory

WIDEST = 16
# Types that only carry the bytes of one access.
CARRIERS: dict[int, np.dtype[Any]] = {**{n: np.dtype(f"u{n}") for n in (1, 2, 4, 8)}, WIDEST: np.dtype("c16")}
ALL = slice(None)
_ORIGIN = np.zeros(1, np.int64)

Operation = Literal["load", "store", "atomic"]


@dataclass(eq=False)
class Site:
    """One memory instruction. The fields from `strong` on are refined once the whole kernel is known."""

    operation: Operation
    space: str | None  # None for a generic address
    width: int  # bytes for each thread
    item: int  # bytes of one element of a vector
    line: SourceLine | None
    # Volatile, atomic, or used as such: two strong accesses never race with each other.
    strong: bool = False
    # The accesses that the card makes of it, as (bytes from this address, width). They are what is counted.
    issued: tuple[tuple[int, int], ...] = ()
    # How shared memory serves it: see costs.wavefronts.
    service: Literal["load", "plain", "serial"] = "load"
    result_used: bool = True
    # For each item, the register that it is loaded into or stored from. Empty where `marks` cannot follow them.
    registers: tuple[int | None, ...] = ()
    acquires: bool = True  # if not, what it reads orders nothing until the next fence
    is_block_scoped: bool = False  # an atomic that is one only among the threads of a block
    adds_nothing: bool = False  # an atomic that adds 0
    # What makes it, if not the thread itself.
    engine: Literal["", "cp.async", "bulk", "st.async", "wgmma"] = ""
    is_mbarrier: bool = False
    reaches_cluster: bool = False  # whether a shared address may be another block's; a generic one always may
    # See `handoffs`.
    is_flag: bool = False
    is_data: bool = False
    holds_value: bool = False  # a flag whose word also gives a value
    is_rechecked: bool = False  # data whose flag is read before and after it, and compared
    # See `speculation`.
    checked_apart: bool = False
    is_only_copied: bool = False

    @property
    def only_reads(self) -> bool:
        return self.operation == "load" or self.adds_nothing

    @property
    def may_be_global(self) -> bool:
        return self.space in (None, "global")


class Region:
    """One array. A shared array has a copy for each block of the wave, a local one for each thread."""

    def __init__(
        self, name: str, space: str, base: int, size: int, data: Array | None = None, copies: int = 1
    ) -> None:
        self.name = name
        self.space = space
        self.base = base
        self.size = size
        self.stride = round_up(size, WIDEST) if space in ("shared", "local") else 0
        self.data = np.zeros(copies * (self.stride or size), np.uint8) if data is None else data
        self.writable = space not in ("const", "param") and self.data.flags.writeable
        self.item = 0  # bytes of one element, where that is known
        self.unset: Array | None = None  # not 0 for each byte that was never written; None if there is none
        self.recount_in = 0  # bytes to be stored before it is worth looking whether any are still unset
        self.in_flight: Array | None = None  # not 0 for each byte that an asynchronous copy has yet to fill
        self.marks: Array | None = None  # for each byte, once an undefined value has been stored
        self.shadow: ShadowMemory | None = None
        self.engines: EngineShadow | None = None

    def start_unset(self) -> None:
        self.unset = np.ones(len(self.data), np.uint8)
        if self.stride:
            self.unset.reshape(-1, self.stride)[:, self.size :] = 0
        self.recount_in = len(self.data) // 2

    def count_unset(self) -> int:
        count = 0 if self.unset is None else int(np.count_nonzero(self.unset))
        self.recount_in = max(count, len(self.data) // 4)
        if not count:
            self.unset = None
        return count


class Footprint:
    """The addresses in one register, worked out once for all the instructions that add a constant to it."""

    __slots__ = ("_owners", "addresses", "bits", "costs", "indices", "lanes", "low", "relative", "span")

    def __init__(self, lanes: Lanes, addresses: Array, owners: Array | None = None) -> None:
        self.lanes = lanes
        self._owners = owners
        self.addresses = addresses
        signed = addresses.view(np.int64 if addresses.itemsize == 8 else f"u{addresses.itemsize}")
        if len(signed) == 1:
            self.low, self.span, self.bits, self.relative = signed.item(), 0, 0, _ORIGIN
        else:
            self.low = int(np.minimum.reduce(signed))
            self.span = int(np.maximum.reduce(signed)) - self.low
            self.relative = np.subtract(signed, self.low, dtype=np.int64) if self.span else _ORIGIN
            self.bits = int(np.bitwise_or.reduce(self.relative))
        self.indices: dict[tuple[int, int], Array] = {}
        self.costs: dict[tuple[str, int, int], tuple[int, int]] = {}

    @property
    def owners(self) -> Array:
        """The block in whose shared memory each address lies."""
        return self.lanes.block if self._owners is None else self._owners

    def subset(self, chosen: Array, addresses: Array) -> "Footprint":
        return Footprint(
            self.lanes.subset(chosen), addresses, None if self._owners is None else self._owners[chosen]
        )

    def index(self, region: Region, unit: int) -> Array:
        """Each thread's distance from the lowest address, in `unit`s, within all the region's copies."""
        key = (region.stride if region.space == "shared" else -region.stride, unit)
        index = self.indices.get(key)
        if index is None:
            index = self.relative
            if region.stride and len(region.data) > region.stride:
                copy = self.owners if region.space == "shared" else self.lanes.threads
                index = index + copy * region.stride
            index = self.indices[key] = index >> (unit.bit_length() - 1) if unit > 1 else index
        return index


class RegionAccess(NamedTuple):
    """The part of an access that falls, aligned and in bounds, within one region."""

    region: Region
    footprint: Footprint
    start: int  # the lowest address, as an offset into the region
    width: int
    chosen: Array | slice = ALL  # which threads of the group these are

    def window(self, of: Array) -> Array:
        """`of` (the region's data, or flags for its bytes) as an array that `elements` indexes."""
        return np.ndarray((len(of) - self.start) // self.width, CARRIERS[self.width], of, self.start)

    @property
    def end(self) -> int:
        return self.start + self.footprint.span + self.width

    @property
    def lanes(self) -> Lanes:
        return self.footprint.lanes

    @property
    def elements(self) -> Array:
        return self.footprint.index(self.region, self.width)

    def gather(self, of: Array) -> Array:
        window = self.window(of)
        # `take` is the faster, but would first copy a whole array that is misaligned in the host's memory.
        return window.take(self.elements) if window.flags.aligned else window[self.elements]

    def read(self) -> Array:
        return self.gather(self.region.data)

    def cells(self, dtype: np.dtype[Any]) -> Array:
        """The region's data as an array that `elements` indexes, to be changed in place."""
        return self.window(self.region.data).view(dtype)

    def scatter(self, into: Array, values: Array) -> None:
        index = self.elements
        self.window(into)[index] = values if len(values) <= len(index) else values[-1:]

    def offsets(self) -> Array:
        """Each thread's byte offset into its copy of the region."""
        return spread(self.footprint.relative + self.start, self.lanes.size)

    def offset_of(self, thread: int) -> int:
        return int(self.offsets()[self.lanes.threads.searchsorted(thread)])

    def subset(self, chosen: Array) -> "RegionAccess":
        footprint = self.footprint.subset(chosen, self.offsets()[chosen])
        return RegionAccess(self.region, footprint, footprint.low, self.width)

    def lane(self, position: int) -> "RegionAccess":
        return self.subset(np.array([position]))

    @property
    def first_thread(self) -> int:
        return int(self.lanes.threads[0])


class AddressMap:
    def __init__(self, regions: Iterable[Region]) -> None:
        self.regions = sorted(regions, key=lambda region: region.base)
        self.borders = [
            (below.base + below.size + above.base) // 2 for below, above in pairwise(self.regions)
        ]

    def nearest(self, address: int) -> Region:
        return self.regions[bisect.bisect(self.borders, address)]
