"""An answer that is data: from a learner's keywords to plain values, and from those to a verdict."""

import math
from collections.abc import Mapping

import numpy as np

from kernellab.core.errors import UsageError
from kernellab.course import Choice, Decision, Number, Prose
from kernellab.course.definition import known
from kernellab.frontends.todo import TODO
from kernellab.judge.verdict import Check, Verdict
from kernellab.judge.written import plain_text

Given = dict[str, str | float]  # by part; one that is still open is absent


def given_values(decision: Decision, answers: Mapping[str, object]) -> Given:
    """Raises UsageError for a part that the decision lacks, or a value of the wrong kind."""
    parts = {part.name: part for part in decision.parts}
    given: Given = {}
    for name, value in answers.items():
        part = parts[known(name, parts, f"part of `{decision.name}` called")]
        if not is_open(value):
            given[name] = _plain(part, value)
    return given


def is_open(value: object) -> bool:
    return value is TODO or (isinstance(value, str) and value.strip() in ("", "TODO"))


def option_named(value: object, options: tuple[str, ...], what: str) -> str:
    """The option that `value` spells, whatever its case and spacing."""
    by_spelling = {option.casefold(): option for option in options}
    if not isinstance(value, str):
        raise UsageError(f"{what} is text between quotes. Choose from: {', '.join(options)}.")
    spelling = " ".join(value[:200].split()).casefold()
    return by_spelling.get(spelling) or known(spelling, options, "option")


def _plain(part: Choice | Number | Prose, value: object) -> str | float:
    if isinstance(part, Choice):
        return option_named(value, part.options, f"`{part.name}`")
    if isinstance(part, Prose):
        if not isinstance(value, str):
            raise UsageError(f'`{part.name}` is text: put it between """triple quotes""".')
        return plain_text(value)
    number = value.item() if isinstance(value, np.integer | np.floating) else value
    if isinstance(number, int | float) and not isinstance(number, bool) and abs(number) < 1e300:
        return float(number)
    raise UsageError(f"`{part.name}` is a finite number without quotes or a unit, such as 1.5 or 3 / 2.")


def judge_decision(decision: Decision, given: Given) -> Verdict:
    """No part is judged until all are filled in, and a verdict never holds the key."""
    if missing := [f"`{part.name}`" for part in decision.checked if part.name not in given]:
        return Verdict(decision.name, "not-attempted", f"Still to fill in: {', '.join(missing)}.")
    checks = tuple(_check(part, given[part.name]) for part in decision.checked)
    wrong = [f"`{check.label}`" for check in checks if not check.met]
    message = f"Look again at {', '.join(wrong)}." if wrong else "All that can be checked is right."
    if any(isinstance(part, Prose) for part in decision.parts):
        unwritten = [f"`{part.name}`" for part in decision.parts if part.name not in given]
        message += (
            f" Your instructor will also look for {', '.join(unwritten)}."
            if unwritten
            else " Your words go to your instructor."
        )
    return Verdict(decision.name, "wrong-result" if wrong else "passed", message, checks=checks)


def _check(part: Choice | Number, value: str | float) -> Check:
    if isinstance(part, Choice):
        met = value in part.key()
        advice = part.why_not.get(str(value), part.nudge)
    else:
        key = part.key()
        met = math.fabs(float(value) - key) <= part.relative * abs(key)
        advice = part.nudge(float(value)) if callable(part.nudge) else part.nudge
    return Check(part.name, float(met), "at least", 1.0, met, "" if met else advice)
