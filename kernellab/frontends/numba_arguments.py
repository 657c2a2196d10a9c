"""The types that Numba gives a kernel's arguments, and the parameters that it makes of them."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.cuda import types
from numba.cuda.core.errors import NumbaError
from numba.cuda.dispatcher import CUDADispatcher as Kernel
from numba.cuda.np import numpy_support
from numba.cuda.typing.typeof import typeof

from kernellab.core.errors import refusal
from kernellab.core.plan import Argument, Value
from kernellab.frontends.protocol import ArrayArgument, check_count, check_integer


class RecordArgument(NamedTuple):
    """Numba passes a record by its address."""

    array: Any  # of no dimensions


class ExtendedArgument(NamedTuple):
    """An argument of the author's own type, which one of the kernel's `extensions` has turned into a plain one."""

    kind: Any
    plain_kind: Any
    plain: Any


@dataclass(frozen=True)
class Typing:
    """What finds an argument's type. numba-cuda-mlir has its own copy of all these."""

    array: Callable[[Any, str], Any]  # of an array and its layout
    base_tuple: Any
    typeof: Callable[[Any], Any]
    scalars: tuple[type, ...]
    error: type[Exception]

    def of(self, arg: Any, kernel: str, parameter: str) -> Any:
        if isinstance(arg, ArrayArgument):
            try:
                return self.array(
                    arg, "C" if arg.flags.c_contiguous else "F" if arg.flags.f_contiguous else "A"
                )
            except (self.error, NotImplementedError):
                raise refusal("unusable-dtype", parameter=parameter, dtype=str(arg.dtype)) from None
        if isinstance(arg, tuple):
            return self.base_tuple.from_types([self.of(item, kernel, parameter) for item in arg], type(arg))
        check_integer(arg, kernel, parameter)
        with suppress(ValueError, self.error):
            if isinstance(kind := self.typeof(arg), self.scalars):
                return kind
        raise refusal("argument-type", kernel=kernel, parameter=parameter, given=type(arg).__name__)

    def of_launch(self, kernel: Kernel, args: Sequence[Any]) -> tuple:
        name, names = kernel.py_func.__name__, list(inspect.signature(kernel.py_func).parameters)
        if kernel.targetoptions.get("device"):
            raise refusal("device-function", kernel=name)
        check_count(name, names, args)
        return tuple(self.of(arg, name, parameter) for parameter, arg in zip(names, args, strict=True))


class _NumbaTyping(Typing):
    def of(self, arg: Any, kernel: str, parameter: str) -> Any:
        if isinstance(arg, ExtendedArgument):
            return arg.kind
        if isinstance(arg, RecordArgument):
            return self.of(arg.array, kernel, parameter).dtype
        return super().of(arg, kernel, parameter)


_TYPING = _NumbaTyping(
    lambda arg, layout: types.Array(numpy_support.from_dtype(arg.dtype), arg.ndim, layout),
    types.BaseTuple,
    typeof,
    (types.Number, types.Boolean, types.NPDatetime, types.NPTimedelta, types.EnumMember),
    NumbaError,
)


def argument_types(kernel: Kernel, args: Sequence[Any]) -> tuple:
    """The signature to compile: the one that the arguments fit best, if the kernel declares any."""
    given = _TYPING.of_launch(kernel, args)
    declared = [] if kernel._can_compile else kernel.signatures
    if not declared or given in declared:
        return given
    costs = {
        signature: [_cost(kernel, *pair) for pair in zip(given, signature, strict=True)]
        for signature in declared
    }
    fitting = {signature: sorted(cost, reverse=True) for signature, cost in costs.items() if -1 not in cost}
    best = [signature for signature, cost in fitting.items() if cost == min(fitting.values())]
    return only_signature(kernel, best, declared, given)


def only_signature(kernel: Kernel, best: Sequence[tuple], declared: Sequence[tuple], given: tuple) -> tuple:
    if len(best) == 1:
        return tuple(best[0])
    raise refusal(
        "ambiguous-signature" if best else "signature-mismatch",
        kernel=kernel.py_func.__name__,
        declared=" or ".join(map(str, best or declared)),
        given=str(given),
    )


def _cost(kernel: Kernel, given: Any, wanted: Any) -> int:
    """The higher, the more is lost in converting; -1 if it cannot be done."""
    if isinstance(wanted, types.CPointer):
        return 0 if isinstance(given, types.Array | types.Integer) else -1
    if isinstance(wanted, types.Array):
        is_alike = isinstance(given, types.Array) and given.ndim == wanted.ndim
        is_alike = is_alike and _elements(kernel, given) == _elements(kernel, wanted)
        layouts = [given.layout, "A"] if is_alike else []
        return layouts.index(wanted.layout) + 1 if wanted.layout in layouts else -1
    conversion = kernel.typingctx.can_convert(given, wanted)
    return -1 if conversion is None else int(conversion)


def _elements(kernel: Kernel, array: Any) -> Any:
    """Numba checks nothing against a kernel's only signature, and an integer's sign changes no address."""
    return (
        array.dtype.bitwidth if kernel.specialized and isinstance(array.dtype, types.Integer) else array.dtype
    )


def lay_out(kind: Any, arg: Any) -> Iterator[Argument]:
    if isinstance(arg, ExtendedArgument):
        yield from lay_out(arg.plain_kind, arg.plain)
    elif isinstance(arg, RecordArgument):
        yield arg.array.as_view()
    elif isinstance(arg, ArrayArgument):
        yield arg.as_view(descriptor=isinstance(kind, types.Array))
    elif isinstance(arg, tuple):
        for item_kind, item in zip(kind, arg, strict=True):
            yield from lay_out(item_kind, item)
    elif isinstance(kind, types.EnumMember):
        yield from lay_out(kind.dtype, arg.value)
    else:
        value = np.asarray(arg).astype(
            "u8" if isinstance(kind, types.CPointer) else numpy_support.as_dtype(kind)
        )
        parts = (value.real, value.imag) if value.dtype.kind == "c" else (value,)
        yield from (Value(part.tobytes().hex()) for part in parts)
