"""What the tools said about a lab's answers: the format of profile.json and of recorded tool output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kernellab.core.card import Ceilings
from kernellab.core.evidence import Counters
from kernellab.judge.verdict import Objection

DURATION = "gpu__time_duration.sum"  # in nanoseconds


@dataclass(frozen=True)
class ToolRun:
    """One run of an answer under one of compute-sanitizer's tools, or under none."""

    tool: str
    outcome: Literal["clean", "faults", "unfinished"]
    summary: str
    output: str = ""


@dataclass(frozen=True)
class Kernel:
    """One launch, with Nsight Compute's metrics under its own names and in base units."""

    label: str
    metrics: Mapping[str, float]

    def __getitem__(self, name: str) -> float:
        return self.metrics.get(name, 0.0)


@dataclass(frozen=True)
class Line:
    """One line of the author's source, with the columns of Nsight Compute's source page that are not 0."""

    file: str
    number: int
    source: str
    figures: Mapping[str, float]

    def __getitem__(self, name: str) -> float:
        return self.figures.get(name, 0.0)


@dataclass(frozen=True)
class Measured:
    """One case on the card."""

    case: str
    kernels: tuple[Kernel, ...]
    lines: tuple[Line, ...] = ()

    @property
    def longest(self) -> Kernel:
        return max(self.kernels, key=lambda kernel: kernel[DURATION])

    def total(self, *names: str) -> float:
        return sum(kernel[name] for kernel in self.kernels for name in names)


@dataclass(frozen=True)
class PassProfile:
    name: str
    objection: Objection | None = None  # the compiler's or the emulator's
    checked_cases: str = ""
    checks: tuple[ToolRun, ...] = ()
    # `emulated` and `counted` come from one and the same plan, run on the same inputs.
    counted_case: str = ""
    emulated: Counters | None = None
    counted: Measured | None = None  # its lines are summed over the launches
    large: Measured | None = None  # its lines are those of the longest launch
    work: int = 0  # of the large case: FLOPs or elements
    compulsory_bytes: int = 0  # of the large case

    @property
    def is_faulty(self) -> bool:
        objects = self.objection is not None and self.objection.is_fault
        return objects or any(check.outcome == "faults" for check in self.checks)


@dataclass(frozen=True)
class Profile:
    lab: str
    gpu: str | None
    passes: tuple[PassProfile, ...]
    gaps: tuple[str, ...] = ()  # what could not be measured, why, and what would mend that
    ceilings: Ceilings | None = None
    date: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    source_hashes: Mapping[str, str] = field(default_factory=dict)  # only in a recording
    version: int = 1
