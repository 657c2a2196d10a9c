"""The array arguments of one launch as buffers of a plan. Arguments that overlap share a buffer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from kernellab.core.errors import refusal
from kernellab.core.plan import ALLOCATION_ALIGNMENT, Buffer
from kernellab.direct.device_array import DeviceArray
from kernellab.tracing.standin import StandIn, address


@dataclass(frozen=True)
class _Array:
    name: str
    argument: Any
    data: np.ndarray


def gather(names: Sequence[str], args: Sequence[Any]) -> tuple[list[Buffer], dict[str, np.ndarray], list]:
    """The buffers, the memory behind each, and `args` with stand-ins in place of arrays."""
    labels = [*names, *(f"argument {n + 1}" for n in range(len(names), len(args)))]
    arrays = [array for name, arg in zip(labels, args, strict=False) for array in _arrays_in(name, arg)]
    buffers, memory = [], {}
    standins: dict[int, StandIn] = {}
    for group in _overlapping(arrays):
        buffer, span = _buffer_of(group)
        buffers.append(buffer)
        memory[buffer.name] = span
        standins |= {id(array.argument): StandIn(buffer.name, array.data, address(span)) for array in group}

    def substitute(arg: Any) -> Any:
        if type(arg) is tuple:
            return tuple(substitute(item) for item in arg)
        return standins.get(id(arg), arg)

    for array in arrays:
        if isinstance(array.argument, DeviceArray):
            array.argument.allocation.unset = False  # which bytes a launch set is not kept after it
    return buffers, memory, [substitute(arg) for arg in args]


def _arrays_in(name: str, arg: Any) -> Iterator[_Array]:
    if type(arg) is tuple:
        for index, item in enumerate(arg):
            yield from _arrays_in(f"{name}[{index}]", item)
    elif isinstance(arg, np.ndarray | DeviceArray):
        data = arg.host_memory if isinstance(arg, DeviceArray) else np.asarray(arg)
        if data.dtype.kind not in "biufcV" or data.dtype.hasobject or not data.dtype.isnative:
            raise refusal("unusable-dtype", parameter=name, dtype=str(data.dtype))
        yield _Array(name, arg, data)
    elif hasattr(type(arg), "__cuda_array_interface__"):
        raise refusal("array-on-gpu", parameter=name)


def _overlapping(arrays: list[_Array]) -> list[list[_Array]]:
    groups: list[list[_Array]] = []
    end = 0
    for array in sorted(arrays, key=lambda array: byte_bounds(array.data)):
        low, high = byte_bounds(array.data)
        if array.data.size and groups and low < end:
            groups[-1].append(array)
        else:
            groups.insert(len(groups) if array.data.size else 0, [array])
        end = max(end, high) if array.data.size else end
    order = {id(array): position for position, array in enumerate(arrays)}
    return sorted(groups, key=lambda group: min(order[id(array)] for array in group))


def _buffer_of(group: list[_Array]) -> tuple[Buffer, np.ndarray]:
    first = group[0]
    if len(group) == 1 and first.data.flags.c_contiguous:
        span = first.data
    else:
        extent = max(byte_bounds(array.data)[1] for array in group) - byte_bounds(first.data)[0]
        lowest = first.data[tuple(slice(-1, None) if s < 0 else slice(1) for s in first.data.strides)]
        writeable = any(array.data.flags.writeable for array in group)
        span = as_strided(lowest.reshape(1).view(np.uint8), (extent,), (1,), writeable=writeable)
        if extent % first.data.itemsize == 0:
            span = span.view(first.data.dtype)
    owner = first.data
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    # The array that owns the memory counts as a fresh allocation; a slice keeps its place in it.
    skew = (address(span) - byte_bounds(owner)[0]) % ALLOCATION_ALIGNMENT
    unset = isinstance(first.argument, DeviceArray) and first.argument.allocation.unset
    return Buffer(first.name, span.dtype.str, span.shape, "scratch" if unset else "inout", skew), span
