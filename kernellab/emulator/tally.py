"""Count what a launch executes, and sum it up by source line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from kernellab.emulator.lanes import Lanes
from kernellab.emulator.memory import Site
from kernellab.emulator.ptx.syntax import SourceLine
from kernellab.evidence import Counters, Counts, LineCounts, add_counts

if TYPE_CHECKING:
    from kernellab.emulator.flow import Segment

_LAUNCH_FIELDS = ("launches", "blocks", "threads", "shared_bytes_reserved", "shared_bytes_used")
# A field of Counts, or such a field and a width.
_Key = str | tuple[str, int]


class Tally:
    """The counts of one launch. A segment is counted as a whole, and shared out to its lines at the end."""

    def __init__(self, segments: Sequence["Segment"]) -> None:
        self.segments = segments
        self.threads = [0] * len(segments)
        self.warps = [0] * len(segments)
        self.threads_with_copies = [0] * len(segments)
        # Requests, threads, cost and unavoidable cost.
        self.accesses: defaultdict[tuple[Site, str, int], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
        self.launch = Counter(launches=1)

    def access(self, site: Site, space: str, width: int, lanes: Lanes, cost: int, ideal: int) -> None:
        totals = self.accesses[site, space, width]
        totals[0] += lanes.warps
        totals[1] += lanes.size
        totals[2] += cost
        totals[3] += ideal

    def surcharge(self, site: Site, space: str, cost: int) -> None:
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
                for name, amount in per_warp.items():
                    counts[name] += amount * warps
        for (site, space, width), totals in self.accesses.items():
            for key, amount in _access_counts(site, space, width, *totals):
                by_line[site.line][key] += amount
        total: Counter[_Key] = Counter()
        for counts in by_line.values():
            total.update(counts)
        lines = tuple(
            LineCounts(line.file, line.number, line.text, Counts(**_as_fields(by_line[line])))
            for line in sorted(line for line in by_line if line)
        )
        return Counters(**_as_fields(total), **self.launch, lines=lines)  # type: ignore[arg-type]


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
        yield "shared_wavefronts", cost
        yield "shared_bank_conflicts", cost - ideal


def _as_fields(counts: Counter[_Key]) -> dict[str, Any]:
    values: dict[str, Any] = {key: amount for key, amount in counts.items() if isinstance(key, str)}
    for name, width in sorted(key for key in counts if isinstance(key, tuple)):
        values.setdefault(name, {})[width] = counts[name, width]
    return values


def add_counters(launches: Iterable[Counters]) -> Counters:
    launches = list(launches)
    if len(launches) == 1:
        return launches[0]
    by_line = defaultdict(list)
    for counters in launches:
        for entry in counters.lines:
            by_line[entry.file, entry.line, entry.source].append(entry.counts)
    total = add_counts(launches)
    values: dict[str, Any] = {spec.name: getattr(total, spec.name) for spec in fields(Counts)}
    values |= {name: sum(getattr(counters, name) for counters in launches) for name in _LAUNCH_FIELDS}
    return Counters(
        **values,
        lines=tuple(LineCounts(*key, add_counts(by_line[key])) for key in sorted(by_line)),
    )
