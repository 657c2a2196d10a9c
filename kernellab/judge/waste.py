"""Why a criterion was missed: which line wastes the most, and in what way.

A metric is any function of the counters, so it is not looked into. It is asked again with one line's counts
changed: to what they would be without one kind of waste, or to nothing. The line to name is the one whose
change helps the most.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kernellab.core.errors import quote_line
from kernellab.core.evidence import SECTOR_BYTES, WARP_SIZE, Counters, Counts
from kernellab.core.sizes import ceil_div
from kernellab.course.metrics import Cause, Criterion

WIDEST = 16  # bytes that one lane can move at once
Change = Callable[[Counts], Counts]


def _least_sectors(counts: Counts, operation: str) -> int:
    asked = 4 * counts.global_atomics if operation == "atomic" else counts[f"global_{operation}_bytes"]
    least = max(counts[f"global_{operation}_requests"], ceil_div(asked, SECTOR_BYTES))
    return min(least, counts[f"global_{operation}_sectors"])


def _packed(counts: Counts) -> Counts:
    """Each request in the fewest sectors that hold its bytes."""
    sectors: dict[str, Any] = {
        f"global_{op}_sectors": _least_sectors(counts, op) for op in ("load", "store", "atomic")
    }
    return replace(counts, **sectors)


def _coalesced(counts: Counts) -> Counts:
    """As `_packed`, but not for requests that only straddle a sector's edge."""
    changes = {}
    for operation in ("load", "store", "atomic"):
        name, least = f"global_{operation}_sectors", _least_sectors(counts, operation)
        if counts[name] > max(1.4 * least, least + counts[f"global_{operation}_requests"]):
            changes[name] = least
    return replace(counts, **changes)  # type: ignore[arg-type]


def _without_conflicts(counts: Counts) -> Counts:
    return replace(
        counts,
        shared_wavefronts=counts.shared_wavefronts - counts.shared_bank_conflicts,
        shared_load_wavefronts=counts.shared_load_wavefronts - counts.shared_load_conflicts,
        shared_bank_conflicts=0,
        shared_load_conflicts=0,
        shared_atomic_conflicts=0,
    )


_PLAIN_ACCESSES = ("global_load", "global_store", "shared_load", "shared_store")


def _lanes(counts: Counts, access: str) -> int:
    return sum(size // width for width, size in counts[f"{access}_bytes_by_width"].items())


def _with_full_warps(counts: Counts) -> Counts:
    full = {access: ceil_div(_lanes(counts, access), WARP_SIZE) for access in _PLAIN_ACCESSES}
    changes: dict[str, Any] = {
        f"{a}_requests": n for a, n in full.items() if n < 0.75 * counts[f"{a}_requests"]
    }
    return replace(counts, **changes)


def _widened(counts: Counts) -> Counts:
    changes: dict[str, Any] = {}
    for access in _PLAIN_ACCESSES:
        if size := sum(counts[f"{access}_bytes_by_width"].values()):
            changes[f"{access}_bytes_by_width"] = {WIDEST: size}
            if access.startswith("global"):  # in shared memory it is wavefronts that cost, and they stay
                requests = counts[f"{access}_requests"] * size
                changes[f"{access}_requests"] = ceil_div(requests, WIDEST * _lanes(counts, access))
    return replace(counts, **changes)


def _changed_accesses(now: Counts, ideal: Counts, field: str) -> list[str]:
    """Those of a line's kinds of access that differ in `field`. The others are not at fault."""
    names = {access: f"{access}_{field}" for access in (*_PLAIN_ACCESSES, "global_atomic")}
    return [access for access, name in names.items() if getattr(now, name, 0) != getattr(ideal, name, 0)]


def _says_sectors(now: Counts, ideal: Counts) -> str:
    parts = []
    for access in _changed_accesses(now, ideal, "sectors"):
        taken, least = (counts[f"{access}_sectors"] / now[f"{access}_requests"] for counts in (now, ideal))
        parts.append(
            f"a warp's {access.removeprefix('global_')} touches {taken:.3g} sectors, where {least:.3g} would do"
        )
    return ", and ".join(parts)


def _says_conflicts(now: Counts, ideal: Counts) -> str:
    return f"its bank conflicts average {now.shared_conflicts / max(now.shared_requests, 1):.3g} a request"


def _says_lanes(now: Counts, ideal: Counts) -> str:
    accesses = _changed_accesses(now, ideal, "requests")
    lanes = sum(_lanes(now, a) for a in accesses) / sum(now[f"{a}_requests"] for a in accesses)
    return f"on average only {lanes:.3g} of a warp's {WARP_SIZE} lanes take part in its requests"


def _says_width(now: Counts, ideal: Counts) -> str:
    accesses = _changed_accesses(now, ideal, "bytes_by_width") or _changed_accesses(now, ideal, "requests")
    width = min(width for access in accesses for width in now[f"{access}_bytes_by_width"])
    return f"a lane moves {width} byte{'s' * (width > 1)} at a time, and could move up to {WIDEST}"


@dataclass(frozen=True)
class _Waste:
    cause: Cause
    removed: Change
    says: Callable[[Counts, Counts], str]  # from a line's counts, and what they could be
    share: float  # of the way to the bound that removing it must go, for it to be a cause


_WASTES = (
    _Waste("scattered", _coalesced, _says_sectors, 0.05),
    _Waste("conflicts", _without_conflicts, _says_conflicts, 0.05),
    _Waste("idle-lanes", _with_full_warps, _says_lanes, 0.5),
    _Waste("narrow", _widened, _says_width, 0.5),
    _Waste("scattered", _packed, _says_sectors, 1.0),
)


@dataclass(frozen=True)
class Explanation:
    line: int | None
    evidence: str  # what the counts by line show
    advice: str  # what the criterion's author says that is true of this kernel


@dataclass(frozen=True)
class _Miss:
    """A criterion, and counters that do not meet it."""

    criterion: Criterion
    counters: Counters
    elements: int

    def share(self, **totals: Any) -> float:
        """Of the way from the metric's value to its bound that the counters would go, with these `totals`."""
        metric, imagined = self.criterion.metric, replace(self.counters, **totals)
        value = metric.of(self.counters, self.elements)
        try:
            return (metric.of(imagined, self.elements) - value) / (self.criterion.bound - value)
        except Exception:  # an author's function may do anything with counts that no real kernel has
            return 0.0

    def share_if(self, changed: Mapping[int, Counts]) -> float:
        """If the lines at these places had these counts.

        The totals follow the lines. Code of no line, such as a library's, keeps its part in them.
        """
        totals, lines = dict(vars(self.counters)), list(self.counters.lines)
        for at, counts in changed.items():
            for name, before in vars(lines[at].counts).items():
                if (after := getattr(counts, name)) != before:
                    totals[name] = _exchanged(totals[name], before, after)
            lines[at] = replace(lines[at], counts=counts)
        return self.share(**totals | {"lines": tuple(lines)})

    def everywhere(self, change: Change) -> dict[int, Counts]:
        return {at: change(line.counts) for at, line in enumerate(self.counters.lines)}

    def helped_by(self, change: Change) -> list[tuple[float, int]]:
        """The share and the place of each line whose change helps, the one that helps the most first."""
        shares = [(self.share_if({at: counts}), at) for at, counts in self.everywhere(change).items()]
        return sorted((pair for pair in shares if pair[0] > 0), key=lambda pair: -pair[0])


def _exchanged(total: Any, before: Any, after: Any) -> Any:
    """A total in which one line's count is exchanged for another. Mappings go key by key."""
    if not isinstance(total, Mapping):
        return total - before + after
    sizes = {key: total.get(key, 0) - before.get(key, 0) + after.get(key, 0) for key in {*total, *after}}
    return {key: size for key, size in sizes.items() if size}


def explain(criterion: Criterion, counters: Counters, elements: int) -> Explanation:
    """For a criterion that `counters` do not meet."""
    miss = _Miss(criterion, counters, elements)
    found = [waste for waste in _WASTES if miss.share_if(miss.everywhere(waste.removed)) >= waste.share]
    worst = [(waste, at) for waste in found for _, at in miss.helped_by(waste.removed)[:1]]
    causes: list[Cause] = [waste.cause for waste, _ in worst]
    if miss.share_if(miss.everywhere(_flawless)) < 1 or not causes:
        causes.append("amount")
    done = _already_done(miss, causes)
    if isinstance(criterion.advice, str):
        advice = done or criterion.advice
    else:
        advice = " ".join(text for cause, text in criterion.advice.items() if cause in causes) or done
    line, evidence = _most_wasteful(miss, *worst[0]) if worst else _heaviest(miss)
    return Explanation(line, evidence, advice)


def _most_wasteful(miss: _Miss, waste: _Waste, at: int) -> tuple[int, str]:
    """A line may load and store. Only the waste that this metric sees is told."""
    line = miss.counters.lines[at]
    now = line.counts
    ideal = {name: count for name, count in vars(waste.removed(now)).items() if count != now[name]}
    seen = {
        name: count for name, count in ideal.items() if miss.share_if({at: replace(now, **{name: count})}) > 0
    }
    how = waste.says(now, replace(now, **(seen or ideal)))
    return line.line, f"{quote_line(line.line, line.source)} wastes the most: {how}."


def _heaviest(miss: _Miss) -> tuple[int | None, str]:
    """The line without which the metric is nearest its bound, and the next if it matters half as much."""
    # A share of 0% stays 0% whichever line goes. With one of what is wanted, the lines can be told apart.
    absent = [name for name, count in vars(Counts()).items() if count == miss.counters[name] == 0]
    for name in absent if miss.criterion.relation == "at least" else ():
        one: dict[str, Any] = {name: 1}
        if 0 < miss.share(**one) < 1:
            miss = replace(miss, counters=replace(miss.counters, **one))
    ranked = miss.helped_by(lambda _: Counts())[:2]
    if not ranked:
        return None, ""
    line, *others = (miss.counters.lines[at] for share, at in ranked if 2 * share >= ranked[0][0])
    does = "adds the most to it" if miss.criterion.relation == "at most" else "holds it down the most"
    runner_up = "".join(f", and then {quote_line(other.line, other.source)}" for other in others)
    return line.line, f"{quote_line(line.line, line.source)} {does}{runner_up}."


def _flawless(counts: Counts) -> Counts:
    for waste in _WASTES:
        counts = waste.removed(counts)
    return counts


def _already_done(miss: _Miss, causes: list[Cause]) -> str:
    """What to say in place of the usual advice on sectors or on requests, to a kernel that has followed it."""
    if miss.criterion.relation != "at most" or "scattered" in causes:
        return ""
    counters = miss.counters

    def counted(unit: str) -> list[str]:
        """The operations of which more of this unit takes the metric further from its bound."""
        names = {op: f"global_{op}_{unit}" for op in ("load", "store")}
        return [op for op, name in names.items() if miss.share(**{name: 2 * counters[name] + 1}) < 0]

    if operations := counted("sectors"):
        those = "s and ".join(operations)
        return f"The {those}s are coalesced already, but there are too many. Move each value as seldom as you can."
    sizes = [pair for op in counted("requests") for pair in counters[f"global_{op}_bytes_by_width"].items()]
    if sum(size for width, size in sizes if width == WIDEST) > 0.99 * sum(size for _, size in sizes):
        remedy = "Give every lane of a warp some work." if "idle-lanes" in causes else "Make fewer of them."
        return f"A lane moves {WIDEST} bytes at a time already, but there are too many requests. {remedy}"
    return ""
