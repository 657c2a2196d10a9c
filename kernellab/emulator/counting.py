"""Count what a launch executes, and sum it up by source line."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kernellab.core.evidence import BANK_BYTES, Counters, Counts, LineCounts, add_counts, add_fields
from kernellab.emulator.lanes import Array, Geometry, Lanes
from kernellab.emulator.memory import RegionAccess, Site
from kernellab.emulator.ptx.syntax import SourceLine

if TYPE_CHECKING:
    from kernellab.emulator.flow import Segment

# A field of Counts, or such a field and a width or an array.
_Key = str | tuple[str, int | str]
# Counts, and the names of their parts that fall to warps whose products are still running.
_DURING_PRODUCTS = {"wgmma_flops": "queued_wgmma_flops", "special_function_ops": "special_ops_during_wgmma"}


class _WarpRequests:
    """Each warp's requests of one kind, in one wave. Those that the same threads make in a row are added at once."""

    def __init__(self, geometry: Geometry) -> None:
        self.by_warp = np.zeros(geometry.warps, np.int64)
        self.blocks = geometry.blocks
        self.lanes: Lanes | None = None
        self.pending = 0

    def request(self, lanes: Lanes, count: int = 1) -> None:
        if lanes is not self.lanes:
            self.flush()
            self.lanes = lanes
        self.pending += count

    def flush(self) -> None:
        if self.lanes and self.lanes.warps == len(self.by_warp):
            self.by_warp += self.pending
        elif self.lanes:
            self.by_warp[self.lanes.warp] += self.pending  # once for each warp, however often it is named
        self.pending = 0

    def by_block(self) -> Array:
        """A row for each block, and a column for each of its warps."""
        self.flush()
        return self.by_warp.reshape(self.blocks, -1)


class CountCollector:
    """The counts of one launch. A segment is counted as a whole, and shared out to its lines at the end."""

    def __init__(self, segments: Sequence["Segment"], sm_count: int) -> None:
        self.segments = segments
        self.threads = [0] * len(segments)
        self.warps = [0] * len(segments)
        self.threads_with_copies = [0] * len(segments)
        self.threads_with_products = [0] * len(segments)
        self.block_flops: list[Array] = []  # of wgmma, for each wave that has any
        self.wave_flops: Array | None = None
        self.sm_count = sm_count
        # Requests, threads, cost and unavoidable cost.
        self.accesses: defaultdict[tuple[Site, str, int], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
        self.launch = Counter(launches=1)
        self.warp_requests = _WarpRequests(Geometry(1, 1))  # of global memory
        self.shared_loads = _WarpRequests(Geometry(1, 1))
        self.polled: dict[Site, Array] = {}  # the address that each thread of the wave last read there
        self.has_polled = np.zeros(1, bool)  # for each block of the wave
        self.has_set: dict[Site, Array] = {}  # likewise, for each instruction that sets a word for others
        self.moved: Counter[tuple[Site, str]] = Counter()  # bytes of global memory, by array
        self.amounts: Counter[tuple[Site, str]] = Counter()  # of any other count, by its name
        # By array, and whether they were written: the lowest byte touched, and one past the highest.
        self.extents: dict[tuple[str, bool], tuple[int, int]] = {}

    def start_wave(self, geometry: Geometry) -> None:
        self.launch |= self._busiest()
        self.warp_requests, self.shared_loads = _WarpRequests(geometry), _WarpRequests(geometry)
        self.polled, self.has_set, self.wave_flops = {}, {}, None
        self.has_polled = np.zeros(geometry.blocks, bool)

    def _busiest(self) -> Counter[str]:
        requests = self.warp_requests.by_block()
        return Counter(
            busiest_warp_requests=int(requests.max()),
            busiest_block_requests=int(requests.sum(axis=1).max()),
            busiest_warp_shared_loads=int(self.shared_loads.by_block().max()),
        )

    def multiply(self, blocks: Array, flops: int) -> None:
        """Note one wgmma for each of `blocks`."""
        if self.wave_flops is None:
            self.wave_flops = np.zeros(self.warp_requests.blocks, np.int64)
            self.block_flops.append(self.wave_flops)
        np.add.at(self.wave_flops, blocks, flops)

    def _spread_of_products(self) -> dict[str, Any]:
        blocks = [flops for wave in self.block_flops for flops in wave.tolist() if flops]
        loads = [0] * self.sm_count
        for flops in blocks:
            heapq.heapreplace(loads, loads[0] + flops)
        return {"wgmma_blocks": len(blocks), "busiest_sm_flops": max(loads)}

    def access(self, site: Site, space: str, width: int, lanes: Lanes, cost: int, ideal: int) -> None:
        totals = self.accesses[site, space, width]
        totals[0] += lanes.warps
        totals[1] += lanes.size
        totals[2] += cost
        totals[3] += ideal
        if space == "global":
            self.warp_requests.request(lanes)
        elif space == "shared" and site.operation == "load":
            self.shared_loads.request(lanes, max(width // BANK_BYTES, 1))

    def traffic(self, site: Site, access: RegionAccess) -> None:
        """Note the part of an access that falls in one global array."""
        array, writes = access.region.name, site.operation != "load"
        for _, width in site.issued:
            self.moved[site, array] += access.lanes.size * width
        start, end = access.start, access.end
        low, high = self.extents.get((array, writes), (start, end))
        self.extents[array, writes] = min(low, start), max(high, end)
        if site.strong and site.operation == "load":
            self.poll(site, access)
        elif site.strong and (site.operation == "store" or not site.result_used):
            self.signal(site, access.lanes)

    def signal(self, site: Site, lanes: Lanes) -> None:
        has_set = self.has_set.setdefault(site, np.zeros_like(self.has_polled))
        fresh = np.zeros_like(has_set)
        fresh[lanes.block] = True
        self.launch["relayed_signals"] += int(np.count_nonzero(fresh & ~has_set & self.has_polled))
        has_set |= fresh

    def poll(self, site: Site, access: RegionAccess) -> None:
        """Note a read that may be a wait: a volatile load, or an atomic that changed nothing."""
        lanes, addresses = access.lanes, access.region.base + access.start + access.footprint.relative
        if site not in self.polled:
            self.polled[site] = np.zeros(lanes.geometry.size, np.int64)
        again = self.polled[site][lanes.threads] == addresses
        self.launch["repeated_polls"] += len(np.unique(lanes.warp[again]))
        self.polled[site][lanes.threads] = addresses
        self.has_polled[lanes.block] = True

    def add(self, site: Site, name: str, amount: int) -> None:
        self.amounts[site, name] += amount

    def bulk(self, site: Site, access: RegionAccess) -> None:
        """Note the bytes that the copy engine moves from or to one global array."""
        size = access.lanes.size * access.width
        self.moved[site, access.region.name] += size
        self.add(site, "tma_load_bytes" if site.operation == "load" else "tma_store_bytes", size)

    def add_cost(self, site: Site, space: str, cost: int) -> None:
        self.accesses[site, space, site.width][2] += cost

    def counters(self) -> Counters:
        by_line: defaultdict[SourceLine | None, Counter[_Key]] = defaultdict(Counter)
        for index, segment in enumerate(self.segments):
            threads, warps = self.threads[index], self.warps[index]
            for line, (per_thread, per_warp) in segment.counts.items() if threads else ():
                counts = by_line[line]
                for name, amount in per_thread.items():
                    counts[name] += amount * threads
                    if name.startswith("flops"):
                        counts["flops_during_async_copies"] += amount * self.threads_with_copies[index]
                    if name in _DURING_PRODUCTS:
                        counts[_DURING_PRODUCTS[name]] += amount * self.threads_with_products[index]
                for name, amount in per_warp.items():
                    counts[name] += amount * warps
        for (site, space, width), totals in self.accesses.items():
            for key, amount in _access_counts(site, space, width, *totals):
                by_line[site.line][key] += amount
        for (site, name), amount in self.amounts.items():
            by_line[site.line][name] += amount
        for (site, array), size in self.moved.items():
            name = "load_bytes_by_array" if site.operation == "load" else "store_bytes_by_array"
            by_line[site.line][name, array] += size
        total: Counter[_Key] = Counter()
        for counts in by_line.values():
            total.update(counts)
        lines = tuple(
            LineCounts(line.file, line.number, line.text, Counts(**_as_fields(by_line[line])))
            for line in sorted(line for line in by_line if line)
        )
        requests = sum(total[f"global_{kind}_requests"] for kind in ("load", "store", "atomic"))
        return Counters(
            **_as_fields(total),
            **self._spread_of_products(),
            mean_block_requests=requests // max(self.launch["blocks"], 1),
            **(self.launch | self._busiest()),  # type: ignore[arg-type]
            lines=lines,
        )


def _access_counts(
    site: Site, space: str, width: int, requests: int, threads: int, cost: int, ideal: int
) -> Iterator[tuple[_Key, int]]:
    name = f"{space}_{site.operation}"
    if space == "local":
        yield "local_bytes", threads * width
    if space not in ("global", "shared"):
        return
    yield f"{name}_requests", requests
    if site.operation == "atomic":
        yield f"{space}_atomics", threads
    else:
        yield (f"{name}_bytes_by_width", width), threads * width
    if space == "global":
        yield f"{name}_sectors", cost
    elif site.operation == "atomic":
        yield "shared_atomic_conflicts", cost - requests
    else:
        yield f"{name}_word_requests", requests * max(width // BANK_BYTES, 1)
        yield "shared_wavefronts", cost
        yield "shared_bank_conflicts", cost - ideal
        if site.operation == "load":
            yield "shared_load_wavefronts", cost
            yield "shared_load_conflicts", cost - ideal


def _as_fields(counts: Counter[_Key]) -> dict[str, Any]:
    values: dict[str, Any] = {key: amount for key, amount in counts.items() if isinstance(key, str)}
    for name, width in sorted(key for key in counts if isinstance(key, tuple)):
        values.setdefault(name, {})[width] = counts[name, width]
    return values


def add_counters(launches: Iterable[Counters]) -> Counters:
    """Sums every number, every mapping key by key, and the counts of each line."""
    launches = list(launches)
    if len(launches) == 1:
        return launches[0]
    by_line = defaultdict(list)
    for counters in launches:
        for entry in counters.lines:
            by_line[entry.file, entry.line, entry.source].append(entry.counts)
    lines = tuple(LineCounts(*key, add_counts(by_line[key])) for key in sorted(by_line))
    return Counters(**add_fields(launches, Counters), lines=lines)
