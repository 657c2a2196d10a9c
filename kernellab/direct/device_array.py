"""What `cuda.to_device` returns while the emulator is switched on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernellab.tracing.standin import ArrayGeometry


@dataclass
class Allocation:
    unset: bool


class DeviceArray(ArrayGeometry):
    """Numba's device array, kept in host memory. As on a GPU, data moves only by explicit copies."""

    def __init__(self, data: np.ndarray, allocation: Allocation) -> None:
        super().__init__(data)
        self.allocation = allocation

    @property
    def host_memory(self) -> np.ndarray:
        return self._layout

    def _like(self, layout: np.ndarray) -> "DeviceArray":
        return DeviceArray(layout, self.allocation)

    def __getitem__(self, key: Any) -> Any:
        found = self._layout[key]
        return self._like(found) if isinstance(found, np.ndarray) else found

    def __setitem__(self, key: Any, value: Any) -> None:
        self._layout[key] = np.asarray(value)
        self.allocation.unset = False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._layout, dtype)

    def __repr__(self) -> str:
        return f"<emulated device array: {self.dtype} {self.shape}>"

    def fill(self, value: Any) -> None:
        self[...] = value

    def is_c_contiguous(self) -> bool:
        return bool(self.flags.c_contiguous)

    def is_f_contiguous(self) -> bool:
        return bool(self.flags.f_contiguous)

    def copy_to_host(self, ary: np.ndarray | None = None, stream: Any = 0) -> np.ndarray:
        if ary is None:
            return self._layout.copy(order="K")
        self._check_compatible(ary)
        ary[...] = self._layout
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        self._check_compatible(ary)
        self[...] = ary

    def _check_compatible(self, other: Any) -> None:
        if other.dtype != self.dtype:
            raise TypeError(f"incompatible dtype: {self.dtype} vs. {other.dtype}")
        if other.shape != self.shape:
            raise ValueError(f"incompatible shape: {self.shape} vs. {other.shape}")


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: DeviceArray | None = None) -> DeviceArray:
    if to is not None:
        if copy:
            to.copy_to_device(obj)
        return to
    if isinstance(obj, DeviceArray):
        return obj
    data = np.array(obj, order="K")
    return DeviceArray(data, Allocation(unset=False)) if copy else device_array_like(data)


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C", stream: Any = 0
) -> DeviceArray:
    data = np.empty(shape, dtype, order)
    data.reshape(-1, order=order).view(np.uint8)[:] = 0xFF  # NaN as a float: unset memory should show
    return DeviceArray(data, Allocation(unset=True))


def device_array_like(ary: Any, stream: Any = 0) -> DeviceArray:
    is_fortran = ary.flags.f_contiguous and not ary.flags.c_contiguous
    return device_array(ary.shape, ary.dtype, order="F" if is_fortran else "C")
