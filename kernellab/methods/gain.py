"""Where a gain came from: the difference between two clocks, split into parts that add up to it."""

from statistics import fmean

from kernellab.core.errors import UsageError
from kernellab.methods.timeline import Kind, TimedRun, Timeline

PARTS = ("kernel", "transfers", "host work", "launches", "overlap")


def gain_between(before: Timeline, after: Timeline, cache: str | None = None) -> dict[str, float]:
    """The milliseconds that each of PARTS saved. Their sum is the difference of the clocks' p50s."""
    old, new = before.middle_runs(cache), after.middle_runs(cache)
    if old[0].cache != new[0].cache:
        raise UsageError(
            f"Runs with different cache states cannot be compared: {old[0].cache}, {new[0].cache}."
        )
    if (before.gpu, before.recorded, before.case) != (after.gpu, after.recorded, after.case):
        raise UsageError(
            f"Timelines from different sources cannot be compared. Before: {before.provenance} "
            f"After: {after.provenance}"
        )
    return {
        part: fmean(_costs(run)[part] for run in old) - fmean(_costs(run)[part] for run in new)
        for part in PARTS
    }


def _costs(run: TimedRun) -> dict[str, float]:
    """The clock is the sum of the stages, plus the time when none is at work, less what overlap hides."""

    def spent(kind: Kind) -> float:
        return sum(interval.ms for interval in run.intervals if interval.kind == kind)

    return {
        "kernel": spent("kernel"),
        "transfers": spent("transfer"),
        "host work": spent("host"),
        "launches": spent("launch") + run.clock_ms - run.busy_ms,
        "overlap": run.busy_ms - run.sum_ms,
    }
