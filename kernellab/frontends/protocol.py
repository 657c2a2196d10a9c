"""What a front end is: it knows one language's kernels, and turns each into PTX with its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from kernellab.core.card import Capability
from kernellab.core.errors import refusal
from kernellab.core.plan import Argument, Dim3, Module, View


class ArrayArgument(ABC):
    """An array as a front end sees it: NumPy's description of it, and no data."""

    dtype: Any
    shape: Any
    strides: Any
    ndim: Any
    flags: Any
    skew: int = 0  # as its buffer has it

    @abstractmethod
    def as_view(self, descriptor: bool = False) -> View: ...


@dataclass(frozen=True)
class Prepared:
    """A kernel that is compiled for its arguments."""

    module: Module
    entry: str
    arguments: tuple[Argument, ...]
    cooperative: bool = False
    block: Dim3 | None = None  # where the compiler chooses it, and not the launch
    shared_bytes: int = 0  # dynamic shared memory that the compiler needs, on top of the launch's
    # An argument that is to point to scratch memory, and the bytes a block.
    scratch: tuple[int, int] | None = None


class FrontEnd(Protocol):
    """A module or an object. `registry.FRONT_ENDS` lists them."""

    KERNEL: str  # what its kernels are called in messages

    def is_kernel(self, value: object) -> bool: ...

    def kernel_name(self, kernel: Any) -> str: ...

    def open_gap(self, kernel: Any) -> str | None:
        """If it has a TODO, a sentence that says where."""

    def parameter_names(self, kernel: Any, cc: Capability) -> list[str]: ...

    def prepare(self, kernel: Any, args: Sequence[Any], cc: Capability) -> Prepared:
        """Raises CompileError, or LaunchRefused if the arguments do not fit."""


def check_count(kernel: str, names: Sequence[str], args: Sequence[Any]) -> None:
    if len(args) != len(names):
        raise refusal(
            "argument-count", kernel=kernel, expected=len(names), names=", ".join(names), given=len(args)
        )


def check_integer(arg: Any, kernel: str, parameter: str) -> None:
    if isinstance(arg, int) and not -(2**63) <= arg < 2**64:
        raise refusal("integer-too-large", kernel=kernel, parameter=parameter, given=str(arg))
