"""Run a plan on the card, through the driver API and on the default stream."""

import ctypes
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import cupy
from cuda.bindings import driver

from kernellab.card import Card
from kernellab.errors import KernellabError
from kernellab.evidence import Finding, FindingKind
from kernellab.gpu.link import link
from kernellab.limits import launch_findings
from kernellab.plan import Launch, Plan, parameter_bytes

_Attribute = driver.CUfunction_attribute
_KINDS: dict[str, FindingKind] = {"ILLEGAL_ADDRESS": "out-of-bounds", "MISALIGNED": "misaligned"}
# After one of these the process cannot use the card again.
_FATAL = ("ILLEGAL", "MISALIGNED", "ASSERT", "LAUNCH_FAILED", "LAUNCH_TIMEOUT", "HARDWARE", "INVALID_PC")


class GpuFault(KernellabError):
    """The card refused a launch, or stopped in one."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


def _checked(result: tuple, doing: str) -> Any:
    status, *values = result
    if status != driver.CUresult.CUDA_SUCCESS:
        kind: FindingKind = next((kind for part, kind in _KINDS.items() if part in status.name), "limit")
        message = f"The GPU reported {status.name} {doing}."
        if any(part in status.name for part in _FATAL):
            message += " Restart the notebook's kernel: this process cannot use the card again."
        raise GpuFault(Finding(kind, message))
    return values[0] if values else None


def synchronize() -> None:
    _checked(driver.cuStreamSynchronize(0), "while the kernels ran")


@lru_cache(maxsize=128)
def _function(ptx: str, entry: str, cc: tuple[int, int]) -> Any:
    cupy.cuda.runtime.free(0)  # makes CuPy's context the current one
    module = _checked(driver.cuModuleLoadData(link(ptx, cc).cubin), "while loading a kernel")
    return _checked(driver.cuModuleGetFunction(module, entry.encode()), "while loading a kernel")


def load(plan: Plan, arrays: Mapping[str, cupy.ndarray], card: Card) -> Callable[[], None]:
    """Link and bind everything now; the result queues the plan's steps and does not wait for them."""
    steps: list[Callable[[], object]] = []
    for step in plan.steps:
        if isinstance(step, Launch):
            steps.append(_bind(plan, step, arrays, card))
        else:
            start = arrays[step.buffer].data.ptr + step.offset
            steps.append(partial(cupy.cuda.runtime.memsetAsync, start, step.byte, step.nbytes, 0))

    def enqueue() -> None:
        for step in steps:
            step()

    return enqueue


def _bind(plan: Plan, launch: Launch, arrays: Mapping[str, cupy.ndarray], card: Card) -> Callable[[], None]:
    function = _function(plan.modules[launch.module].ptx, launch.entry, card.compute_capability)
    doing = f"at the launch of `{launch.label}`"
    static = _checked(
        driver.cuFuncGetAttribute(_Attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function), doing
    )
    if findings := launch_findings(launch, card, static):
        raise GpuFault(findings[0])
    if launch.shared_bytes:
        limit = _Attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _checked(driver.cuFuncSetAttribute(function, limit, card.max_shared_bytes_per_block - static), doing)
    values = [
        ctypes.create_string_buffer(data, len(data))
        for data in parameter_bytes(launch, lambda name: arrays[name].data.ptr)
    ]
    shape = (function, *launch.grid, *launch.block, launch.shared_bytes, 0)

    def enqueue() -> None:
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        if launch.cooperative:
            _checked(driver.cuLaunchCooperativeKernel(*shape, ctypes.addressof(pointers)), doing)
        else:
            _checked(driver.cuLaunchKernel(*shape, ctypes.addressof(pointers), 0), doing)

    return enqueue
