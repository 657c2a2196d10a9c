"""The kernels that CuPy writes around a snippet or from Python, each made into a RawKernel and emulated."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple
from unittest.mock import patch

import cupy
import numpy as np
from cupy._core._scalar import get_typename
from cupyx.jit import _compile, _cuda_typerules, _cuda_types, _interface
from numpy.lib.array_utils import normalize_axis_tuple

from kernellab.core.errors import HostError
from kernellab.core.sizes import ceil_div
from kernellab.core.trace_only import skipped_if_trace_only
from kernellab.direct.cupy_array import CupyPointer, as_cupy
from kernellab.direct.cupy_functions import cupys_own_functions
from kernellab.direct.memory import host_view
from kernellab.tracing import routing
from kernellab.tracing.builder import current_builder
from kernellab.tracing.device_attributes import lacks
from kernellab.tracing.raw_kernels import RawKernel, RawModule

_HEADERS = ("complex.cuh", "carray.cuh", "atomics.cuh", "math_constants.h")
_THREADS = 128
_native_call_vectorized = cupy.vectorize.__call__
_ELEMENTWISE = """
CIndexer<{ndim}> _ind(_raw__ind);
{loop_prep};
CUPY_FOR(i, _ind.size()) {{
_ind.set(i);
{inputs} {outputs}
{operation};
}}
{after_loop};
"""
# A block for each result. Its threads stride over the elements, and then add up in a tree.
_REDUCTION = """
typedef {reduce_type} _type_reduce;
__shared__ __align__(16) char _bytes[{threads} * sizeof(_type_reduce)];
_type_reduce* _parts = (_type_reduce*)_bytes;
auto _reduce = [](_type_reduce a, _type_reduce b) -> _type_reduce {{ return {reduce_expr}; }};
_type_reduce _part = _type_reduce({identity});
long long _count = *_raw__count;
CIndexer<1> _in_ind({{_count * gridDim.x}}), _out_ind({{(long long)gridDim.x}});
for (long long _J = threadIdx.x; _J < _count; _J += blockDim.x) {{
long long i = blockIdx.x * _count + _J;
{inputs}
_part = _reduce(_part, static_cast<_type_reduce>({map_expr}));
}}
_parts[threadIdx.x] = _part;
for (int _half = blockDim.x / 2; _half; _half /= 2) {{
__syncthreads();
if (threadIdx.x < _half) _parts[threadIdx.x] = _reduce(_parts[threadIdx.x], _parts[threadIdx.x + _half]);
}}
if (threadIdx.x == 0) {{
long long i = blockIdx.x;
_type_reduce a = _parts[0];
{outputs}
{post_map_expr};
}}
"""


class _Operand(NamedTuple):
    """The kernel receives it as `_raw_<name>`, and its shape as `_shape_<name>`."""

    name: str
    data: np.ndarray
    is_output: bool = False
    is_raw: bool = False  # the snippet sees the whole array, and not one element

    @property
    def ctype(self) -> str:
        return get_typename(self.data.dtype)

    def whole(self, layout: str = "true, true") -> str:
        """As CuPy's own array type."""
        shape = f", _shape_{self.name}" if self.data.ndim else ""
        return f"CArray<{self.ctype}, {self.data.ndim}, {layout}>(_raw_{self.name}{shape})"

    def element(self) -> str:
        kind = f"{self.ctype}&" if self.is_output else f"const {self.ctype}"
        return (
            "" if self.is_raw else f"{kind} {self.name} = _raw_{self.name}[{'i' if self.data.ndim else 0}];"
        )


def _run(
    name: str, head: str, body: str, operands: Sequence[_Operand], launch: tuple, **options: Any
) -> None:
    """`launch` is the grid, the block and the dynamic shared memory."""
    dense = [np.asarray(operand.data, order="C") for operand in operands]
    parameters, args = [], []
    for operand, data in zip(operands, dense, strict=True):
        parameters.append(f"{operand.ctype}* _raw_{operand.name}, const long long* _shape_{operand.name}")
        args += [data, np.array(data.shape, np.int64)]
    headers = (*_HEADERS, *["float16.cuh"] * ("float16" in "".join((head, body, *parameters))))
    source = "".join(f"#include <cupy/{header}>\n" for header in headers)
    source += f'{head}\nextern "C" __global__ void {name}({", ".join(parameters)}) {{\n{body}\n}}\n'
    grid, block, shared_bytes = launch
    RawKernel(source, name, **options)(grid, block, args, shared_mem=shared_bytes)
    for operand, data in zip(operands, dense, strict=True):
        if operand.is_output and data is not operand.data:
            operand.data[...] = data


def _outside_answers(what: str) -> None:
    if current_builder():
        raise HostError(f"{what} cannot be part of an answer. Write a RawKernel or a Numba kernel.")


def _typed(kernel: Any, args: Sequence[Any]) -> tuple[list[np.ndarray], list[np.dtype], str]:
    """The arguments as arrays, the types of the outputs, and the typedefs of the placeholders."""
    if len(args) not in (kernel.nin, kernel.nargs):
        raise TypeError(
            f"`{kernel.name}` takes {kernel.nin} or {kernel.nargs} arguments, but got {len(args)}."
        )
    pairs = list(zip((*kernel.in_params, *kernel.out_params), args, strict=False))
    types: dict[str, np.dtype] = {}
    # Outputs decide a placeholder first, then input arrays, then numbers.
    for parameter, arg in sorted(pairs, key=lambda pair: (np.isscalar(pair[1]), pair[0].is_const)):
        if not np.isscalar(arg) and host_view(arg) is None:
            raise TypeError(f"`{parameter.name}` must be an array or a number, not a {type(arg).__name__}.")
        given = np.asarray(arg).dtype if np.isscalar(arg) else arg.dtype
        wanted = types.setdefault(parameter.ctype, given) if parameter.dtype is None else parameter.dtype
        if given != wanted and not np.isscalar(arg):
            raise TypeError(f"`{parameter.name}` of `{kernel.name}` must be {wanted}, not {given}.")

    def type_of(parameter: Any) -> np.dtype:
        if parameter.dtype is None and parameter.ctype not in types:
            raise TypeError(
                f"No input of `{kernel.name}` has the type {parameter.ctype}. Pass the output too."
            )
        return types[parameter.ctype] if parameter.dtype is None else parameter.dtype

    arrays = [
        np.asarray(arg).astype(type_of(p)) if (found := host_view(arg)) is None else found for p, arg in pairs
    ]
    typedefs = "".join(f"typedef {get_typename(dtype)} {name};\n" for name, dtype in types.items())
    return arrays, list(map(type_of, kernel.out_params)), typedefs


def _outputs(
    kernel: Any, given: Sequence[np.ndarray], dtypes: Sequence[np.dtype], shape: tuple
) -> list[_Operand]:
    """A snippet may read its outputs, or leave some elements alone, so new ones start as zeros."""
    arrays = given or [np.zeros(shape, dtype) for dtype in dtypes]
    for parameter, array in zip(kernel.out_params, arrays, strict=True):
        if not parameter.raw and array.shape != shape:
            raise ValueError(f"The output `{parameter.name}` must have the shape {shape}, not {array.shape}.")
    return [_Operand(p.name, array, True, p.raw) for p, array in zip(kernel.out_params, arrays, strict=True)]


def _snippet_names(inputs: Sequence[_Operand], outputs: Sequence[_Operand]) -> dict[str, str]:
    return {
        "inputs": " ".join(operand.element() for operand in inputs),
        "outputs": " ".join(operand.element() for operand in outputs),
    }


class _ElementwiseKernel(cupy.ElementwiseKernel):
    def __call__(self, *args: Any, **options: Any) -> Any:
        if not routing.is_active():
            return super().__call__(*args, **options)
        _outside_answers("An ElementwiseKernel")
        results = tuple(as_cupy(output.data) for output in _elementwise(self, args, options.get("size", -1)))
        return None if self.no_return else results if self.return_tuple or self.nout != 1 else results[0]


@skipped_if_trace_only
def _elementwise(kernel: Any, args: Sequence[Any], size: int) -> list[_Operand]:
    arrays, dtypes, typedefs = _typed(kernel, args)
    shapes = [a.shape for p, a in zip(kernel.params, arrays, strict=False) if not p.raw]
    if size < 0 and all(np.isscalar(a) or p.raw for p, a in zip(kernel.params, args, strict=False)):
        raise ValueError(f"`{kernel.name}` has no array to take its size from. Pass `size=`.")
    shape = np.broadcast_shapes(*shapes) if size < 0 else (size,)
    inputs = [
        _Operand(
            p.name,
            np.broadcast_to(a, shape) if a.ndim and not p.raw else a,
            is_raw=p.raw and not np.isscalar(arg),
        )
        for p, a, arg in zip(kernel.in_params, arrays, args, strict=False)
    ]
    outputs = _outputs(kernel, arrays[kernel.nin :], dtypes, shape)
    loop = _Operand("_ind", np.array((math.prod(shape),) if kernel.reduce_dims else shape or (1,), np.int64))
    body = "".join(f"auto {each.name} = {each.whole()};\n" for each in (*inputs, *outputs) if each.is_raw)
    snippets = {name: kernel.kwargs.get(name, "") for name in ("loop_prep", "after_loop")}
    snippets |= _snippet_names(inputs, outputs)
    body += _ELEMENTWISE.format(ndim=loop.data.size, operation=kernel.operation, **snippets)
    if count := math.prod(shape):
        launch = (ceil_div(count, _THREADS),), (min(count, _THREADS),), 0
        options = kernel.kwargs.get("options", ())
        _run(
            kernel.name, typedefs + kernel.preamble, body, [*inputs, *outputs, loop], launch, options=options
        )
    return outputs


class _ReductionKernel(cupy.ReductionKernel):
    def __call__(self, *args: Any, **options: Any) -> Any:
        if not routing.is_active():
            return super().__call__(*args, **options)
        _outside_answers("A ReductionKernel")
        args += () if options.get("out") is None else (options["out"],)
        outputs = _reduction(self, args, options.get("axis"), options.get("keepdims", False))
        return as_cupy(outputs[0].data) if self.nout == 1 else tuple(as_cupy(each.data) for each in outputs)


@skipped_if_trace_only
def _reduction(kernel: Any, args: Sequence[Any], axis: Any, keepdims: bool) -> list[_Operand]:
    if any(parameter.raw for parameter in (*kernel.in_params, *kernel.out_params)):
        raise lacks("`raw` arguments of a ReductionKernel")
    arrays, dtypes, typedefs = _typed(kernel, args)
    shape = np.broadcast_shapes(*(array.shape for array in arrays[: kernel.nin]))
    axes = sorted(range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape)))
    inputs = [
        _Operand(p.name, np.moveaxis(np.broadcast_to(a, shape), axes, range(-len(axes), 0)) if a.ndim else a)
        for p, a in zip(kernel.in_params, arrays, strict=False)
    ]
    kept = tuple(1 if n in axes else size for n, size in enumerate(shape) if keepdims or n not in axes)
    outputs = _outputs(kernel, arrays[kernel.nin :], dtypes, kept)
    count = math.prod(shape[n] for n in axes)
    threads = min(1 << (count // 16).bit_length(), 4 * _THREADS)
    names = ("reduce_type", "reduce_expr", "map_expr", "post_map_expr")
    snippets = {name: getattr(kernel, name) for name in names} | _snippet_names(inputs, outputs)
    body = _REDUCTION.format(threads=threads, identity=kernel.identity or "", **snippets)
    if blocks := math.prod(kept):
        operands = [*inputs, *outputs, _Operand("_count", np.array(count, np.int64))]
        launch = (blocks,), (threads,), 0
        _run(kernel.name, typedefs + kernel.preamble, body, operands, launch, options=kernel.options)
    return outputs


def _call_vectorized(function: Any, *args: Any) -> Any:
    """CuPy's compiler types the function, and makes an ElementwiseKernel of it."""
    with cupys_own_functions(), patch.object(cupy._core, "ElementwiseKernel", _ElementwiseKernel):
        return _native_call_vectorized(function, *args)


def _launch_jit(
    kernel: Any, grid: Any, block: Any, args: Any, shared_mem: int = 0, stream: Any = None
) -> None:
    """CuPy turns the Python function into a device function, and a kernel of ours calls that."""
    _outside_answers("A cupyx.jit kernel")
    operands, kinds, passed = [], [], []
    for name, arg in zip(kernel._func.__code__.co_varnames, args, strict=False):
        if (data := host_view(arg)) is not None:
            operands.append(_Operand(name, data, is_output=data.flags.writeable))
            kinds.append(_cuda_types.CArray(data.dtype, data.ndim, True, True))
            passed.append(operands[-1].whole())
        else:
            kinds.append(_cuda_typerules.get_ctype_from_scalar(kernel._mode, arg))
            operands.append(_Operand(name, np.asarray(arg).astype(kinds[-1].dtype)))
            passed.append(f"*_raw_{name}")
    with cupys_own_functions():
        made = _compile.transpile(kernel._func, ["__device__"], kernel._mode, kinds, _cuda_types.void)
    _run(
        f"{made.func_name}_kernel",
        made.code,
        f"{made.func_name}({', '.join(passed)});",
        operands,
        (grid, block, shared_mem),
        options=made.options,
        enable_cooperative_groups=made.enable_cooperative_groups,
    )


def _global(module: RawModule, name: str) -> CupyPointer:
    """A kernel that names the variable makes the emulator lay it out, with its first values."""
    if module.code is None or not re.fullmatch(r"\w+", name):
        raise lacks("variables other than those that a module's `code` declares by a plain name")
    finder = (
        f'\nextern "C" __global__ void kernellab_find(const volatile void** found) {{ *found = &{name}; }}'
    )
    module.kernel_in(module.code + finder, "kernellab_find")((1,), (1,), (np.zeros(1, np.uint64),))
    return CupyPointer(module.variables[name])


def replacements() -> Iterator[AbstractContextManager]:
    yield patch.multiple(cupy, ElementwiseKernel=_ElementwiseKernel, ReductionKernel=_ReductionKernel)
    yield patch.object(cupy.vectorize, "__call__", _call_vectorized)
    yield patch.object(_interface._JitRawKernel, "__call__", _launch_jit)
    yield patch.object(RawModule, "_global", _global)
