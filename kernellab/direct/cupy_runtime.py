"""What `cupy.cuda` has in place of a card. Emulated work is done when its call returns, so nothing ever waits."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Self
from unittest.mock import patch

import cupy

from kernellab.core.card import Card
from kernellab.core.errors import NeedsGpu, UsageError
from kernellab.direct import memory
from kernellab.direct.cupy_array import CupyPointer
from kernellab.gpu.probe import NoGpu, find_gpu
from kernellab.tracing import routing
from kernellab.tracing.device_attributes import (
    device_attributes,
    device_properties,
    lacking,
    lacks,
    memory_info,
    no_times,
)

_NEEDS_A_CARD = (
    "The emulator lacks this part of CuPy, so it needs a GPU. So does whatever was made, or imported with "
    "`from cupy import`, before the emulator was switched on."
)


def _nothing(*args: Any, **named: Any) -> None:
    pass


class _Idle:
    ptr, done, device_id = 0, True, 0
    __init__ = __exit__ = synchronize = _nothing

    def __enter__(self) -> Self:
        return self

    use = __enter__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise lacks(f"`{name}`")


class _CupyEvent(_Idle):
    record = _nothing


class _CupyStream(_Idle):
    null: "_CupyStream"
    ptds: "_CupyStream"
    wait_event = _nothing

    def record(self, event: Any = None) -> Any:
        return event or _CupyEvent()

    def launch_host_func(self, callback: Callable[[Any], object], arg: Any) -> None:
        callback(arg)

    def add_callback(self, callback: Callable[..., object], arg: Any) -> None:
        callback(self, 0, arg)


_CupyStream.null = _CupyStream.ptds = _CupyStream()


class _CupyDevice(_Idle):
    id, pci_bus_id = 0, "none"
    card: Card
    attributes = property(lambda self: device_attributes(routing.active_card() or self.card))
    compute_capability = property(lambda self: "{}{}".format(*self.card.compute_capability))
    mem_info = property(lambda self: memory_info())

    def __init__(self, device: Any = None) -> None:
        if device is not None and int(device) != 0:
            raise UsageError(f"The emulator has one card, which is device 0. There is no device {device}.")

    def __int__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _CupyDevice)

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "<CUDA Device 0>"


def _allocate(size: int) -> CupyPointer:
    return CupyPointer(memory.allocate(size))


class _Pool(_Idle):
    free_all_blocks = set_limit = _nothing
    malloc = staticmethod(_allocate)


def _reworded(error: Exception, status: int) -> None:
    """With no card, every call that reaches the runtime fails, and the runtime blames the driver."""
    vars(error).update(status=status, _render_traceback_=NeedsGpu(_NEEDS_A_CARD)._render_traceback_)
    RuntimeError.__init__(error, _NEEDS_A_CARD)


def replacements(card: Card) -> Iterator[AbstractContextManager]:
    runtime, driver = cupy.cuda.runtime, cupy.cuda.driver
    yield patch.object(_CupyDevice, "card", card, create=True)
    yield patch.multiple(
        cupy, is_available=lambda: True, get_default_memory_pool=_Pool, get_default_pinned_memory_pool=_Pool
    )
    for module in (cupy.cuda, cupy.cuda.stream):
        yield patch.multiple(
            module,
            Stream=_CupyStream,
            Event=_CupyEvent,
            get_current_stream=_CupyStream,
            get_elapsed_time=no_times,
        )
    yield patch.multiple(
        cupy.cuda,
        Device=_CupyDevice,
        alloc=_allocate,
        malloc_managed=_allocate,
        MemoryPool=_Pool,
        alloc_pinned_memory=memory.allocate,
        get_device_id=lambda: 0,
        is_available=lambda: True,
    )
    yield patch.object(cupy, "memoize", lambda for_each_device=False: cupy._util.memoize())
    yield patch.multiple(cupy.cuda.profiler, start=_nothing, stop=_nothing)
    yield patch.multiple(cupy.cuda.device, Device=_CupyDevice)
    yield patch.multiple(
        runtime,
        deviceSynchronize=_nothing,
        streamSynchronize=_nothing,
        profilerStart=_nothing,
        profilerStop=_nothing,
        getDevice=lambda: 0,
        setDevice=lambda device: _nothing(_CupyDevice(device)),
        getDeviceCount=lambda: 1,
        getDeviceProperties=partial(device_properties, card),
        memGetInfo=memory_info,
    )
    if isinstance(find_gpu(), NoGpu):
        yield patch.object(runtime.CUDARuntimeError, "__init__", _reworded)
        calls: dict[str, Any] = {
            name: partial(lacking, f"`cupy.cuda.driver.{name}`")
            for name, value in vars(driver).items()
            if name[0].islower() and "_" not in name and callable(value)
        }
        yield patch.multiple(driver, **calls)
