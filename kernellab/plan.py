"""A plan: what a host function asked the GPU to do, as plain data that any back end can run."""

import math
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

PLAN_VERSION = 1
MAX_STEPS = 256
ALLOCATION_ALIGNMENT = 256

Dim3 = tuple[int, int, int]
Role = Literal["input", "output", "inout", "scratch"]


@dataclass(frozen=True)
class Buffer:
    """One allocation of global memory. Output and scratch buffers start out unset."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    role: Role
    skew: int = 0  # its address modulo ALLOCATION_ALIGNMENT: not 0 when it is a slice of a larger array

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class View:
    """An array argument: a window on a buffer. `offset` and `strides` are in bytes.

    A kernel receives it as a bare pointer, or as a descriptor of 5 + 2 * ndim 64-bit parameters:
    two unused words, size, item size, pointer, shape and strides.
    """

    buffer: str
    offset: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    passed_as: Literal["pointer", "descriptor"] = "pointer"
    kind: Literal["view"] = "view"


@dataclass(frozen=True)
class Value:
    """One kernel parameter passed by value: its little-endian bytes, in hexadecimal."""

    hex: str
    kind: Literal["value"] = "value"


Argument = View | Value


@dataclass(frozen=True)
class Module:
    """PTX, and what is needed to speak of it in its author's terms."""

    ptx: str
    # The author's own files, by their name in the PTX's `.file` directives. Any other file is a library's.
    sources: Mapping[str, str] = field(default_factory=dict)
    # The author's names for PTX variables, where the compiler made up its own.
    names: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Launch:
    module: int  # index into Plan.modules
    entry: str  # the kernel's name in the PTX
    label: str  # the kernel's name in the source
    grid: Dim3
    block: Dim3
    arguments: tuple[Argument, ...]
    shared_bytes: int = 0
    cooperative: bool = False
    kind: Literal["launch"] = "launch"


@dataclass(frozen=True)
class Fill:
    """Set `nbytes` bytes of a buffer, from `offset` on, to one byte value: a memset."""

    buffer: str
    offset: int
    nbytes: int
    byte: int = 0
    kind: Literal["fill"] = "fill"


Step = Launch | Fill


@dataclass(frozen=True)
class Plan:
    buffers: tuple[Buffer, ...]
    modules: tuple[Module, ...]
    steps: tuple[Step, ...]
    version: int = PLAN_VERSION

    @property
    def launches(self) -> tuple[Launch, ...]:
        return tuple(step for step in self.steps if isinstance(step, Launch))


def parameter_bytes(launch: Launch, address_of: Callable[[str], int]) -> list[bytes]:
    """The bytes of each PTX parameter of a launch, given where each buffer lies in memory."""
    parameters: list[bytes] = []
    for argument in launch.arguments:
        if isinstance(argument, Value):
            parameters.append(bytes.fromhex(argument.hex))
            continue
        words = [address_of(argument.buffer) + argument.offset]
        if argument.passed_as == "descriptor":
            size, itemsize = math.prod(argument.shape), np.dtype(argument.dtype).itemsize
            words = [0, 0, size, itemsize, *words, *argument.shape, *argument.strides]
        parameters.extend(struct.pack("<q", word) for word in words)
    return parameters
