"""What is said about one answer, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from kernellab.core.errors import (
    CardTooOld,
    CompileError,
    HostError,
    InvalidPlan,
    LaunchRefused,
    NotAttempted,
    PlanTooLong,
    Unsupported,
    UsageError,
)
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


# What stopped an answer, more closely than its status says.
ObjectionCode = Literal[
    "open-gap", "compiler", "host-error", "launch-refused", "findings", "result", "unsupported", "invalid-plan",
    "engine-error", "card-too-old", "wrong-card", "no-card", "no-reference", "plan-too-long",
    "too-slow", "",
]  # fmt: skip
HOST_CODES: tuple[ObjectionCode, ...] = ("host-error", "plan-too-long")

# A failure of the host code is stored and marked as "does-not-compile", though no compiler has objected.
ShownStatus = Status | Literal["host-error"]
SHOWN_TEXT: dict[ShownStatus, str] = {"host-error": "error in the host code"}
SHOWN_TEXT.update(STATUS_TEXT.items())


def shown_status(judged: "Objection | Verdict") -> ShownStatus:
    return "host-error" if judged.code in HOST_CODES else judged.status


def status_text(judged: "Objection | Verdict") -> str:
    return SHOWN_TEXT[shown_status(judged)]


@dataclass(frozen=True)
class Objection:
    """Why an answer got no further."""

    status: Status
    message: str
    line: int | None = None
    findings: tuple[Finding, ...] = ()
    code: ObjectionCode = ""
    case: str = ""  # described, if the objection is to one case
    on_gpu: bool = False
    target: str = ""  # the architecture that the kernel needs, for "card-too-old"

    @property
    def text(self) -> str:
        where = f"{'On the GPU, in' if self.on_gpu else 'In'} the case {self.case}:" if self.case else ""
        return f"{where} {self.message}".strip()

    @property
    def is_fault(self) -> bool:
        """Whether it is against code that was written."""
        return self.status not in ("not-attempted", "not-judged")


def objection_to(error: Exception, case: object, on_gpu: bool = False) -> Objection:
    """What an error in tracing or running a case means for the answer."""
    at = partial(Objection, case=str(case), on_gpu=on_gpu)
    match error:
        case NotAttempted():
            return Objection("not-attempted", str(error), code="open-gap")
        case CardTooOld():
            return Objection("does-not-compile", str(error), code="card-too-old", target=error.target)
        case CompileError():
            return Objection("does-not-compile", str(error), error.line, code="compiler")
        case PlanTooLong():
            return at("does-not-compile", str(error), error.line, code="plan-too-long")
        case HostError():
            return at("does-not-compile", str(error), error.line, code="host-error")
        case LaunchRefused():
            return at("unsafe", "", error.findings[0].line, error.findings, "launch-refused")
        case Unsupported():
            return Objection("not-judged", str(error), error.line, code="unsupported")
        case InvalidPlan() | UsageError():
            return at("not-judged", str(error), code="invalid-plan")
    message = f"kernellab itself failed ({type(error).__name__}: {error}). Please report it."
    return at("not-judged", message, code="engine-error")


@dataclass(frozen=True)
class Check:
    """One criterion, and what was counted."""

    label: str
    value: float
    relation: str
    bound: float
    met: bool
    advice: str
    line: int | None = None  # that which is most to blame, if it is not met
    evidence: str = ""  # what the counts of that line show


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
    advisories: tuple[Check, ...] = ()  # of the criteria that are only advice: they never change the status
    code: ObjectionCode = ""  # of the objection, if there was one

    @property
    def is_correct(self) -> bool:
        return self.status in ("passed", "not-shown")
