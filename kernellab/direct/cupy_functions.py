"""CuPy's array functions, each done by NumPy's function of the same name."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache, partial, wraps
from types import ModuleType
from typing import Any
from unittest.mock import patch

import cupy
import cupyx
import numpy as np

from kernellab.core.errors import HostError
from kernellab.core.trace_only import skipped_if_trace_only
from kernellab.direct.cupy_array import CupyArray, NativeArray, as_cupy, on_numpy
from kernellab.tracing import routing
from kernellab.tracing.builder import current_builder
from kernellab.tracing.device_attributes import lacking
from kernellab.tracing.standin import NO_ARRAY_FUNCTIONS

# These need no card, and an answer may call them too.
_ON_THE_HOST = (
    "result_type can_cast common_type min_scalar_type ndim shape size isscalar iscomplexobj isrealobj "
    "isfortran binary_repr base_repr show_config"
)
_ONLY_DEVICE_ARRAYS = ("concatenate", "dot", "where")  # like the ufuncs
_UFUNC_METHODS = ("reduce", "accumulate", "reduceat", "outer", "at")


class _RandomNumbers:
    """One of NumPy's generators. CuPy's take a `dtype` everywhere, and give an array even for one number."""

    def __init__(self, make: Callable[..., Any], seed: Any = None) -> None:
        self._generator = make(seed)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._draw, on_numpy(getattr(self._generator, name)))

    @staticmethod
    def _draw(method: Callable[..., Any], *args: Any, **named: Any) -> Any:
        if args and isinstance(args[-1], type | np.dtype | str):
            args, named["dtype"] = args[:-1], args[-1]
        dtype = named.pop("dtype", None)
        if dtype is not None:
            with suppress(TypeError):
                return _as_array(method(*args, **named, dtype=dtype))
        drawn = _as_array(method(*args, **named))
        return drawn if dtype is None else drawn.astype(dtype)


class _Indexer:
    """Such as `mgrid`."""

    def __init__(self, twin: Any) -> None:
        self._twin = twin

    def __getitem__(self, key: Any) -> Any:
        return on_numpy(self._twin.__getitem__)(key)


def _as_array(value: Any) -> Any:
    return as_cupy(value) if isinstance(value, int | float) else value


def _empty(shape: Any, dtype: Any = float, order: Any = "C") -> CupyArray:
    return CupyArray(shape, dtype, order=order)


def _empty_like(
    prototype: Any, dtype: Any = None, order: Any = "K", subok: Any = None, shape: Any = None
) -> CupyArray:
    is_fortran = order == "F" or (order != "C" and np.isfortran(prototype))
    shape, dtype = prototype.shape if shape is None else shape, prototype.dtype if dtype is None else dtype
    return CupyArray(shape, dtype, order="F" if is_fortran else "C")


def _asnumpy(
    a: Any, stream: Any = None, order: Any = "C", out: Any = None, *, blocking: bool = True
) -> np.ndarray:
    if hasattr(a, "__cuda_array_interface__"):
        return on_numpy(np.asarray)(a).get(order=order, out=out)
    return np.asarray(a, order=order)


def _without_blocking(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, blocking=False, **named: on_numpy(function)(*args, **named)


def _fuse(*function: Any, kernel_name: str | None = None) -> Any:
    """Fusing changes no result."""
    return function[0] if function else _fuse


def _twins(module: ModuleType, twin_of: Callable[[str], Any]) -> dict[str, Callable[..., Any]]:
    return {
        name: twin
        for name, native in vars(module).items()
        if not name.startswith("_")
        and name not in _ON_THE_HOST.split()
        and (twin := twin_of(name))
        and twin is not native
    }


def _numpys(module: ModuleType, name: str) -> Any:
    function = vars(module).get(name)
    if not callable(function) or isinstance(function, type) or function is vars(cupy).get(name):
        return None
    is_strict = isinstance(function, np.ufunc) or name in _ONLY_DEVICE_ARRAYS
    twin = on_numpy(function, takes_host_arrays=not is_strict)
    if isinstance(function, np.ufunc):
        vars(twin).update({method: on_numpy(getattr(function, method)) for method in _UFUNC_METHODS})
    return twin


def _emulated(native: Any, twin: Callable[..., Any]) -> Callable[..., Any]:
    """A module that imports it may keep it after the emulator is switched off."""

    @wraps(native, updated=())
    def call(*args: Any, **named: Any) -> Any:
        if routing.emulated_card() is None:
            return native(*args, **named)
        if current_builder():
            raise HostError(NO_ARRAY_FUNCTIONS)
        return skipped_if_trace_only(twin)(*args, **named)

    vars(call).update({name: getattr(twin, name) for name in _UFUNC_METHODS if hasattr(twin, name)})
    return call


@cache
def _table() -> dict[ModuleType, dict[str, Any]]:
    numbers = _RandomNumbers(np.random.RandomState)
    twins: dict[ModuleType, dict[str, Any]] = {
        cupy: _twins(cupy, partial(_numpys, np))
        | {name: _without_blocking(getattr(np, name)) for name in ("array", "asarray", "asanyarray")}
        | {
            name: _with_array_result(getattr(np, name))
            for name in ("allclose", "array_equal", "count_nonzero")
        }
        | {"empty": _empty, "empty_like": _empty_like, "asnumpy": _asnumpy}
        | {name: partial(lacking, f"`cupy.{name}`") for name in ("from_dlpack", "poly1d")},
        cupy.linalg: _twins(cupy.linalg, partial(_numpys, np.linalg)),
        cupy.fft: _twins(cupy.fft, partial(_numpys, np.fft)),
        cupy.random: _twins(cupy.random, lambda name: getattr(numbers, name, None))
        | {
            "default_rng": partial(_RandomNumbers, np.random.default_rng),
            "get_random_state": lambda: numbers,
            "RandomState": partial(_RandomNumbers, np.random.RandomState),
        },
        cupyx: {
            f"{name}_pinned": getattr(np, name) for name in ("empty", "zeros", "empty_like", "zeros_like")
        }
        | {"scatter_add": on_numpy(np.add.at), "rsqrt": on_numpy(lambda x: 1 / np.sqrt(x))},
    }
    table: dict[ModuleType, dict[str, Any]] = {
        module: {name: _emulated(getattr(module, name), twin) for name, twin in functions.items()}
        for module, functions in twins.items()
    }
    table[cupy] |= {name: _Indexer(getattr(np, name)) for name in ("mgrid", "ogrid", "r_", "c_")}
    table[cupy] |= {"ndarray": CupyArray, "fuse": _fuse, "get_array_module": _array_module}
    return table


def _with_array_result(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **named: _as_array(on_numpy(function)(*args, **named))


def _array_module(*args: Any) -> ModuleType:
    return cupy if any(isinstance(arg, CupyArray | NativeArray) for arg in args) else np


def replacements() -> Iterator[AbstractContextManager]:
    return (patch.multiple(module, **functions) for module, functions in _table().items())


def cupys_own_functions() -> AbstractContextManager:
    """For CuPy's compiler, which knows its ufuncs when it sees them."""
    return patch.multiple(cupy, **{name: getattr(f, "__wrapped__", f) for name, f in _table()[cupy].items()})
