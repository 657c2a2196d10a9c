"""The times that `kernellab bench` took on one card: the format of reference/recorded/*.json."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernellab.core.card import Ceilings
from kernellab.core.evidence import Timing
from kernellab.course.definition import Definition
from kernellab.course.problem import Case, Problem

RECORD_VERSION = 1
COPY = "copy"  # the peer that every lab has: a device copy of the compulsory bytes
# A lab that starts from a file has these in its place.
BARE_READ, BARE_UPLOAD, SLOWER_TRANSFER = "bare read", "bare upload", "the slower transfer"


@dataclass(frozen=True)
class CaseTimes:
    case: str
    ratio: float | None  # the yardstick's time over the best pass's; None if the yardstick is missing
    best: str
    passes: Mapping[str, Timing]
    peers: Mapping[str, Timing | None]  # None where the library is not installed


@dataclass(frozen=True)
class LabRecord(CaseTimes):
    """The times of the case that the target is about, and all else that was noted about the lab."""

    yardstick: str | None = None
    target: float | None = None
    # The best pass again, launched by Numba or CuPy itself and not from its plan.
    own_launch: Timing | None = None
    other_cases: tuple[CaseTimes, ...] = ()
    source_hashes: Mapping[str, str] = field(default_factory=dict)
    ceilings: Ceilings | None = None  # as measured in this lab's run; without them, the file's apply
    date: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)

    def times_in(self, case: Case) -> CaseTimes | None:
        return next((times for times in (self, *self.other_cases) if times.case == str(case)), None)


@dataclass(frozen=True)
class Record:
    gpu: str
    ceilings: Ceilings
    labs: Mapping[str, LabRecord]
    version: int = RECORD_VERSION


def timed_cases(definition: Definition) -> list[tuple[Problem, Case]]:
    """What a record covers: the lab's own cases, then those of the problems beside it."""
    found = [(definition.problem, case) for case in definition.problem.cases_for("time", "survey")]
    for problem in filter(None, (step.problem for step in definition.passes)):
        found += [(problem, c) for c in problem.cases_for("time") if all(c != other for _, other in found)]
    return found


def bare_moves(problem: Problem) -> tuple[str, ...]:
    """The names of the peers that only move the problem's bytes."""
    in_a_file = any(array.place == "file" for array in problem.spec.arrays().values())
    return (BARE_READ, BARE_UPLOAD, SLOWER_TRANSFER) if in_a_file else (COPY,)
