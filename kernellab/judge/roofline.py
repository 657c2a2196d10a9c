"""The roofline of some kernels: how much work each does for a byte at each level of memory, and how fast."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from kernellab.core.card import Arithmetic, Ceilings
from kernellab.core.cards import CardModel
from kernellab.core.estimates import TYPICAL_ERROR, Estimate
from kernellab.core.evidence import BANK_BYTES, BANKS, SECTOR_BYTES, Counters
from kernellab.course import Definition, Problem
from kernellab.judge.speed import SpeedReport

Level = Literal["DRAM", "L2", "L1"]


@dataclass(frozen=True)
class Job:
    """What all the kernels on one roofline do."""

    work: float
    unit: str
    compulsory_bytes: int
    arithmetic: Arithmetic | None  # whose ceiling is the flat roof; None if the work is not FLOPs


@dataclass(frozen=True)
class Point:
    number: int
    name: str
    traffic: Mapping[Level, float]  # in bytes
    measured_ms: float | None = None
    estimated_ms: float | None = None


@dataclass(frozen=True)
class Roofline:
    """Rates are in 10^9 units of work a second."""

    job: Job
    title: str
    ceilings: Ceilings
    points: tuple[Point, ...]
    traffic_is: Literal["estimated", "measured"] = "estimated"
    l2_gb_per_s: float | None = None
    yardstick: tuple[str, float] | None = None  # its name and time
    error: str = ""  # of the estimates, in words

    @property
    def bandwidths(self) -> dict[Level, float]:
        """Of the levels that can be drawn."""
        known: dict[Level, float | None] = {
            "DRAM": self.ceilings.dram_gb_per_s,
            "L2": self.l2_gb_per_s,
            "L1": self.ceilings.on_chip_gb_per_s,
        }
        return {
            level: rate
            for level, rate in known.items()
            if rate and any(point.traffic.get(level) for point in self.points)
        } or {"DRAM": self.ceilings.dram_gb_per_s}

    @property
    def compute_roof(self) -> float | None:
        return self.ceilings.gflop_per_s(self.job.arithmetic) if self.job.arithmetic else None

    @property
    def ceiling(self) -> float:
        """The most that any kernel can reach: the arithmetic's roof, or DRAM's at the compulsory bytes."""
        at_dram = self.job.work / self.job.compulsory_bytes * self.ceilings.dram_gb_per_s
        return min(at_dram, self.compute_roof or at_dram)

    def rate(self, ms: float) -> float:
        return self.job.work / ms / 1e6


def on_chip_bytes(counters: Counters) -> int:
    """The traffic through L1 and shared memory: whole sectors and whole wavefronts, used or not."""
    sectors = counters.global_load_sectors + counters.global_store_sectors + counters.global_atomic_sectors
    wavefronts = (
        counters.shared_wavefronts + counters.shared_atomic_requests + counters.shared_atomic_conflicts
    )
    return sectors * SECTOR_BYTES + wavefronts * BANKS * BANK_BYTES


def timed_job(problem: Problem) -> Job:
    case, arithmetic = problem.cases_for("time")[0], problem.arithmetic if problem.flops else None
    return Job(problem.work(case), problem.work_unit, problem.compulsory_bytes(case), arithmetic)


def estimated_roofline(job: Job, card: CardModel, estimates: Mapping[str, Estimate | None]) -> Roofline:
    """`estimates` are in the order of the passes, with None for each that has no place yet."""
    points = tuple(
        Point(number, name, _traffic(estimate), estimated_ms=estimate.ms)
        for number, (name, estimate) in enumerate(estimates.items())
        if estimate
    )
    origin = "measured" if card.measured else "its published peaks"
    error = f"typically within {TYPICAL_ERROR:.0%}" if card.measured else "unchecked for this card"
    title = f"Estimates for the {card.name}. The roofs are {origin}."
    return Roofline(job, title, card.ceilings, points, l2_gb_per_s=card.l2_gb_per_s, error=error)


def roofline_of(
    problem: Problem, card: CardModel | None, estimates: Mapping[str, Estimate | None], speeds: SpeedReport
) -> Roofline:
    """Under the roofs of the GPU that `speeds` were measured on, or else under those of `card`.

    A time or an estimate is drawn only under its own card's roofs. A model solution's time is never drawn.
    """
    job, is_same_card = timed_job(problem), card is None or card.is_called(speeds.gpu)
    roofline = Roofline(job, f"Roofs recorded on an {speeds.gpu}. Estimates are off.", speeds.ceilings, ())
    if card:
        roofline = estimated_roofline(job, card, estimates)
    if (
        (is_same_card or speeds.measured)
        and (other := speeds.compared_with)
        and (its := speeds.peers.get(other))
    ):
        origin = "measured" if speeds.measured else "recorded"
        roofline = replace(roofline, yardstick=(f"{other}, {origin}", its.p50))
    if not speeds.measured:
        return roofline
    points = []
    for number, (name, estimate) in enumerate(estimates.items()):
        timing = speeds.passes.get(name)
        traffic: dict[Level, float] = _traffic(estimate) if estimate else {"DRAM": job.compulsory_bytes}
        beside = estimate.ms if estimate and is_same_card else None
        points += [Point(number, name, traffic, timing.p50 if timing else None, beside)] * bool(
            timing or beside
        )
    return replace(
        roofline,
        title=f"Roofs and times measured on this {speeds.gpu}",
        ceilings=speeds.ceilings,
        points=tuple(points),
        l2_gb_per_s=roofline.l2_gb_per_s if is_same_card else None,
    )


def lab_roofline(
    definition: Definition,
    card: CardModel | None,
    estimates: Mapping[str, Estimate | None],
    speeds: SpeedReport,
) -> Roofline:
    """With the points numbered as the lesson's passes are: 0 is a given kernel."""
    roofline, first = roofline_of(definition.problem, card, estimates, speeds), definition.ladder[0].is_marked
    return replace(roofline, points=tuple(replace(p, number=p.number + first) for p in roofline.points))


def _traffic(estimate: Estimate) -> dict[Level, float]:
    return {"DRAM": estimate.dram_bytes, "L2": estimate.l2_bytes, "L1": estimate.l1_bytes}
