"""The roofline of a lab: which limit each pass is under, and how near it comes."""

from collections.abc import Mapping
from dataclasses import dataclass

from kernellab.core.card import Arithmetic, Ceilings
from kernellab.core.evidence import BANK_BYTES, BANKS, SECTOR_BYTES, Counters
from kernellab.course import Definition, Problem
from kernellab.judge.results import Results
from kernellab.judge.speed import SpeedReport
from kernellab.judge.verdict import Verdict


@dataclass(frozen=True)
class Point:
    """Rates are in 10^9 units of work a second; intensities are work per byte moved on the chip."""

    number: int
    name: str
    intensity: float | None  # counted from the learner's kernel
    bound: float | None  # the lowest roof above that intensity
    rate: float | None  # from a time on a real card
    rate_intensity: float | None  # of the kernel that was timed


@dataclass(frozen=True)
class Roofline:
    unit: str
    ceilings: Ceilings
    dram_intensity: float
    compute_roof: float | None
    points: tuple[Point, ...]
    measured: bool
    gpu: str
    arithmetic: Arithmetic = "float32"
    is_counted: bool = True  # False where the emulator runs nothing, so that no point has an intensity
    yardstick: tuple[str, float] | None = None  # its name and rate

    @property
    def dram_roof(self) -> float:
        return self.dram_intensity * self.ceilings.dram_gb_per_s


def on_chip_bytes(counters: Counters) -> int:
    """The traffic through L1 and shared memory: whole sectors and whole wavefronts, used or not."""
    sectors = counters.global_load_sectors + counters.global_store_sectors + counters.global_atomic_sectors
    wavefronts = (
        counters.shared_wavefronts + counters.shared_atomic_requests + counters.shared_atomic_conflicts
    )
    return sectors * SECTOR_BYTES + wavefronts * BANKS * BANK_BYTES


def on_chip_intensity(problem: Problem, counters: Counters) -> float:
    return problem.work(problem.cases_for("count")[0]) / on_chip_bytes(counters)


def lab_roofline(definition: Definition, results: Results, speeds: SpeedReport) -> Roofline:
    verdicts = {step.name: results.verdicts.get(step.name) for step in definition.ladder}
    return roofline_of(definition.problem, verdicts, speeds)


def roofline_of(problem: Problem, verdicts: Mapping[str, Verdict | None], speeds: SpeedReport) -> Roofline:
    ceilings = speeds.ceilings
    work = problem.work(speeds.case)
    dram_intensity = work / problem.compulsory_bytes(speeds.case)
    compute_roof = problem.compute_roof(ceilings)
    flat_roof = min(dram_intensity * ceilings.dram_gb_per_s, compute_roof or float("inf"))
    points = []
    for number, (name, verdict) in enumerate(verdicts.items()):
        timing = speeds.passes.get(name)
        intensity = on_chip_intensity(problem, verdict.counters) if verdict and verdict.counters else None
        points.append(
            Point(
                number,
                name,
                intensity,
                bound=intensity and min(flat_roof, intensity * ceilings.on_chip_gb_per_s),
                rate=work / timing.p50 / 1e6 if timing else None,
                rate_intensity=intensity if speeds.measured else speeds.recorded_intensities.get(name),
            )
        )
    yardstick = speeds.target and speeds.peers.get(speeds.target.of)
    return Roofline(
        problem.work_unit,
        ceilings,
        dram_intensity,
        compute_roof,
        tuple(points),
        speeds.measured,
        speeds.gpu,
        problem.arithmetic,
        is_counted=problem.is_emulated,
        yardstick=(speeds.target.of, work / yardstick.p50 / 1e6) if speeds.target and yardstick else None,
    )
