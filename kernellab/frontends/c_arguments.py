"""Arguments checked against a CUDA C kernel's parameters. CuPy passes raw bytes and checks nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernellab.core.errors import LaunchRefused, refusal
from kernellab.core.evidence import Finding
from kernellab.core.plan import TENSOR_MAP_BYTES, Argument, TensorMap, Value
from kernellab.frontends.c_signature import Parameter
from kernellab.frontends.protocol import ArrayArgument


class _Trap(Exception):
    """What is wrong with one argument: the end of a sentence."""


def bind(kernel_name: str, parameters: Sequence[Parameter], args: Sequence[Any]) -> list[Argument]:
    if len(args) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise refusal(f"`{kernel_name}` takes {len(parameters)} arguments ({names}), but got {len(args)}.")
    arguments, findings = [], []
    for parameter, arg in zip(parameters, args, strict=True):
        try:
            arguments.append(_pointer(parameter, arg) if parameter.is_pointer else _value(parameter, arg))
        except _Trap as trap:
            subject = f"`{kernel_name}` declares `{parameter.name}` as `{parameter.type_name}`"
            findings.append(Finding("argument", f"{subject}, but got {trap}", array=parameter.name))
    if findings:
        raise LaunchRefused(findings)
    return arguments


def _pointer(parameter: Parameter, arg: Any) -> Argument:
    if arg is None or (isinstance(arg, int | np.int64 | np.uint64) and arg == 0):
        return Value(bytes(8).hex())
    if not isinstance(arg, ArrayArgument):
        raise _Trap(f"{_describe(arg)}. Pass an array, or check the order of the arguments.")
    if parameter.element is not None and not _same_elements(arg.dtype, parameter.element):
        raise _Trap(
            f"an array of {arg.dtype}: the kernel would read its bytes as {parameter.element}. Make the "
            f"array {parameter.element}, or pass `.view(np.{parameter.element})` if that is what you mean."
        )
    if not arg.flags.c_contiguous:
        raise _Trap(
            f"a transposed or strided view (shape {arg.shape}, strides {arg.strides}). A pointer carries no "
            "strides, so the kernel would walk the memory in another order. Pass a C-contiguous array."
        )
    return arg.as_view()


def _same_elements(given: np.dtype, wanted: np.dtype) -> bool:
    if wanted.kind == "f":
        return given == wanted or (given.kind == "c" and given.itemsize == 2 * wanted.itemsize)
    # Bytes are the customary way to hand over raw memory, and to pack small values into words.
    raw_bytes = wanted.itemsize == 1 and wanted.kind != "b" and given.kind not in "iu"
    return raw_bytes or (given.kind in "iub" and given.itemsize in (1, wanted.itemsize))


def _value(parameter: Parameter, arg: Any) -> Argument:
    wanted = parameter.element
    if isinstance(arg, TensorMap) and parameter.size == TENSOR_MAP_BYTES:
        return arg
    if not isinstance(arg, int | float | complex | np.generic):
        raise _Trap(f"{_describe(arg)}. Pass a single value, or check the order of the arguments.")
    if wanted is None or wanted.itemsize != parameter.size:  # a struct, a vector or an enum
        given = np.asarray(arg)
        if isinstance(arg, int) and parameter.size == 4 and -(2**31) <= arg < 2**31:
            given = given.astype(np.int32)
        if given.nbytes != parameter.size:
            raise _Trap(f"{_describe(arg)} of {given.nbytes} bytes, where {parameter.size} are needed.")
        return Value(given.tobytes().hex())
    if wanted.kind == "f":
        if np.asarray(arg).dtype != wanted:
            raise _Trap(
                f"{_describe(arg)}: CuPy passes its bytes unconverted, and the kernel would read them as "
                f"a different number. Pass np.{wanted}({arg})."
            )
        return Value(wanted.type(arg).tobytes().hex())
    return _integer(wanted, arg)


def _integer(wanted: np.dtype, arg: Any) -> Argument:
    if not isinstance(arg, int | np.integer | np.bool_):
        raise _Trap(f"{_describe(arg)}. Pass an integer; `//` divides without making a float.")
    if isinstance(arg, np.generic | bool) and np.asarray(arg).itemsize < wanted.itemsize:
        raise _Trap(f"{_describe(arg)}, which is too narrow: the rest would be junk. Pass np.{wanted}(...).")
    low, high = (0, 1) if wanted.kind == "b" else (np.iinfo(wanted).min, np.iinfo(wanted).max)
    same_width = isinstance(arg, np.generic) and arg.itemsize == wanted.itemsize
    if not same_width and not low <= int(arg) <= high:
        raise _Trap(f"{arg}, which lies outside its range of {low} to {high}. Use a wider type.")
    return Value(int(arg).to_bytes(wanted.itemsize, "little", signed=int(arg) < 0).hex())


def _describe(arg: Any) -> str:
    if isinstance(arg, ArrayArgument):
        return "an array"
    if isinstance(arg, TensorMap):
        return f"a tensor map, which is passed by value as a {TENSOR_MAP_BYTES}-byte struct"
    if isinstance(arg, np.generic):
        return f"the NumPy {arg.dtype} {arg}"
    if isinstance(arg, int | float | complex):
        return f"the Python {type(arg).__name__} {arg}"
    return f"a {type(arg).__name__}"
