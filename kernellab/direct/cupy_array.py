"""CuPy's array, on NumPy's. As on a card, data crosses to and from the host only when it is asked to."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

import cupy
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kernellab.direct import memory
from kernellab.tracing.device_attributes import lacks

NativeArray = cupy.ndarray
# NumPy lays a result out as its inputs are. CuPy does so only in these, and kernels can tell.
_KEEP_THE_ORDER = (
    "array asarray asanyarray asfortranarray require copy astype reshape load pad zeros ones full eye"
)


class CupyPointer:
    """CuPy's MemoryPointer."""

    device_id = 0

    def __init__(self, array: np.ndarray) -> None:
        self._kept, self.ptr = array, memory.pointer_to(array)

    def __int__(self) -> int:
        return self.ptr

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(cupy.cuda.MemoryPointer, name):
            raise AttributeError(name)
        raise lacks(f"a pointer's `{name}`")

    def memset(self, value: int, size: int, stream: Any = None) -> None:
        memory.bytes_at(self.ptr, size).fill(value % 256)

    def copy_from_host(self, mem: Any, size: int, stream: Any = None) -> None:
        ctypes.memmove(memory.bytes_at(self.ptr, size).ctypes.data, mem, size)

    def copy_to_host(self, mem: Any, size: int, stream: Any = None) -> None:
        ctypes.memmove(mem, memory.bytes_at(self.ptr, size).ctypes.data, size)

    def copy_from_device(self, src: "CupyPointer", size: int, stream: Any = None) -> None:
        memory.bytes_at(self.ptr, size)[:] = memory.bytes_at(src.ptr, size)

    memset_async, copy_from_host_async = memset, copy_from_host
    copy_to_host_async, copy_from_device_async = copy_to_host, copy_from_device


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda array, *args: getattr(array._data, name)(*args)


class CupyArray(NDArrayOperatorsMixin):
    _data: np.ndarray
    is_view = False

    def __init__(
        self, shape: Any, dtype: Any = float, memptr: Any = None, strides: Any = None, order: Any = "C"
    ) -> None:
        nbytes = np.broadcast_to(np.empty((), dtype), shape).nbytes
        room = memory.allocate(nbytes) if memptr is None else memory.array_at(memptr.ptr)
        self._data = np.ndarray(shape, dtype, room, strides=strides, order=order)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(NativeArray, name):
            raise AttributeError(f"'ndarray' object has no attribute {name!r}")
        if not hasattr(np.ndarray, name):
            raise lacks(f"an array's `{name}`")
        value = getattr(self._data, name)
        return partial(on_numpy(getattr(np.ndarray, name)), self) if callable(value) else _wrapped(value)

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(np.ndarray, name):
            setattr(self._data, name, _unwrapped(value))
        else:
            super().__setattr__(name, value)

    data = property(lambda self: CupyPointer(self._data))
    device = property(lambda self: cupy.cuda.Device())

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self._data.__array_interface__ | {"data": (memory.pointer_to(self._data), False)}

    def get(self, stream: Any = None, order: Any = "C", out: Any = None, blocking: bool = True) -> np.ndarray:
        if out is None:
            return self._data.copy(order)
        self._check_host_twin(out)
        out[...] = self._data
        return out

    def set(self, arr: np.ndarray, stream: Any = None) -> None:
        self._check_host_twin(arr)
        self._data[...] = arr

    def _check_host_twin(self, other: Any) -> None:
        if not isinstance(other, np.ndarray) or other.dtype != self.dtype:
            raise TypeError(f"The host's side of this copy must be a NumPy array of {self.dtype}.")
        if other.shape != self.shape:
            raise ValueError(f"The host's array has the shape {other.shape}, but this one has {self.shape}.")

    def __array__(self, *args: Any, **named: Any) -> NoReturn:
        raise TypeError("A CuPy array does not turn into a NumPy array by itself. Copy it with `.get()`.")

    def __dlpack__(self, *args: Any, **named: Any) -> NoReturn:
        raise lacks("DLPack")

    __dlpack_device__ = __dlpack__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **named: Any) -> Any:
        return on_numpy(getattr(ufunc, method), takes_host_arrays=False)(*args, **named)

    def __array_function__(self, function: Any, kinds: Any, args: tuple, named: dict) -> Any:
        return on_numpy(function)(*args, **named)

    def __getitem__(self, key: Any) -> Any:
        return on_numpy(_item)(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._data[_unwrapped(key)] = _unwrapped(value)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __copy__(self) -> Any:
        return self.copy()

    __len__, __bool__, __index__ = map(_forwarded, ("__len__", "__bool__", "__index__"))
    __int__, __float__, __complex__ = map(_forwarded, ("__int__", "__float__", "__complex__"))
    __repr__, __str__, __format__ = map(_forwarded, ("__repr__", "__str__", "__format__"))


def as_cupy(data: Any) -> CupyArray:
    """It shares the memory of `data`."""
    array = CupyArray.__new__(CupyArray)
    array._data = np.asarray(data)
    array.is_view = not array._data.flags.owndata
    return array


def on_numpy(function: Callable[..., Any], takes_host_arrays: bool = True) -> Callable[..., Any]:
    """NumPy's `function`, as one that takes and gives CuPy's arrays."""
    keeps_order = getattr(function, "__name__", "").removesuffix("_like") in _KEEP_THE_ORDER.split()

    def call(*args: Any, **named: Any) -> Any:
        if not takes_host_arrays and any(isinstance(a, np.ndarray) and a.ndim for a in _leaves(args)):
            raise TypeError("CuPy cannot compute with a NumPy array. Copy it with `cupy.asarray` first.")
        given = [arg for arg in _leaves((*args, *named.values())) if isinstance(arg, CupyArray)]

        def wrap(data: Any) -> CupyArray:
            if same := [array for array in given if array._data is data]:
                return same[0]
            if keeps_order or data.ndim < 2 or any(np.may_share_memory(data, a._data) for a in given):
                return as_cupy(data)
            return as_cupy(np.ascontiguousarray(data))

        with np.errstate(all="ignore"):
            result = function(*_unwrapped(args), **{name: _unwrapped(arg) for name, arg in named.items()})
        return _wrapped(result, wrap)

    return call


def _item(data: np.ndarray, key: Any) -> np.ndarray:
    """In CuPy even one element is a view, which a kernel can write to."""
    found = data[key]
    return data[*np.index_exp[key], ...] if isinstance(found, np.generic) else found


def _leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield from _leaves(value) if isinstance(value, tuple | list) else (value,)


def _unwrapped(value: Any) -> Any:
    """A host array is copied, as for a card: in C's order, unless it is all in Fortran's."""
    if isinstance(value, CupyArray):
        return value._data
    if isinstance(value, np.ndarray):
        return np.array(value, order="A")
    if type(value) in (tuple, list):
        return type(value)(map(_unwrapped, value))
    if isinstance(value, FunctionType):  # as `fromfunction` takes
        return lambda *args, **named: _unwrapped(value(*_wrapped(args), **named))
    return value if (found := memory.host_view(value)) is None else found


def _wrapped(value: Any, wrap: Callable[[Any], CupyArray] = as_cupy) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return wrap(value)
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(_wrapped(item, wrap) for item in value)
    return value
