"""The checks that make a notebook's answer safe to judge. Each raises InvalidPlan."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

from kernellab.core.errors import InvalidPlan
from kernellab.core.plan import (
    MAX_MODULES,
    PLAN_VERSION,
    Buffer,
    Fill,
    Launch,
    Plan,
    Value,
    View,
    views_of,
    written_steps,
)
from kernellab.core.wellformed import require_wellformed
from kernellab.grading.limits import clipped
from kernellab.judge.answers import Traced
from kernellab.judge.decisions import Given
from kernellab.judge.emulated import MOST_SCRATCH_BYTES
from kernellab.judge.suites import Suite
from kernellab.judge.verdict import HOST_CODES, Objection

MOST_ITEMS = 1024  # buffers of a plan, or parameters of a launch
MOST_AXES = 32
_DTYPE = re.compile(r"\|[biu]1|<(?:[iuf][248]|c8|c16)|bfloat16")
_PARAMETER = re.compile(r"(?:[0-9a-f]{2}){1,4096}")
# Tracing can end in no other way. None of these earns anything, so forging one gains nothing.
_OWN_FAULTS = ("not-attempted", "does-not-compile", "unsafe")


def checked_given(given: Given | None) -> Given:
    if given is None:
        raise InvalidPlan("It holds no decision.")
    return {name: clipped(value) if isinstance(value, str) else value for name, value in given.items()}


def checked_suite(suite: Suite | Objection | None) -> Suite | Objection:
    if suite is None:
        raise InvalidPlan("It holds no test cases.")
    return _checked_objection(suite) if isinstance(suite, Objection) else suite


def _checked_objection(objection: Objection) -> Objection:
    if objection.status not in _OWN_FAULTS:
        raise InvalidPlan(f"It claims the verdict “{objection.status}”, which only the grader can give.")
    findings = tuple(
        replace(
            finding,
            message=clipped(finding.message),
            source="",
            array=None,
            details={k: v for k, v in finding.details.items() if k == "bytes" and isinstance(v, int)},
        )
        for finding in objection.findings[:10]
    )
    code = objection.code if objection.code in HOST_CODES else ""
    return Objection(objection.status, clipped(objection.text), None, findings, code)


def checked_plans(
    traced: Traced | None,
    own_buffers: dict[str, tuple[Buffer, ...]],
    scratch_bytes: float = MOST_SCRATCH_BYTES,
) -> Traced:
    """`own_buffers` holds the spec's arrays for each case that needs a plan."""
    if traced is None:
        raise InvalidPlan("It holds no plans.")
    if traced.objection:
        return Traced(objection=_checked_objection(traced.objection))
    _require(traced.plans.keys() == own_buffers.keys(), "Its cases are not the lab's")
    for case, plan in traced.plans.items():
        _check_plan(plan, own_buffers[case], scratch_bytes)
    return traced


def checked_real_sizes(
    delivered: Mapping[str, Traced], own_buffers: dict[str, tuple[Buffer, ...]]
) -> dict[str, Traced]:
    """Here too much scratch memory is no fault: the session leaves such a case out."""
    _require(delivered.keys() == own_buffers.keys(), "Its large cases are not the lab's")
    return {case: checked_plans(delivered[case], {case: own}, math.inf) for case, own in own_buffers.items()}


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise InvalidPlan(f"{otherwise}.")


def _check_plan(plan: Plan, own: tuple[Buffer, ...], scratch_bytes: float) -> None:
    _require(plan.version == PLAN_VERSION, f"A plan's format is not version {PLAN_VERSION}")
    _require(len(plan.modules) <= MAX_MODULES, f"A plan has more than {MAX_MODULES} modules")
    _require(len(plan.buffers) <= MOST_ITEMS, f"A plan has more than {MOST_ITEMS} arrays")
    _require(plan.buffers[: len(own)] == own, "A plan's arrays are not those of the spec")
    scratch = plan.buffers[len(own) :]
    for buffer in scratch:
        _check_layout(buffer.dtype, buffer.shape)
        is_scratch = buffer.role == "scratch" and buffer.place != "file" and not buffer.contents
        is_table = buffer.role == "table" and buffer.place == "device"
        _require((is_scratch or is_table) and not buffer.skew, "An added array is not plain scratch memory")
    _require(
        sum(buffer.nbytes for buffer in scratch) <= scratch_bytes,
        f"It asks for more than {scratch_bytes / 2**20:,.0f} MB of scratch memory",
    )
    sizes = {buffer.name: buffer.nbytes for buffer in plan.buffers}
    _require(len(sizes) == len(plan.buffers), "Two arrays have one name")
    for step in written_steps(plan.steps):
        for view in views_of(step):
            _check_view(view, sizes)
        if isinstance(step, Launch):
            _check_launch(step, len(plan.modules))
        elif isinstance(step, Fill):
            end = step.offset + step.nbytes
            _require(0 <= step.offset <= end <= sizes.get(step.buffer, -1), "A fill lies outside its array")
            _require(0 <= step.byte <= 255, "A fill's value is not a byte")
    require_wellformed(plan)
    _require(plan.does_work, "A plan launches nothing")


def _check_layout(dtype: str, shape: tuple[int, ...]) -> None:
    _require(_DTYPE.fullmatch(dtype), "An array's dtype is not a number's")
    _require(len(shape) <= MOST_AXES and all(0 <= size < 2**62 for size in shape), "A shape is impossible")


def _check_launch(launch: Launch, modules: int) -> None:
    _require(0 <= launch.module < modules, "A launch names a module that its plan lacks")
    _require(all(0 < size < 2**31 for size in (*launch.grid, *launch.block)), "A launch's size is impossible")
    _require(0 <= launch.shared_bytes < 2**31, "A launch's shared memory is impossible")
    _require(len(launch.arguments) <= MOST_ITEMS, f"A launch has more than {MOST_ITEMS} arguments")
    for argument in launch.arguments:
        if isinstance(argument, Value):
            _require(_PARAMETER.fullmatch(argument.hex), "A launch's argument is not a value's bytes")


def _check_view(view: View, sizes: dict[str, int]) -> None:
    """What a kernel does with a view is the back end's to check. This is about the words that describe it."""
    _check_layout(view.dtype, view.shape)
    _require(0 <= view.offset <= sizes.get(view.buffer, -1), "A launch's argument lies outside its array")
    _require(
        len(view.strides) == len(view.shape) and all(abs(stride) < 2**62 for stride in view.strides),
        "A launch's argument has impossible strides",
    )
