"""A decision on its way from a notebook to the judge. Only the learner's values travel, never a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass

from kernellab.core.storage import from_json, to_json
from kernellab.course import Decision
from kernellab.grading.limits import clipped
from kernellab.grading.verdicts import Judged
from kernellab.judge.decisions import Given, given_values, judge_decision


@dataclass(frozen=True)
class _Decided:
    given: Given


def pack_decision(decision: Decision, answers: Mapping[str, object]) -> str:
    return to_json(_Decided(_short(given_values(decision, answers))))


def hear_decision(decision: Decision, packed: str) -> Judged:
    """Raises UsageError if it is not an answer to this decision."""
    given = _short(given_values(decision, from_json(_Decided, packed, "It").given))
    return Judged(judge_decision(decision, given), given=given)


def _short(given: Given) -> Given:
    return {name: clipped(value) if isinstance(value, str) else value for name, value in given.items()}
