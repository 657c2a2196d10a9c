"""What a program that asks the driver about an emulated or traced card is told."""

import math
from typing import Any, NoReturn

import psutil

from kernellab.core.card import Card
from kernellab.core.errors import NeedsGpu
from kernellab.core.limits import MAX_BLOCK, MAX_GRID, MAX_STATIC_SHARED_BYTES


def lacks(what: str) -> NeedsGpu:
    return NeedsGpu(f"The emulator lacks {what}, so this needs a GPU.")


def lacking(what: str, *args: Any, **named: Any) -> NoReturn:
    """With `what` bound, it stands for a function of a library's."""
    raise lacks(what)


def no_times(*events: Any) -> NoReturn:
    raise NeedsGpu(
        "The times between CUDA events need a GPU: the emulator counts what a kernel does, but cannot time it."
    )


class _NoSuchAttribute(NeedsGpu, KeyError, AttributeError):
    __str__ = Exception.__str__


class DeviceAttributes(dict[str, Any]):
    """Numba writes MULTIPROCESSOR_COUNT, and CuPy MultiProcessorCount or multiProcessorCount. All are found."""

    def __missing__(self, name: str) -> Any:
        for known, value in self.items():
            if known.lower() == name.replace("_", "").lower():
                return value
        raise _NoSuchAttribute(f"The emulator's card has no attribute `{name}`.")


def device_attributes(card: Card) -> DeviceAttributes:
    return DeviceAttributes(
        ComputeCapabilityMajor=card.compute_capability[0],
        ComputeCapabilityMinor=card.compute_capability[1],
        MultiProcessorCount=card.sm_count,
        WarpSize=card.warp_size,
        MaxThreadsPerBlock=card.max_threads_per_block,
        MaxThreadsPerMultiProcessor=card.max_threads_per_sm,
        MaxBlocksPerMultiprocessor=card.max_blocks_per_sm,
        MaxRegistersPerBlock=card.registers_per_sm,
        MaxRegistersPerMultiprocessor=card.registers_per_sm,
        MaxSharedMemoryPerBlock=MAX_STATIC_SHARED_BYTES,
        MaxSharedMemoryPerBlockOptin=card.max_shared_bytes_per_block,
        MaxSharedMemoryPerMultiprocessor=card.shared_bytes_per_sm,
        TotalConstantMemory=64 * 1024,
        **{f"MaxBlockDim{axis}": size for axis, size in zip("XYZ", MAX_BLOCK, strict=True)},
        **{f"MaxGridDim{axis}": size for axis, size in zip("XYZ", MAX_GRID, strict=True)},
        **dict.fromkeys(("CanMapHostMemory", "ManagedMemory", "UnifiedAddressing", "CooperativeLaunch"), 1),
        ConcurrentManagedAccess=1,
        SingleToDoublePrecisionPerfRatio=math.nan,  # `cuda.detect` prints it
        **dict.fromkeys(("KernelExecTimeout", "TccDriver", "PciDomainId", "PciBusId", "PciDeviceId"), 0),
    )


def device_properties(card: Card, device: int = 0) -> DeviceAttributes:
    """As CuPy's `getDeviceProperties` gives them."""
    known = device_attributes(card)
    return DeviceAttributes(
        name=card.name.encode(),
        major=card.compute_capability[0],
        minor=card.compute_capability[1],
        totalGlobalMem=memory_info()[1],
        totalConstMem=known["TotalConstantMemory"],
        sharedMemPerBlock=MAX_STATIC_SHARED_BYTES,
        sharedMemPerBlockOptin=card.max_shared_bytes_per_block,
        sharedMemPerMultiprocessor=card.shared_bytes_per_sm,
        regsPerBlock=card.registers_per_sm,
        regsPerMultiprocessor=card.registers_per_sm,
        maxThreadsDim=MAX_BLOCK,
        maxGridSize=MAX_GRID,
        **{name[0].lower() + name[1:]: value for name, value in known.items()},
    )


class TracedNumbaDevice:
    id = 0

    def __init__(self, card: Card) -> None:
        self.name, self.compute_capability = card.name, card.compute_capability
        self._attributes = device_attributes(card)

    def __getattr__(self, name: str) -> Any:
        return self._attributes[name]


def memory_info() -> tuple[int, int]:
    """Free and total bytes. They are the host's."""
    memory = psutil.virtual_memory()
    return memory.available, memory.total
