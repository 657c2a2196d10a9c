"""The steps and buffers that a host function asks for by name, as they are added to its plan."""

import base64
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from kernellab.core.errors import HostError
from kernellab.core.plan import (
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
from kernellab.tracing.builder import required_builder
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
    tables = [buffer for buffer in required_builder("`lab.table`").buffers if buffer.role == "table"]
    if values.nbytes + sum(buffer.nbytes for buffer in tables) > MAX_TABLE_BYTES:
        raise HostError(
            f"A plan's tables can take {MAX_TABLE_BYTES >> 20} MB. Make larger ones with a kernel."
        )
    contents = base64.b64encode(values.tobytes()).decode()
    return _added(Buffer(_new_name("table"), values.dtype.str, values.shape, "table", contents=contents))


def allocate(shape: Shape, dtype: DTypeLike, place: Place, pooled: bool) -> StandIn:
    builder = required_builder("`lab.allocate`")
    array = scratch(shape, dtype, place)
    builder.add(Allocate(array.as_view().buffer, builder.stream if pooled else None))
    return array


def free(array: Any, pooled: bool) -> None:
    builder = required_builder("`lab.free`")
    builder.add(Free(view_of(array, "`lab.free`").buffer, builder.stream if pooled else None))


def read(source: Any, target: Any, threads: int) -> None:
    views = view_of(source, "`lab.read`"), view_of(target, "`lab.read`")
    required_builder("`lab.read`").add(Read(*views, operator.index(threads)))


def call(name: str, arrays: Sequence[Any]) -> None:
    builder = required_builder(f"`{name}`")
    builder.add(Call(name, tuple(view_of(array, f"`{name}`") for array in arrays), builder.stream))


def repeat(count: int, body: Callable[[], object], graph: bool) -> None:
    builder = required_builder("`lab.repeat`")
    stream = builder.stream
    with builder.nested() as steps:
        body()
    if not all(isinstance(step, Launch | Fill) for step in steps):
        raise HostError("Only launches and fills can be repeated. Write a Python loop for other steps.")
    if count and steps:
        builder.add(Repeat(count, tuple(steps), bool(graph), stream))


def view_of(array: Any, user: str) -> View:
    if not isinstance(array, StandIn):
        raise HostError(f"{user} takes the host function's own arrays, not a {type(array).__name__}.")
    return array.as_view()


def _new_name(role: str) -> str:
    return f"{role}{1 + sum(buffer.role == role for buffer in required_builder(role).buffers)}"


def _added(buffer: Buffer) -> StandIn:
    required_builder(buffer.role).buffers.append(buffer)
    return StandIn.whole(buffer.name, buffer.shape, buffer.dtype)
