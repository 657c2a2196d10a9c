"""One case's data, and the comparison of a kernel's results with the reference's."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernellab.core.dtypes import kind_of
from kernellab.core.plan import Buffer
from kernellab.course import Case, Problem, Spec, Tolerance
from kernellab.judge import patterns

_CHUNK = 1 << 16  # elements compared at a time, which keeps the temporaries of a large case small
_MOST_INPUT_BYTES = 2**29  # that are made only to be estimated


@dataclass(frozen=True, eq=False)
class Workload:
    inputs: Mapping[str, np.ndarray]
    expected: Mapping[str, np.ndarray]
    tolerance: Tolerance
    scale: Any = None  # of the relative tolerance, where it is not the expected value


def make_inputs(problem: Problem, case: Case, seed: int) -> dict[str, np.ndarray]:
    return problem.inputs(case, np.random.default_rng([seed, zlib.crc32(case.name.encode())]))


def inputs_to_estimate(problem: Problem, case: Case, seed: int) -> dict[str, np.ndarray]:
    """Those of a case that is too large to make are made with its largest size cut down. The estimator repeats them."""

    def nbytes(case: Case) -> int:
        return sum(buffer.nbytes for buffer in problem.buffers(case) if buffer.role != "output")

    most = _MOST_INPUT_BYTES if nbytes(case) <= _MOST_INPUT_BYTES else _MOST_INPUT_BYTES // 16
    sizes = [name for name in case.values if name not in problem.spec.scalars()]
    while nbytes(case) > most and (name := max(sizes, key=case.values.__getitem__, default=None)):
        case = replace(case, values={**case.values, name: case.values[name] // 2})
        sizes = [name for name in sizes if case.values[name] > 1]
    return make_inputs(problem, case, seed)


def make_workload(problem: Problem, case: Case, seed: int) -> Workload:
    return workload_of(problem, make_inputs(problem, case, seed), problem.scalars(case))


def workload_of(problem: Problem, inputs: Mapping[str, np.ndarray], scalars: Mapping[str, Any]) -> Workload:
    tolerance = problem.spec.tolerance
    expected = named_outputs(problem.spec, problem.reference(**inputs, **scalars))
    return Workload(inputs, expected, tolerance, tolerance.scale and tolerance.scale(**inputs, **scalars))


def named_outputs(spec: Spec, returned: Any) -> dict[str, np.ndarray]:
    """A number will do for an output of one element."""
    parts = returned if isinstance(returned, tuple) else (returned,)
    return {
        name: np.ascontiguousarray(part) if array.shape else np.asarray(part)
        for (name, array), part in zip(spec.arrays("output", "inout").items(), parts, strict=True)
    }


def poison_byte(dtype: Any) -> int:
    """All ones is a NaN in every float format. As an integer it is -1, which is too likely a result."""
    return 0xFF if kind_of(dtype) in "fc" else 0xA5


def initial_array(buffer: Buffer, workload: Workload) -> np.ndarray:
    if buffer.role == "table":
        return buffer.table()
    if buffer.name in workload.inputs:
        return np.array(workload.inputs[buffer.name], buffer.dtype, order="C")
    return (
        np.full(buffer.nbytes, poison_byte(buffer.dtype), np.uint8).view(buffer.dtype).reshape(buffer.shape)
    )


def first_fault(workload: Workload, arrays: Mapping[str, np.ndarray]) -> str | None:
    """What is wrong with the arrays after a run, or None."""
    for name, before in workload.inputs.items():
        if name in workload.expected or arrays[name] is before:
            continue
        word = f"u{min(before.itemsize, 8)}"
        if not np.array_equal(_bits(before).view(word), _bits(arrays[name]).view(word)):
            at = int(np.argmax(_bits(before) != _bits(arrays[name]))) // before.itemsize
            return (
                f"The input {_element(name, before.shape, at)} changed from {before.flat[at]!s} to "
                f"{arrays[name].flat[at]!s}. A kernel must leave its inputs as they were."
            )
    return next(
        filter(None, (wrong_elements(workload, name, arrays[name]) for name in workload.expected)), None
    )


def wrong_elements(workload: Workload, name: str, actual: np.ndarray) -> str | None:
    expected = workload.expected[name]
    if actual.shape != expected.shape:
        return f"`{name}` has the shape {actual.shape}, expected {expected.shape}."
    got, wanted = actual.reshape(-1), expected.reshape(-1)
    scale = None if workload.scale is None else np.broadcast_to(workload.scale, expected.shape).reshape(-1)
    count, wrong = 0, np.zeros(got.size, bool)
    for start in range(0, got.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        right = is_right(got[part], wanted[part], workload.tolerance, None if scale is None else scale[part])
        if not right.all():
            count += int(np.count_nonzero(~right))
            wrong[part] = ~right
    if not count:
        return None
    first = int(np.argmax(wrong))
    untouched = (_bits(got[first : first + 1]) == poison_byte(got.dtype)).all()
    value = "was never written" if untouched else f"is {_number(got[first])}"
    return (
        f"{_element(name, expected.shape, first)} {value}; expected {_number(wanted[first])}. That is the first "
        f"wrong element: {count:,} of {got.size:,} are wrong (shape {expected.shape}; tolerance: {workload.tolerance})."
        + _pattern(actual, expected, wrong.reshape(expected.shape), workload.inputs.get(name))
    )


def _pattern(actual: np.ndarray, expected: np.ndarray, wrong: np.ndarray, given: np.ndarray | None) -> str:
    if wrong.size > patterns.MOST_ELEMENTS or np.count_nonzero(wrong) == 1:
        return ""
    if (_bits(actual[wrong]) == poison_byte(actual.dtype)).all():
        what = "None of them was written: do the grid and the guard cover every element?"
    else:
        what = patterns.what_instead(actual, expected, wrong, given)
    return "".join(f" {sentence}" for sentence in (patterns.where_wrong(wrong), what) if sentence)


def is_right(
    got: np.ndarray, wanted: np.ndarray, tolerance: Tolerance, scale: np.ndarray | None
) -> np.ndarray:
    equal = got == wanted  # never true of a NaN
    if kind_of(got.dtype) in "iub" or not (tolerance.absolute or tolerance.relative) or equal.all():
        return equal
    with np.errstate(invalid="ignore"):
        error = np.abs(got - wanted.astype(np.result_type(wanted, np.float64), copy=False))
        limit = tolerance.absolute + tolerance.relative * (np.abs(wanted) if scale is None else scale)
        return equal | ((error <= limit) & np.isfinite(error))


def _bits(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _element(name: str, shape: tuple[int, ...], flat_index: int) -> str:
    return f"`{name}[{', '.join(str(int(i)) for i in np.unravel_index(flat_index, shape))}]`"


def _number(value: Any) -> str:
    return f"{float(value):.8g}" if kind_of(value.dtype) == "f" else str(value)
