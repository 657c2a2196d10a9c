"""Whether a plan's steps make sense. Tracing asks about each step it adds, and a back end about them all."""

from collections.abc import Mapping

import numpy as np

from kernellab.core.errors import InvalidPlan
from kernellab.core.library import ROUTINES
from kernellab.core.plan import (
    MAX_STEPS,
    MAX_STEPS_RUN,
    MAX_STREAMS,
    MAX_TABLE_BYTES,
    MAX_THREADS,
    REACHABLE,
    Allocate,
    Buffer,
    Call,
    Copy,
    Fill,
    Free,
    Launch,
    Plan,
    Read,
    Repeat,
    Step,
    TensorMap,
    View,
    buffers_of,
    views_of,
    written_steps,
)

_WHERE = {"device": "on the card", "file": "in a file"}


def require_wellformed(plan: Plan) -> None:
    """Raises InvalidPlan. What a kernel or a fill does with its arrays is the back end's to check."""
    steps = list(written_steps(plan.steps))
    repeated = sum(step.count * len(step.steps) for step in steps if isinstance(step, Repeat))
    if len(steps) > MAX_STEPS:
        raise InvalidPlan(f"A plan has more than {MAX_STEPS:,} steps.")
    if len(steps) + repeated > MAX_STEPS_RUN:
        raise InvalidPlan(f"With its repetitions, a plan has more than {MAX_STEPS_RUN:,} steps.")
    if len(plan.blocking_streams) > MAX_STREAMS:
        raise InvalidPlan(f"A plan has more than {MAX_STREAMS} streams.")
    tables = [buffer for buffer in plan.buffers if buffer.role == "table"]
    if sum(buffer.nbytes for buffer in tables) > MAX_TABLE_BYTES:
        raise InvalidPlan(f"A plan has more than {MAX_TABLE_BYTES >> 20} MB of tables.")
    for buffer in tables:
        try:
            buffer.table()
        except ValueError:
            raise InvalidPlan("A table's contents do not fit its shape.") from None
    buffers = {buffer.name: buffer for buffer in plan.buffers}
    for step in steps:
        if not 0 <= (getattr(step, "stream", None) or 0) <= len(plan.blocking_streams):
            raise InvalidPlan("A step names a stream that its plan lacks.")
        if fault := step_fault(step, buffers):
            raise InvalidPlan(fault)


def step_fault(step: Step, buffers: Mapping[str, Buffer]) -> str | None:
    named = buffers_of(step)
    for name in named:
        if name not in buffers:
            return f"The plan uses a buffer `{name[:80]}` that it does not declare."
    used = [buffers[name] for name in named]
    if isinstance(step, Launch | Fill | Call):
        for buffer in used:
            if buffer.place not in REACHABLE:
                return f"The card cannot reach {_placed(buffer)}. Bring the data into device memory first."
    if isinstance(step, Call | Copy | Read):
        for view, buffer in zip(views_of(step), used, strict=True):
            if not _is_inside(view, buffer):
                return f"A view of `{buffer.name}` lies outside it."
        if used and used[-1].role == "table":
            return "A table is read-only."
    match step:
        case Launch():
            maps = (argument for argument in step.arguments if isinstance(argument, TensorMap))
            return next(filter(None, (tensor_map_fault(m, buffers[m.array.buffer]) for m in maps)), None)
        case Call():
            if step.name not in ROUTINES:
                return f"There is no library call `{step.name[:80]}`."
            objection = ROUTINES[step.name].objection(step.arguments)
            return objection and f"`{step.name}` {objection}."
        case Read() if not 1 <= step.threads <= MAX_THREADS:
            return f"A read can have from 1 to {MAX_THREADS} threads, not {step.threads}."
        case Copy() | Read():
            return _transfer_fault(step, *used)
        case Allocate() | Free() if used[0].role != "scratch" or used[0].place == "file":
            return f"`{step.buffer}` is not scratch memory, so it cannot be allocated or freed."
        case Allocate() | Free() if step.stream is not None and used[0].place != "device":
            return "The stream-ordered pool holds device memory only."
        case Repeat() if step.count < 1 or not step.steps:
            return "A repetition needs a count of at least 1, and something to repeat."
        case Repeat() if any(inner.stream != step.stream for inner in step.steps):
            return "What is repeated must stay on the stream that was current when the repetition began."
    return None


def tensor_map_fault(tensor_map: TensorMap, buffer: Buffer | None = None) -> str | None:
    """The rules of the driver's cuTensorMapEncodeTiled, so that they hold without a card too."""
    array, box, swizzle = tensor_map.array, tensor_map.box, tensor_map.swizzle
    item = np.dtype(array.dtype).itemsize
    if buffer and not _is_inside(array, buffer):
        return f"A view of `{buffer.name}` lies outside it."
    if not 1 <= len(array.shape) <= 5 or len(box) != len(array.shape) or not array.nbytes or item > 8:
        return "A tensor map needs an array of real numbers with 1 to 5 axes, and a box with a size for each."
    if not all(1 <= size <= 256 for size in box):
        return f"Each side of a tensor map's box is from 1 to 256 elements, and {box} is not."
    start = array.offset + (buffer.skew if buffer else 0)
    if start % 16 or array.strides[-1] != item or any(s % 16 or s < 0 for s in array.strides[:-1]):
        return "A tensor map's rows must be contiguous, and each must start at a multiple of 16 bytes."
    if swizzle not in (0, 32, 64, 128):
        return f"A tensor map's swizzle is 0, 32, 64 or 128 bytes, not {swizzle}."
    if box[-1] * item % 16 or (swizzle and box[-1] * item > swizzle):
        most = f", and no more than the swizzle's {swizzle}" if swizzle else ""
        return f"A row of the box has {box[-1] * item} bytes. It must be a multiple of 16{most}."
    return None


def _transfer_fault(step: Copy | Read, source: Buffer, target: Buffer) -> str | None:
    if (step.source.shape, step.source.dtype) != (step.target.shape, step.target.dtype):
        sides = (f"{np.dtype(view.dtype)} {view.shape}" for view in (step.source, step.target))
        return "Cannot copy {} into {}: both sides need the same shape and dtype.".format(*sides)
    if not all(_is_contiguous(view) for view in (step.source, step.target)):
        return "A transfer moves contiguous bytes, and one side is a strided or transposed view."
    if isinstance(step, Read):
        if source.place != "file" or target.place in ("device", "file"):
            return f"A read goes from a file into the host's memory, not from {_placed(source)} to {_placed(target)}."
    elif "file" in (source.place, target.place) or (source.place == "device") == (target.place == "device"):
        return f"A copy goes between the host's memory and the card's, not from {_placed(source)} to {_placed(target)}."
    return None


def _is_inside(view: View, buffer: Buffer) -> bool:
    if len(view.shape) != len(view.strides) or any(size < 0 for size in view.shape):
        return False
    low, high = view.extent
    return 0 <= low <= high <= buffer.nbytes and view.nbytes <= 2**40


def _is_contiguous(view: View) -> bool:
    expected = np.dtype(view.dtype).itemsize
    for size, stride in zip(view.shape[::-1], view.strides[::-1], strict=True):
        if size > 1 and stride != expected:
            return not view.nbytes
        expected *= size
    return True


def _placed(buffer: Buffer) -> str:
    return f"`{buffer.name}` ({_WHERE.get(buffer.place, f'in {buffer.place} memory')})"
