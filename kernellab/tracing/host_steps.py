"""The steps and buffers that a host function asks for by name, as they are added to its plan."""

import base64
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from kernellab.plan import (
    MAX_TABLE_BYTES,
    Allocate,
    Buffer,
    Call,
    Fill,
    Free,
    Launch,
    Place,
    Read,
    Repeat,
    View,
)
from kernellab.tracing.errors import HostError
from kernellab.tracing.recording import required_recording
from kernellab.tracing.standin import StandIn

Shape = int | Sequence[int]
_PLACES = ("device", "managed", "pinned", "pageable")


def scratch(shape: Shape, dtype: DTypeLike, place: Place) -> StandIn:
    sizes = tuple(operator.index(size) for size in (shape if isinstance(shape, Sequence) else [shape]))
    if any(size < 0 for size in sizes) or np.dtype(dtype).kind not in "biufc":
        raise HostError(f"Scratch memory needs a numeric dtype and no negative size, not {dtype} {sizes}.")
    if place not in _PLACES:
        raise HostError(f"The place of scratch memory is one of {_PLACES}, not {place!r}.")
    return _added(Buffer(_new_name("scratch"), np.dtype(dtype).str, sizes, "scratch", place=place))


def table(values: np.ndarray) -> StandIn:
    tables = [buffer for buffer in required_recording("`lab.table`").buffers if buffer.role == "table"]
    if values.nbytes + sum(buffer.nbytes for buffer in tables) > MAX_TABLE_BYTES:
        raise HostError(
            f"A plan's tables can take {MAX_TABLE_BYTES >> 20} MB. Make larger ones with a kernel."
        )
    contents = base64.b64encode(values.tobytes()).decode()
    return _added(Buffer(_new_name("table"), values.dtype.str, values.shape, "table", contents=contents))


def allocate(shape: Shape, dtype: DTypeLike, place: Place, pooled: bool) -> StandIn:
    recording = required_recording("`lab.allocate`")
    array = scratch(shape, dtype, place)
    recording.add(Allocate(array.as_view().buffer, recording.stream if pooled else None))
    return array


def free(array: Any, pooled: bool) -> None:
    recording = required_recording("`lab.free`")
    recording.add(Free(view_of(array, "`lab.free`").buffer, recording.stream if pooled else None))


def read(source: Any, target: Any, threads: int) -> None:
    views = view_of(source, "`lab.read`"), view_of(target, "`lab.read`")
    required_recording("`lab.read`").add(Read(*views, operator.index(threads)))


def call(name: str, arrays: Sequence[Any]) -> None:
    recording = required_recording(f"`{name}`")
    recording.add(Call(name, tuple(view_of(array, f"`{name}`") for array in arrays), recording.stream))


def repeat(count: int, body: Callable[[], object], graph: bool) -> None:
    recording = required_recording("`lab.repeat`")
    stream = recording.stream
    with recording.apart() as steps:
        body()
    if not all(isinstance(step, Launch | Fill) for step in steps):
        raise HostError("Only launches and fills can be repeated. Write a Python loop for other steps.")
    if count and steps:
        recording.add(Repeat(count, tuple(steps), bool(graph), stream))


def view_of(array: Any, user: str) -> View:
    if not isinstance(array, StandIn):
        raise HostError(f"{user} takes the host function's own arrays, not a {type(array).__name__}.")
    return array.as_view()


def _new_name(role: str) -> str:
    return f"{role}{1 + sum(buffer.role == role for buffer in required_recording(role).buffers)}"


def _added(buffer: Buffer) -> StandIn:
    required_recording(buffer.role).buffers.append(buffer)
    return StandIn.whole(buffer.name, buffer.shape, buffer.dtype)
