"""What was found in one notebook's code. It names no student and holds no points, so it can be used again."""

from dataclasses import dataclass, field
from typing import Literal

from kernellab.judge.decisions import Given
from kernellab.judge.verdict import Verdict


@dataclass(frozen=True)
class Incident:
    """Something that went wrong in a cell. Only one that was "left-out" did not end its cell."""

    kind: Literal["raised", "stopped", "left-out"]
    cell: int  # an index into the notebook's code cells
    line: int
    text: str


@dataclass
class Assessment:
    """The format of the files under results/."""

    # From the judge, by exercise.
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    decisions: dict[str, Given] = field(default_factory=dict)
    speed_ratios: dict[str, float] = field(default_factory=dict)  # the yardstick's time over the answer's
    hidden_faults: dict[str, str] = field(default_factory=dict)  # for the instructor alone
    # From the notebook.
    incidents: list[Incident] = field(default_factory=list)
    answered_in: dict[str, list[int]] = field(default_factory=dict)  # code cells; the last counts
    written: dict[str, str] = field(default_factory=dict)
    predictions: dict[str, float] = field(default_factory=dict)
    # About the machine.
    is_settled: bool = True  # False if grading broke off, and another try might not
    gpu: str | None = None
    uncontained: str | None = None  # why the notebook ran without a sandbox
    seconds: float = 0.0
    processor_seconds: float = 0.0
    version: int = 2

    def add_judged(self, other: "Assessment") -> None:
        """Take over what a judge found."""
        self.verdicts |= other.verdicts
        self.decisions |= other.decisions
        self.speed_ratios |= other.speed_ratios
        self.is_settled &= other.is_settled
        self.processor_seconds += other.processor_seconds
