"""How fast each part of a card is: the constants of an estimate. `kernellab calibrate` measures them."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import PositiveFloat, PositiveInt


@dataclass(frozen=True)
class Pipe:
    """One kind of instruction, in cycles of the SM's clock."""

    cycles: PositiveFloat  # for which a warp's instruction keeps the SM's units of that kind busy
    latency: float


@dataclass(frozen=True)
class Latencies:
    """In cycles of the SM's clock, on an otherwise idle card."""

    branch: float  # that is taken
    shared: float
    l1: float
    l2: float
    dram: PositiveFloat
    fence: float  # after a store
    block: float  # from one block's end until the next has started in its place
    warp: float  # and more for each of that block's warps
    slowest_warp: float  # what each further warp adds to the wait until all have their loads from DRAM


@dataclass(frozen=True)
class Bandwidth:
    """In each nanosecond: bytes that lie side by side, and single sectors at scattered places."""

    read_bytes: PositiveFloat
    write_bytes: PositiveFloat
    scattered_reads: PositiveFloat
    scattered_writes: PositiveFloat


@dataclass(frozen=True)
class Atomics:
    """The time for each pass, which serves one lane for each word of a sector."""

    integer_ns: float  # all on one address
    float_ns: float
    slice_ns: float  # on the neighbouring sectors of one slice of L2
    spread_ns: float  # all over L2
    shared_cycles: float  # for each wavefront in shared memory
    retry_cycles: float  # for each turn of the compare-and-swap loop that adds a float there


@dataclass(frozen=True)
class Rates:
    clock_ghz: PositiveFloat
    pipes: Mapping[str, Pipe]
    latencies: Latencies
    l1_bytes: PositiveInt  # with shared memory
    l2_bytes: PositiveInt  # that stay there when every SM reads them
    one_sm: Bandwidth  # between it and L2
    l2: Bandwidth
    dram: Bandwidth
    mixing_ns: float  # what DRAM loses for each byte that it writes between reads
    cold_us: float  # what a long read loses by pushing the data of earlier kernels out of L2
    atomics: Atomics
    launch_us: float  # of a kernel that does nothing
    next_launch_us: float  # and of each that follows it
    graph_launch_us: float  # the same within a graph
    blocks_per_ns: PositiveFloat  # that the card can start
    # Times that overlap are combined as a p-norm. These are p: for two units of an SM, and for waiting and work.
    overlap_of_units: PositiveFloat
    overlap_of_latency: PositiveFloat
