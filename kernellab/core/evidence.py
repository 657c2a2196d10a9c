"""What a back end observed while it ran a plan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4
WARP_SIZE = 32
WARPGROUP_SIZE = 4 * WARP_SIZE

FindingKind = Literal["out-of-bounds", "misaligned", "race", "uninitialized", "sync", "argument", "limit"]
# Which fault of its kind. docs/emulator.md says what each means.
FindingCode = Literal[
    "out-of-bounds", "wild-address", "fill-out-of-bounds", "not-allocated", "use-after-free", "misaligned",
    "race", "write-conflict", "async-copy-race", "stream-race", "uninitialized", "uninitialized-call-input",
    "uninitialized-variable",
    "index-out-of-bounds", "copy-not-awaited", "early-refill", "source-overwritten", "missing-proxy-fence",
    "byte-count", "too-many-arrivals", "cluster-not-started", "block-exited", "copy-outlives-block",
    "no-such-block", "misaligned-box", "misaligned-size", "box-before-array", "invalid-tensor-map",
    "cluster-too-large", "grid-splits-cluster",
    "barrier-not-reached", "different-barriers", "deadlock", "wrong-mask", "lane-missing",
    "undefined-shuffle", "empty-launch", "too-many-threads", "axis-too-long", "negative-shared-memory",
    "too-much-shared-memory", "too-much-static-shared-memory", "launch-bounds", "dimensions-not-integers",
    "shared-memory-not-integer", "arguments-not-tuple", "unknown-option", "device-function", "argument-count",
    "argument-type", "integer-too-large", "signature-mismatch", "unusable-dtype", "array-on-gpu",
    "array-expected", "wrong-element-type", "not-contiguous", "scalar-expected", "wrong-value-size",
    "wrong-float-type", "integer-expected", "integer-too-narrow", "integer-out-of-range", "parameter-count",
    "parameter-size", "read-only", "read-only-target", "invalid-free", "allocated-twice", "assertion-failed",
    "trap", "stack-overflow", "endless-loop", "out-of-budget", "grid-too-large", "cooperative-grid-too-large",
    "unknown-keyword", "set-by-autotuner", "grid-not-tuple", "block-not-warps", "arguments-unbound",
    "too-much-local-memory", "call-too-large", "plan-too-large", "gpu-fault", "gpu-hang",
    "sums-in-flight", "operand-in-flight",
    "missing-wgmma-fence", "warpgroup-missing", "descriptors-differ", "too-many-registers",
    "out-of-registers", "shared-memory-not-opted-in", "ambiguous-signature", "strided-host-array",
    "exception", "ignored-exception",
]  # fmt: skip
# These say that the emulator gave up, and nothing against the kernel.
TOO_MUCH_WORK: tuple[FindingCode, ...] = (
    "out-of-budget",
    "grid-too-large",
    "call-too-large",
    "plan-too-large",
)


@dataclass(frozen=True)
class Finding:
    """A fault in a kernel or its launch. The message stands alone: what, where, and what to try."""

    kind: FindingKind
    message: str
    line: int | None = None
    source: str = ""  # the text of that line
    array: str | None = None
    code: FindingCode | Literal[""] = ""  # logic reads this, never the message; "" in older stored findings
    details: Mapping[str, int | str] = field(default_factory=dict, hash=False)  # the figures of that code


@dataclass(frozen=True)
class Counts:
    """Executed events. A *request* is one memory instruction run by one warp with any lane active."""

    global_load_requests: int = 0
    global_load_sectors: int = 0
    global_store_requests: int = 0
    global_store_sectors: int = 0
    global_atomics: int = 0  # one for each thread's operation
    global_atomic_requests: int = 0
    global_atomic_sectors: int = 0
    shared_load_requests: int = 0
    shared_store_requests: int = 0
    # The same, with a request of 8 or 16 bytes a lane counted as 2 or 4: merging accesses does not change these.
    shared_load_word_requests: int = 0
    shared_store_word_requests: int = 0
    shared_wavefronts: int = 0  # of loads and stores
    shared_bank_conflicts: int = 0  # wavefronts beyond the ideal; atomics are counted apart
    shared_load_wavefronts: int = 0  # the loads' part of those two
    shared_load_conflicts: int = 0
    shared_atomics: int = 0  # one for each thread's operation
    shared_atomic_requests: int = 0
    shared_atomic_conflicts: int = 0  # wavefronts beyond one a request
    # Bytes that active lanes asked for, by the width of one lane's access.
    global_load_bytes_by_width: Mapping[int, int] = field(default_factory=dict)
    global_store_bytes_by_width: Mapping[int, int] = field(default_factory=dict)
    shared_load_bytes_by_width: Mapping[int, int] = field(default_factory=dict)
    shared_store_bytes_by_width: Mapping[int, int] = field(default_factory=dict)
    # Bytes of global memory that active lanes asked for, by the buffer's name. Atomics count as stores.
    load_bytes_by_array: Mapping[str, int] = field(default_factory=dict)
    store_bytes_by_array: Mapping[str, int] = field(default_factory=dict)
    local_bytes: int = 0
    async_copy_bytes: int = 0
    ldmatrix_bytes: int = 0
    # Bytes of global memory that bulk and tensor copies move. They make no requests.
    tma_load_bytes: int = 0
    tma_store_bytes: int = 0  # reductions too
    multicast_bytes: int = 0  # of `tma_load_bytes`, those that go to several blocks
    remote_shared_bytes: int = 0  # that threads load, store or update in other blocks of their cluster
    # A fused multiply-add is two FLOPs.
    flops_fp16: int = 0
    flops_fp32: int = 0
    flops_fp64: int = 0
    flops_tensor: int = 0
    flops_during_async_copies: int = 0  # done by threads with a copy not yet waited for
    mma_sync_flops: int = 0  # of `flops_tensor`, those that are not WMMA's
    wgmma_flops: int = 0  # of `flops_tensor`
    wgmma_register_flops: int = 0  # of those, with A in registers
    queued_wgmma_flops: int = 0  # of those, started while an earlier group has not been waited for
    special_ops_during_wgmma: int = 0  # of `special_function_ops`, by warps with such a group
    prefetched_flops: int = 0  # of `flops_tensor`, those that need not wait for the loads after a barrier
    integer_conversions: int = 0  # from an integer to a float, for each thread
    special_function_ops: int = 0  # ex2, lg2, sin, cos, tanh, rcp, sqrt, rsqrt, for each thread
    barriers: int = 0  # block-wide, one for each warp that arrives
    mbarrier_arrivals: int = 0  # one for each thread
    shuffles: int = 0  # shuffle, vote, match and redux, one for each warp
    warp_instructions: int = 0
    thread_instructions: int = 0

    def __getitem__(self, name: str) -> Any:
        if not hasattr(self, name):
            raise KeyError(name)
        return getattr(self, name)

    @property
    def global_requests(self) -> int:
        return self.global_load_requests + self.global_store_requests + self.global_atomic_requests

    @property
    def shared_requests(self) -> int:
        return self.shared_load_requests + self.shared_store_requests + self.shared_atomic_requests

    @property
    def shared_conflicts(self) -> int:
        """Of loads, stores and atomics."""
        return self.shared_bank_conflicts + self.shared_atomic_conflicts

    @property
    def global_load_bytes(self) -> int:
        return sum(self.global_load_bytes_by_width.values())

    @property
    def global_store_bytes(self) -> int:
        return sum(self.global_store_bytes_by_width.values())

    @property
    def active_lanes_per_instruction(self) -> float:
        return self.thread_instructions / self.warp_instructions if self.warp_instructions else 0.0


@dataclass(frozen=True)
class LineCounts:
    """The counts of one line of the author's source."""

    file: str
    line: int
    source: str
    counts: Counts


@dataclass(frozen=True)
class Counters(Counts):
    """The counts of a whole launch or plan."""

    launches: int = 0
    blocks: int = 0
    narrow_blocks: int = 0  # of those, the ones in which a warp lies across several rows of threads
    clusters: int = 0  # of more than one block
    threads: int = 0
    producer_warps: int = 0  # that start bulk loads, and do no FLOP
    producer_bytes: int = 0  # their part of `tma_load_bytes`
    numba_bytes: int = 0  # of global memory, asked for by kernels that Numba compiled
    # Volatile loads of global memory, and atomics that change nothing, in which a lane reads the same address
    # as the last time that it ran the instruction: it is waiting for another thread. One for each warp.
    repeated_polls: int = 0
    # Volatile stores to global memory, and atomics whose result is unused, that a block first runs after it has
    # made such a read: it can pass on what it has heard. One for each block and instruction.
    relayed_signals: int = 0
    shared_bytes_reserved: int = 0  # static and dynamic, summed over blocks
    shared_bytes_used: int = 0  # of those, the bytes that were ever written
    # The most global requests (loads, stores and atomics) that one block, or one warp, made. A plan's
    # figure is the sum of its launches': the path that no number of multiprocessors would shorten.
    busiest_block_requests: int = 0
    busiest_warp_requests: int = 0
    busiest_warp_shared_loads: int = 0  # likewise, of `shared_load_word_requests`
    mean_block_requests: int = 0  # likewise, of each launch's average block
    wgmma_blocks: int = 0  # the blocks that ran a wgmma
    busiest_sm_flops: int = 0  # of wgmma, if each block in turn goes to the multiprocessor that is free first
    # By setmaxnreg, summed over threads: how far below, and how far above, the count at the launch.
    registers_given_up: int = 0
    registers_taken: int = 0
    overlapped_copy_bytes: int = 0  # copied asynchronously while the block computed, and then read
    library_calls: int = 0  # each is a launch too, with its compulsory bytes and its FLOPs
    # What the host did. Only a whole plan has these.
    submissions: int = 0  # launches, fills, copies and calls; a whole graph is one
    allocations: int = 0  # by the plan's steps, other than from the stream-ordered pool
    file_bytes: int = 0
    managed_file_bytes: int = 0  # of those, read into managed memory
    overlapped_bytes: int = 0  # read while an upload could be under way, and uploaded while a read could
    busiest_reader_bytes: int = 0  # the sum, over reads, of one thread's share
    copied_bytes: int = 0  # between the host and the card
    pageable_bytes: int = 0  # of those, from or to memory that is not pinned
    peak_scratch_bytes: int = 0  # wherever it is
    lines: tuple[LineCounts, ...] = field(default=(), repr=False)

    @property
    def by_line(self) -> dict[int, Counts]:
        """Counts by line number. `lines` keeps equal numbers in different files apart."""
        numbers = sorted({entry.line for entry in self.lines})
        return {n: add_counts(entry.counts for entry in self.lines if entry.line == n) for n in numbers}


def add_fields(parts: Sequence[Counts], of: type[Counts]) -> dict[str, Any]:
    """The sum of each number that `of` has, and of each of its mappings key by key."""
    total: dict[str, Any] = {}
    for name, zero in vars(of()).items():
        values = [getattr(part, name) for part in parts]
        if isinstance(zero, int):
            total[name] = sum(values)
        elif isinstance(zero, Mapping):
            total[name] = {key: sum(v.get(key, 0) for v in values) for key in sorted(set().union(*values))}
    return total


def add_counts(parts: Iterable[Counts]) -> Counts:
    return Counts(**add_fields(list(parts), Counts))


@dataclass(frozen=True)
class Watch:
    """One warp whose memory accesses are to be kept. Blocks and warps are numbered with x fastest."""

    block: int = 0
    warp: int = 0


@dataclass(frozen=True)
class WarpAccess:
    """One request of the watched warp."""

    launch: int
    line: int | None
    source: str
    space: Literal["global", "shared"]
    operation: Literal["load", "store", "atomic"]
    array: str
    width: int
    # For each lane, None if inactive, else a byte offset: into the block's shared memory, or from the
    # aligned start of the global buffer's allocation.
    offsets: tuple[int | None, ...]
    cost: int  # sectors, or wavefronts
    takes_turns: bool = False  # even lanes on one word are served one by one


@dataclass(frozen=True)
class RacingAccess:
    thread: int | None  # its number in the launch, with x fastest; None for an asynchronous copy
    operation: Literal["load", "store", "atomic"]
    line: int | None
    source: str


@dataclass(frozen=True)
class Race:
    """The two accesses behind a `race` finding within one launch, in the order in which they were run."""

    launch: int
    space: str
    array: str
    elements: range  # those that the later access covers
    size: int  # of the array, in elements
    earlier: RacingAccess
    later: RacingAccess
    same_instruction: bool
    message: str


@dataclass(frozen=True)
class Run:
    """The evidence from one plan. Its outputs are in the arrays that the back end was given."""

    counters: Counters
    findings: tuple[Finding, ...] = ()
    by_launch: tuple[Counters, ...] = field(default=(), repr=False)
    printed: str = ""
    accesses: tuple[WarpAccess, ...] = field(default=(), repr=False)
    labels: tuple[str, ...] = field(
        default=(), repr=False
    )  # the kernel or library call of each in `by_launch`
    races: tuple[Race, ...] = field(default=(), repr=False)
    budget_used: float = field(default=0.0, repr=False)  # of the emulator's, from 0 to about 1
    stopped: bool = field(default=False, repr=False)  # short of its end, for a reason that a finding gives


@dataclass(frozen=True)
class Timing:
    """Times measured on a GPU, in milliseconds."""

    p50: float
    p95: float
    max: float
    samples: int
    wall: float | None = None  # the median by the host's clock, from the first submission until all is done


class Span(NamedTuple):
    """What the host or one stream did for a while, in milliseconds from the start of the run."""

    lane: str  # "host", or such as "stream 1"
    stage: str  # "read", "upload", "download", "allocate", "free", "wait", "fill", or a kernel's name
    start_ms: float
    end_ms: float


@dataclass(frozen=True)
class PathRun:
    """One run of a plan on a GPU, step by step."""

    spans: tuple[Span, ...]
    total_ms: float
    first_result_ms: float | None  # when the first step that was given an output array ended
    peak_device_bytes: int  # of the plan's buffers
    pinned_bytes: int
    pageable_bytes: int
