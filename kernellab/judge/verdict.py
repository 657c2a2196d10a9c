"""What is said about one answer, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kernellab.core.evidence import Counters, Finding, Timing

Status = Literal[
    "passed", "wrong-result", "unsafe", "not-shown", "does-not-compile", "not-attempted", "not-judged"
]
STATUS_TEXT: dict[Status, str] = {
    "passed": "passed",
    "wrong-result": "wrong result",
    "unsafe": "unsafe",
    "not-shown": "correct, but the pass is not shown",
    "does-not-compile": "does not compile",
    "not-attempted": "not attempted",
    "not-judged": "could not be judged",
}
FAILURES: tuple[Status, ...] = ("wrong-result", "unsafe", "not-shown", "does-not-compile")


@dataclass(frozen=True)
class Objection:
    """Why an answer got no further."""

    status: Status
    message: str
    line: int | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Check:
    """One criterion, and what was counted."""

    label: str
    value: float
    relation: str
    bound: float
    met: bool
    advice: str


@dataclass(frozen=True)
class Verdict:
    name: str
    status: Status
    message: str
    line: int | None = None
    findings: tuple[Finding, ...] = ()
    checks: tuple[Check, ...] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)  # by label
    counters: Counters | None = None  # of the first counted case
    timings: Mapping[str, Timing] = field(default_factory=dict)  # by case; from a GPU, never the emulator
    # If it compiled and nothing here could run it: the compute capability that could.
    needs: tuple[int, int] | None = None

    @property
    def is_correct(self) -> bool:
        return self.status in ("passed", "not-shown")
