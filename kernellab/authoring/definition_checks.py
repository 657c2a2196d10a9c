"""Mistakes in a lab's definition, found before any kernel is compiled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kernellab.core.dtypes import kind_of
from kernellab.course import Array, Case, Problem, Scalar, Tolerance
from kernellab.course.definition import known
from kernellab.course.loading import CourseLab
from kernellab.course.places import Mistake, Place, calls_in, is_source, mistakes_at, place_of_text
from kernellab.course.record import bare_moves


def place_of(lab: CourseLab, function: str, name: str | None = None) -> Place:
    """Where the reference file has Pass("tile", ...), say; or as near to that as can be told."""
    found = calls_in(lab.reference, function, name) or calls_in(lab.reference, name=name)
    return found[0] if found else place_of_text(lab.reference, "LAB =")


def check_definition(lab: CourseLab) -> None:
    """That its parts fit each other."""
    definition = lab.definition
    for problem in _problems(lab):
        _check_spec(lab, problem)
        _check_cases(lab, problem)
    for step in definition.passes:
        problem = step.problem or definition.problem
        counted = [case.name for case in problem.cases_for("count", "limit")]
        for name in filter(None, (criterion.case for criterion in step.criteria)):
            with mistakes_at(place_of(lab, "Pass", step.name)):
                known(name, counted, '"count" or "limit" case')
        if lab.kernel_file(step.name) is None:
            raise Mistake(
                place_of(lab, "Pass", step.name),
                f"`{step.name}` has no model solution. Write it in kernels/{lab.slug}/"
                f"{definition.passes.index(step)}_{step.name}.py, or rename its file to that.",
            )


def check_data(lab: CourseLab) -> None:
    """That the input maker and the reference keep to the spec, in each case that the emulator runs."""
    for problem in _problems(lab):
        for case in problem.cases_for("check", "count"):
            inputs = _checked_inputs(lab, problem, case)
            _check_reference(lab, problem, case, inputs)


def _problems(lab: CourseLab) -> list[Problem]:
    problems = (step.problem or lab.definition.problem for step in lab.definition.passes)
    return list({id(problem): problem for problem in problems}.values())


def _check_spec(lab: CourseLab, problem: Problem) -> None:
    spec, place = problem.spec, place_of(lab, "Spec")
    for name, argument in spec.arguments.items():
        here = place_of_text(lab.reference, f'"{name}":')
        if not isinstance(argument, Array | Scalar):
            raise Mistake(here, f"the argument `{name}` must be an Array or a Scalar, such as Scalar(int).")
        with mistakes_at(here):
            str(argument)  # reads its type
    if not spec.arrays("output", "inout"):
        raise Mistake(place, 'this spec has nothing to check. Give an Array the role "output" or "inout".')
    if not isinstance(spec.tolerance, Tolerance):
        raise Mistake(place, "the tolerance must be EXACT, or such as Tolerance(relative=1e-6).")
    peers = [*bare_moves(problem), *(peer.name for peer in problem.peers)]
    _refuse_twins(lab, "Peer", peers)
    if spec.target and spec.target.of not in peers:
        named = place_of_text(lab.reference, f'of="{spec.target.of}"')
        raise Mistake(
            named if named.line > 1 else place_of(lab, "Target"),
            f"the target names {spec.target.of!r}, which is no peer. Add Peer({spec.target.of!r}, ...) to the "
            f"Problem's peers, or choose from: {', '.join(peers)}.",
        )


def _refuse_twins(lab: CourseLab, kind: str, names: list[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        place = [place_of(lab, "Problem"), *calls_in(lab.reference, kind, twice[0])][-1]
        raise Mistake(place, f"two {kind.lower()}s are called {twice[0]!r}. Rename one.")


def _check_cases(lab: CourseLab, problem: Problem) -> None:
    _refuse_twins(lab, "Case", [case.name for case in problem.cases])
    if not problem.cases_for("count") and (
        not problem.needs or any(step.criteria for step in lab.definition.passes)
    ):
        raise Mistake(
            place_of(lab, "Case", problem.cases[0].name) if problem.cases else place_of(lab, "Problem"),
            'no case is counted, so criteria and the roofline have nothing to read. Give a small one the use "count", '
            'as in Case("a power of two", {"n": 4096}, "count").',
        )
    sizes = [
        size for array in problem.spec.arrays().values() for size in array.shape if isinstance(size, str)
    ]
    for case in problem.cases:
        if case.needs_gpu and (case.make_metadata or problem.make_metadata):
            continue  # its sizes are known only once large arrays have been made
        place = place_of(lab, "Case", case.name)
        with mistakes_at(place, lab.course.root):
            if case.from_pass:
                known(case.from_pass, [step.name for step in lab.definition.ladder], "pass")
            values = problem.sizes(case)
        if missing := [name for name in (*sizes, *problem.spec.scalars()) if name not in values]:
            raise Mistake(
                place,
                f'the case “{case.name}” does not set `{missing[0]}`, which the spec names. Add "{missing[0]}" to its '
                "values.",
            )
        if odd := [
            name for name in sizes if not isinstance(values[name], int | np.integer) or values[name] < 0
        ]:
            raise Mistake(
                place, f"the size `{odd[0]}` is {values[odd[0]]!r}. Make it a whole number, such as 10**6."
            )
        for name, count in (("elements", problem.elements), ("flops", problem.flops)):
            if count is not None:
                found = _call(lab, count, f"`{name}`", case, **values)
                if not isinstance(found, int | float | np.number) or (
                    name == "elements" and case.use == "count" and found <= 0
                ):
                    raise Mistake(
                        _defined_at(lab, count),
                        f"`{name}` gives {found!r} in the case {case}. It must return a number above 0.",
                    )


def _defined_at(lab: CourseLab, function: object) -> Place:
    code = getattr(function, "__code__", None)
    if code and is_source(Path(code.co_filename), lab.course.root):
        return Place(Path(code.co_filename), code.co_firstlineno)
    return place_of(lab, "Problem")


def _call(lab: CourseLab, function: Any, what: str, case: Case, /, *first: object, **named: object) -> Any:
    """Call one of the author's functions."""
    takes = ", ".join([*("rng" for _ in first), *named])
    doing = f"{what} is called with ({takes}), and fails in the case “{case.name}”. "
    with mistakes_at(_defined_at(lab, function), lab.course.root, doing):
        return function(*first, **named)


def _checked_inputs(lab: CourseLab, problem: Problem, case: Case) -> dict[str, np.ndarray]:
    make, sizes = case.make_inputs or problem.make_inputs, problem.sizes(case)
    metadata = problem.metadata_arrays(case)
    made = _call(lab, make, "the input maker", case, np.random.default_rng(0), **sizes, **metadata)
    place, wanted = _defined_at(lab, make), problem.spec.arrays("input", "inout")
    if not isinstance(made, Mapping):
        example = ", ".join(f'"{name}": ...' for name in wanted)
        raise Mistake(place, f"the input maker must return a dict of arrays: {{{example}}}.")
    inputs = {**metadata, **made}
    if missing := [name for name in wanted if name not in inputs]:
        raise Mistake(
            place,
            f'the input maker returns no `{missing[0]}`, an input of the spec. Add "{missing[0]}" to its dict.',
        )
    if extra := [name for name in inputs if name not in wanted]:
        raise Mistake(
            place,
            f"the input maker returns `{extra[0]}`, which is no input array of the spec. Remove or add it.",
        )
    for name, array in inputs.items():
        dtype, shape = np.dtype(wanted[name].dtype), wanted[name].sized(sizes)
        if not isinstance(array, np.ndarray) or (array.dtype, array.shape) != (dtype, shape):
            got = (
                f"{array.dtype} {array.shape}"
                if isinstance(array, np.ndarray)
                else f"a {type(array).__name__}"
            )
            raise Mistake(
                place,
                f"in the case {case} the input maker's `{name}` is {got}, but the spec says {dtype} {shape}. "
                f"Make it in that shape, and end with .astype(np.{dtype}).",
            )
    return inputs


def _check_reference(lab: CourseLab, problem: Problem, case: Case, inputs: Mapping[str, np.ndarray]) -> None:
    copies = {name: array.copy() for name, array in inputs.items()}
    with mistakes_at(place_of(lab, "Case", case.name)):
        scalars = problem.scalars(case)
    returned = _call(lab, problem.reference, "the reference", case, **copies, **scalars)
    place, wanted = _defined_at(lab, problem.reference), problem.spec.arrays("output", "inout")
    parts = () if returned is None else returned if isinstance(returned, tuple) else (returned,)
    if len(parts) != len(wanted):
        raise Mistake(
            place,
            f"the reference returns {len(parts)} result{'s' * (len(parts) != 1)}, but the spec has {len(wanted)}. "
            f"End it with `return {', '.join(wanted)}`.",
        )
    for (name, array), part in zip(wanted.items(), parts, strict=True):
        with mistakes_at(place):
            result, shape = np.ascontiguousarray(part), array.sized(problem.sizes(case))
        if result.shape != shape:
            raise Mistake(
                place,
                f"in the case {case} the reference's `{name}` has the shape {result.shape}, but the spec says {shape}. "
                "Change one to match the other.",
            )
        if kind_of(result.dtype) == "f" and np.isnan(result).any():
            raise Mistake(
                place,
                f"in the case {case} the reference's `{name}` holds NaN, which no result matches. Keep the inputs "
                "where the function is defined.",
            )
    if changed := [name for name, array in inputs.items() if array.tobytes() != copies[name].tobytes()]:
        raise Mistake(place, f"the reference changes its input `{changed[0]}`. Work on {changed[0]}.copy().")
    if problem.spec.tolerance.scale:
        _call(lab, problem.spec.tolerance.scale, "the tolerance's scale", case, **copies, **scalars)
