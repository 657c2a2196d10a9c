"""What Numba finds in place of a driver. Its own device arrays, ufuncs and reductions work on top of it."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NoReturn
from unittest.mock import patch

import numpy as np
from numba.cuda.cext import mviewbuf
from numba.cuda.cudadrv import devices, driver
from numba.cuda.kernels import transpose

from kernellab.core.card import Card
from kernellab.direct import memory
from kernellab.gpu.probe import toolkit_version
from kernellab.tracing import routing
from kernellab.tracing.device_attributes import device_attributes, lacks, memory_info, no_times


def _in_host(pointer: int, nbytes: int) -> np.ndarray:
    return np.frombuffer(memoryview((ctypes.c_char * nbytes).from_address(pointer)), np.uint8)


# Emulated work is done when its call returns, so there is never anything to wait for.
_IDLE = (
    "CtxSynchronize StreamSynchronize StreamWaitEvent EventRecord EventQuery EventSynchronize "
    "ProfilerStart ProfilerStop"
)
_CALLS: dict[str, Callable[..., object]] = {
    "MemcpyHtoD": lambda to, of, size, *_: np.copyto(memory.bytes_at(to, size), _in_host(of, size)),
    "MemcpyDtoH": lambda to, of, size, *_: np.copyto(_in_host(to, size), memory.bytes_at(of, size)),
    "MemcpyDtoD": lambda to, of, size, *_: np.copyto(memory.bytes_at(to, size), memory.bytes_at(of, size)),
    "MemsetD8": lambda to, byte, size, *_: memory.bytes_at(to, size).fill(byte % 256),
    "EventElapsedTime": no_times,
    **dict.fromkeys(_IDLE.split(), lambda *_: None),
}


class _Driver:
    is_available = True
    get_version = staticmethod(toolkit_version)

    def get_device(self, devnum: int = 0) -> Any:
        return devices.gpus[devnum]

    def get_device_count(self) -> int:
        return 1

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name.startswith("__"):
            raise AttributeError(name)
        if call := _CALLS.get(name.removeprefix("cu").removesuffix("Async")):
            return call
        raise lacks(f"`{name}`")


class _Memory(driver.MemoryPointer, mviewbuf.MemAlloc):
    """The card and the host can both reach it."""

    def __init__(self, context: Any, owner: np.ndarray, size: int) -> None:
        self._bufptr_, self._buflen_ = memory.pointer_to(owner), size
        super().__init__(context, driver.binding.CUdeviceptr(self._bufptr_), size, owner=owner)


class _NumbaStream(driver.Stream):
    def add_callback(self, callback: Callable[..., object], arg: Any = None) -> None:
        callback(self, 0, arg)


class _NumbaDevice(driver.Device):
    def __init__(self, card: Card) -> None:
        self.id, self.name, self.uuid = 0, card.name, "none"
        self.compute_capability = card.compute_capability
        self._card = card
        self.primary_context = _NumbaContext(self)

    def __getattr__(self, name: str) -> Any:
        return device_attributes(routing.active_card() or self._card)[name]

    def __enter__(self) -> None:
        """As an item of `cuda.gpus`."""

    def __exit__(self, *error: object) -> None:
        pass

    def reset(self) -> None:
        pass


class _NumbaContext(driver.Context):
    def __init__(self, device: _NumbaDevice) -> None:
        self.device, self.handle = device, 1
        self.extras: dict[str, object] = {}
        self.memory_manager = _Driver()
        self.deallocations: list[None] = []  # none is ever put off

    def memalloc(self, bytesize: int, *flags: Any, **named_flags: Any) -> _Memory:
        return _Memory(self, memory.allocate(bytesize), bytesize)

    memallocmanaged = memhostalloc = memalloc

    def mempin(self, owner: np.ndarray, pointer: int, size: int, mapped: bool = False) -> _Memory:
        return _Memory(self, np.asarray(owner), size)

    def get_memory_info(self) -> Any:
        return driver.MemoryInfo(*memory_info())

    def get_default_stream(self) -> _NumbaStream:
        return _NumbaStream(driver.binding.CUstream(0))

    def create_stream(self) -> _NumbaStream:
        """Its handle is one that a real driver would know too."""
        return _NumbaStream(driver.binding.CUstream(driver.binding.CU_STREAM_PER_THREAD))

    def create_event(self, timing: bool = True) -> Any:
        return driver.Event(0)

    def create_module_image(self, *image: Any) -> NoReturn:
        raise lacks("Numba's module loader")

    @contextmanager
    def defer_cleanup(self) -> Iterator[None]:
        yield

    def reset(self) -> None:
        pass


def replacements(card: Card) -> Iterator[AbstractContextManager]:
    device = _NumbaDevice(card)
    yield from (patch.object(module, "driver", _Driver()) for module in (driver, transpose))
    yield patch.multiple(devices._DeviceList, lst=[device], current=device)
    yield patch.multiple(
        devices._runtime,
        ensure_context=nullcontext,
        get_or_create_context=lambda number: devices.gpus[number or 0].primary_context,
        reset=device.reset,
    )
