"""Cases that only the grader tries. They stand in the course's hidden/ folder, which no handout holds."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kernellab.course.loading import CourseLab
from kernellab.course.places import Mistake, Place, calls_in, mistakes_at, place_of_text
from kernellab.course.problem import Case, Problem

_USES = ("check", "large", "limit")


def hidden_file(lab: CourseLab) -> Path:
    return lab.course.root / "hidden" / f"{lab.slug}.py"


def place_of_hidden(lab: CourseLab, case: Case) -> Place:
    return [*calls_in(hidden_file(lab), "Case", case.name), place_of_text(hidden_file(lab), "CASES")][0]


def hidden_problems(lab: CourseLab) -> dict[str, Problem]:
    """For each pass that has hidden cases: its problem, with those alone."""
    path, definition = hidden_file(lab), lab.definition
    if not path.is_file():
        return {}
    found = getattr(lab.course.module(f"hidden.{lab.slug}"), "CASES", None)
    by_pass = found if isinstance(found, Mapping) else {step.name: found for step in definition.ladder}
    problems = {}
    for name, cases in by_pass.items():
        with mistakes_at(place := place_of_text(path, "CASES")):
            step = definition.find_pass(name)
        if not isinstance(cases, tuple | list) or not all(isinstance(case, Case) for case in cases):
            raise Mistake(
                place, "this file must set CASES to a tuple of Case, or to a dict of those by pass."
            )
        for number, case in enumerate(cases):
            if case.use not in _USES:
                raise Mistake(place_of_hidden(lab, case), f"a hidden case's use is one of {_USES}.")
            if any(case.name == other.name for other in cases[:number]):
                raise Mistake(place, f"two hidden cases are called {case.name!r}. Rename one.")
        with mistakes_at(place):
            own = definition.cases_of(step, cases)
        if own:
            problems[name] = replace(definition.problem_of(step), cases=own)
    return problems


def as_traced(problem: Problem) -> tuple[Case, ...]:
    """What a host function sees of each case: sizes and metadata. They can be pickled, and make no inputs."""
    return tuple(
        Case(
            case.name, dict(case.values), case.use, debug=case.debug, make_metadata=partial(_given, metadata)
        )
        for case in problem.cases
        for metadata in [dict(problem.metadata(case))]
    )


def _given(metadata: Mapping[str, Any], /, *_: object, **__: object) -> Mapping[str, Any]:
    return metadata
