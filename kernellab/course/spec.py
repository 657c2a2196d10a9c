"""A kernel's contract: what goes in, what comes out, how exact, and how fast."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import DTypeLike

from kernellab.core.errors import UsageError


def require_tuple(value: object, kind: type, what: str) -> None:
    """A list will do. The usual slip is one item in brackets with no comma."""
    if not isinstance(value, tuple | list) or not all(isinstance(item, kind) for item in value):
        raise UsageError(
            f"{what} must be a tuple, with a {kind.__name__} in each place. A tuple of one needs its comma: (one,)."
        )


def require_one_of(value: object, literal: object, what: str) -> None:
    if value not in get_args(literal):
        raise UsageError(f"{what} is one of {get_args(literal)}, not {value!r}.")


@dataclass(frozen=True)
class Array:
    """An array argument, in row-major order. A name in `shape` is a size that each case sets.

    The host function may read an input that is `metadata`. An input in a "file" has yet to be read.
    """

    role: Literal["input", "output", "inout"]
    dtype: DTypeLike
    shape: tuple[str | int, ...]
    metadata: bool = False
    place: Literal["device", "pinned", "file"] = "device"

    def __post_init__(self) -> None:
        if self.role not in ("input", "output", "inout"):
            raise UsageError(f'An Array\'s role is "input", "output" or "inout", not {self.role!r}.')
        if not isinstance(self.shape, tuple) or not all(isinstance(size, str | int) for size in self.shape):
            raise UsageError(f'An Array\'s shape is a tuple such as ("n",) or (1,), not {self.shape!r}.')
        if self.place not in ("device", "pinned", "file"):
            raise UsageError(f'An Array\'s place is "device", "pinned" or "file", not {self.place!r}.')
        if self.role != "input" and (self.metadata or self.place == "file"):
            raise UsageError("Only an input can be metadata, or be in a file.")

    def sized(self, values: Mapping[str, Any]) -> tuple[int, ...]:
        return tuple(values[size] if isinstance(size, str) else size for size in self.shape)

    def __str__(self) -> str:
        text = f"{self.role}, {np.dtype(self.dtype)}, shape ({', '.join(map(str, self.shape))})"
        place = {"device": "", "pinned": ", in pinned host memory", "file": ", in a file"}[self.place]
        return text + place + (", which the host can read" if self.metadata else "")


@dataclass(frozen=True)
class Scalar:
    """A number that the host function can read. Each case sets it."""

    type: type

    def __str__(self) -> str:
        return f"{'NumPy' if issubclass(self.type, np.generic) else 'Python'} {self.type.__name__}"


@dataclass(frozen=True)
class Tolerance:
    """An element is right if |actual - expected| <= absolute + relative * scale. NaN never is.

    The scale is |expected|, unless `scale` computes another from the inputs; `scale_text` then names it.
    """

    absolute: float = 0.0
    relative: float = 0.0
    scale: Callable[..., Any] | None = field(default=None, compare=False)
    scale_text: str = "|expected|"

    def __str__(self) -> str:
        terms = [f"{self.absolute:g}"] if self.absolute else []
        terms += [f"{self.relative:g} × {self.scale_text}"] if self.relative else []
        return f"|actual − expected| ≤ {' + '.join(terms)}" if terms else "exact"


EXACT = Tolerance()


@dataclass(frozen=True)
class Target:
    """The yardstick's time over the kernel's should reach `ratio`. `of` is "copy" or a peer's name."""

    ratio: float
    of: str


@dataclass(frozen=True)
class Spec:
    computes: str
    arguments: Mapping[str, Array | Scalar]  # the host function's, in order
    tolerance: Tolerance
    target: Target | None = None
    constraints: tuple[str, ...] = ()

    def arrays(self, *roles: str) -> dict[str, Array]:
        """The array arguments that have one of these roles; all of them if none is named."""
        return {
            name: argument
            for name, argument in self.arguments.items()
            if isinstance(argument, Array) and (not roles or argument.role in roles)
        }

    def scalars(self) -> list[str]:
        return [name for name, argument in self.arguments.items() if isinstance(argument, Scalar)]

    def rows(self) -> list[tuple[str, str]]:
        """The spec as a table. Code stands between backticks."""
        rows = [("computes", f"`{self.computes}`")]
        rows += [(f"`{name}`", str(argument)) for name, argument in self.arguments.items()]
        if any(len(array.shape) > 1 for array in self.arrays().values()):
            rows.append(("layout", "(row, column); the elements of a row are neighbours in memory"))
        rows.append(("tolerance", str(self.tolerance)))
        if self.target:
            rows.append(("speed target", f"{self.target.ratio:.2f} × the speed of {self.target.of}"))
        return rows + [("constraint", text) for text in self.constraints]
