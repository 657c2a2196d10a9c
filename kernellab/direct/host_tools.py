"""What a host function may ask of `lab`, wherever that function is running."""

import base64
import operator
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kernellab.core.card import Card
from kernellab.core.dtypes import code_of, kind_of
from kernellab.core.errors import HostError, PlanTooLong, UsageError
from kernellab.core.library import ROUTINES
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
    Role,
    View,
)
from kernellab.direct.cupy_array import CupyArray, as_cupy
from kernellab.direct.memory import host_view
from kernellab.direct.tensor_maps import tensor_map
from kernellab.gpu import routines
from kernellab.gpu.probe import require_gpu
from kernellab.tracing import routing
from kernellab.tracing.builder import current_builder, required_builder
from kernellab.tracing.standin import StandIn

Shape = int | Sequence[int]
_PLACES = ("device", "managed", "pinned", "pageable")


class Library:
    """The vendor's routines, for the passes that allow them."""

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        """`out = a @ b` by cuBLAS, with float32 sums: for matrices, or stacks of them."""
        _call("matmul", (a, b, out))


class HostTools:
    library = Library()

    @property
    def device(self) -> Card:
        """The card that the launch is for: its `sm_count`, and its limits."""
        return routing.active_card() or require_gpu("`lab.device`").card

    def scratch(self, shape: Shape, dtype: DTypeLike, zeroed: bool = False, place: Place = "device") -> Any:
        """A temporary array, which is there before the clock starts. Zeroing it is timed with the kernels."""
        if current_builder() or place != "device":
            array: Any = _scratch(shape, dtype, place)
        else:
            array = CupyArray(shape, dtype) if routing.is_active() else cupy.empty(shape, dtype)
        if zeroed:
            array.fill(0)
        return array

    def table(self, values: ArrayLike) -> Any:
        """A small read-only device array, worked out on the host. Its upload is not timed."""
        array = np.ascontiguousarray(values)
        if kind_of(array.dtype) not in "biufc" or not array.dtype.isnative:
            raise UsageError(f"A table holds numbers, not {array.dtype}.")
        if current_builder():
            return _table(array)
        return as_cupy(array.copy()) if routing.is_active() else cupy.asarray(array)

    tensor_map = staticmethod(tensor_map)

    def repeat(self, count: int, body: Callable[[], object], graph: bool = False) -> None:
        """Make the launches of `body()` `count` times. In a plan, `graph` makes them all one CUDA graph."""
        if operator.index(count) < 0:
            raise UsageError(f"Nothing can be repeated {count} times.")
        builder = current_builder()
        if builder is None:
            for _ in range(count):
                body()
            return
        stream = builder.stream
        with builder.nested() as steps:
            body()
        if not all(isinstance(step, Launch | Fill) for step in steps):
            raise HostError("Only launches and fills can be repeated. Write a Python loop for other steps.")
        if count and steps:
            builder.add(Repeat(operator.index(count), tuple(steps), bool(graph), stream))

    def allocate(self, shape: Shape, dtype: DTypeLike, place: Place = "device", pooled: bool = False) -> Any:
        """Like `scratch`, but while the clock runs. A `pooled` array comes in the current stream's order."""
        builder = required_builder("`lab.allocate`")
        array = _scratch(shape, dtype, place)
        builder.add(Allocate(array.as_view().buffer, builder.stream if pooled else None))
        return array

    def free(self, array: Any, pooled: bool = False) -> None:
        """Give back what `allocate` gave. Unless it is `pooled`, the host first waits for the card."""
        builder = required_builder("`lab.free`")
        builder.add(Free(_traced_view(array, "`lab.free`").buffer, builder.stream if pooled else None))

    def read(self, source: Any, target: Any, threads: int = 1) -> None:
        """Read a slice of an array that is in a file into the host's memory. The `threads` share the work."""
        views = _traced_view(source, "`lab.read`"), _traced_view(target, "`lab.read`")
        required_builder("`lab.read`").add(Read(*views, operator.index(threads)))


def _call(name: str, arrays: Sequence[Any]) -> None:
    if builder := current_builder():
        return builder.add(Call(name, tuple(_traced_view(a, f"`{name}`") for a in arrays), builder.stream))
    views = [View("", 0, code_of(array.dtype), array.shape, array.strides) for array in arrays]
    if objection := ROUTINES[name].objection(views):
        raise UsageError(f"`{name}` {objection}.")
    if routing.is_active():
        ROUTINES[name].in_numpy(*map(host_view, arrays))
    else:
        routines.ON_GPU[name](views, [array.data.ptr for array in arrays], cupy.cuda.get_current_stream())


def _scratch(shape: Shape, dtype: DTypeLike, place: Place) -> StandIn:
    sizes = tuple(operator.index(size) for size in (shape if isinstance(shape, Sequence) else [shape]))
    if any(size < 0 for size in sizes) or kind_of(dtype) not in "biufc":
        raise HostError(f"Scratch memory needs a numeric dtype and no negative size, not {dtype} {sizes}.")
    if place not in _PLACES:
        raise HostError(f"The place of scratch memory is one of {_PLACES}, not {place!r}.")
    return _new_array("scratch", dtype, sizes, place=place)


def _table(values: np.ndarray) -> StandIn:
    tables = [buffer for buffer in required_builder("`lab.table`").buffers if buffer.role == "table"]
    if values.nbytes + sum(buffer.nbytes for buffer in tables) > MAX_TABLE_BYTES:
        raise PlanTooLong(
            f"A plan's tables can take {MAX_TABLE_BYTES >> 20} MB. Make larger ones with a kernel."
        )
    contents = base64.b64encode(values.tobytes()).decode()
    return _new_array("table", values.dtype, values.shape, contents=contents)


def _traced_view(array: Any, user: str) -> View:
    if not isinstance(array, StandIn):
        raise HostError(f"{user} takes the host function's own arrays, not a {type(array).__name__}.")
    return array.as_view()


def _new_array(role: Role, dtype: DTypeLike, shape: tuple[int, ...], **fields: Any) -> StandIn:
    buffers = required_builder(role).buffers
    name = f"{role}{1 + sum(buffer.role == role for buffer in buffers)}"
    buffers.append(Buffer(name, code_of(dtype), shape, role, **fields))
    return StandIn.whole(name, shape, code_of(dtype))
