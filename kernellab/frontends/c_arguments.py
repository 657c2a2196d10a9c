"""Arguments checked against a CUDA C kernel's parameters. CuPy passes raw bytes and checks nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from kernellab.core.errors import LaunchRefused
from kernellab.core.evidence import FindingCode
from kernellab.core.findings import make_finding
from kernellab.core.plan import TENSOR_MAP_BYTES, Argument, TensorMap, Value
from kernellab.frontends.c_signature import Parameter
from kernellab.frontends.protocol import ArrayArgument, check_count


class _Mismatch(Exception):
    """What is wrong with one argument."""

    def __init__(self, code: FindingCode, /, **details: int | str) -> None:
        self.code, self.details = code, details


def bind(kernel_name: str, parameters: Sequence[Parameter], args: Sequence[Any]) -> list[Argument]:
    check_count(kernel_name, [parameter.name for parameter in parameters], args)
    arguments, findings = [], []
    for parameter, arg in zip(parameters, args, strict=True):
        may_point = parameter.is_pointer is None and parameter.size == 8
        is_pointer = parameter.is_pointer or (may_point and isinstance(arg, ArrayArgument | None))
        try:
            arguments.append(_pointer(parameter, arg) if is_pointer else _value(parameter, arg))
        except _Mismatch as mismatch:
            details = {"kernel": kernel_name, "array": parameter.name, "declared": parameter.type_name}
            findings.append(make_finding(mismatch.code, **details, given=_describe(arg), **mismatch.details))
    if findings:
        raise LaunchRefused(findings)
    return arguments


def _pointer(parameter: Parameter, arg: Any) -> Argument:
    if arg is None or (isinstance(arg, int | np.int64 | np.uint64) and arg == 0):
        return Value(bytes(8).hex())
    if not isinstance(arg, ArrayArgument):
        raise _Mismatch("array-expected")
    if parameter.element is not None and not _same_elements(arg.dtype, parameter.element):
        raise _Mismatch("wrong-element-type", dtype=str(arg.dtype), expected=str(parameter.element))
    if not arg.flags.c_contiguous:
        raise _Mismatch("not-contiguous", shape=str(arg.shape), strides=str(arg.strides))
    return arg.as_view()


def _same_elements(given: np.dtype, wanted: np.dtype) -> bool:
    if np.dtype(bfloat16) in (given, wanted):  # which is often passed as its bits
        return given == wanted or not {given.kind, wanted.kind} & {"f", "c", "b"}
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
        raise _Mismatch("scalar-expected")
    if wanted is None or wanted == np.dtype(bfloat16) or wanted.itemsize != parameter.size:
        # A struct, a vector or an enum.
        given = np.asarray(arg)
        if isinstance(arg, int) and parameter.size == 4 and -(2**31) <= arg < 2**31:
            given = given.astype(np.int32)
        if given.nbytes != parameter.size:
            raise _Mismatch("wrong-value-size", bytes=given.nbytes, expected=parameter.size)
        return Value(given.tobytes().hex())
    if wanted.kind == "f":
        if np.asarray(arg).dtype != wanted:
            raise _Mismatch("wrong-float-type", expected=str(wanted), value=f"{arg}")
        return Value(wanted.type(arg).tobytes().hex())
    return _integer(wanted, arg)


def _integer(wanted: np.dtype, arg: Any) -> Argument:
    if not isinstance(arg, int | np.integer | np.bool_):
        raise _Mismatch("integer-expected")
    if isinstance(arg, np.generic | bool) and np.asarray(arg).itemsize < wanted.itemsize:
        raise _Mismatch("integer-too-narrow", expected=str(wanted))
    low, high = (0, 1) if wanted.kind == "b" else (np.iinfo(wanted).min, np.iinfo(wanted).max)
    same_width = isinstance(arg, np.generic) and arg.itemsize == wanted.itemsize
    if not same_width and not low <= int(arg) <= high:
        raise _Mismatch("integer-out-of-range", value=str(arg), low=low, high=high)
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
