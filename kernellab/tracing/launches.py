"""One launch, in either library's terms, as a step of a plan."""

import operator
from collections.abc import Sequence
from typing import Any

import cupy

from kernellab.card import Card
from kernellab.errors import UsageError
from kernellab.limits import launch_findings
from kernellab.plan import Dim3, Launch
from kernellab.tracing import numba_front, nvrtc_front, python_code
from kernellab.tracing.errors import LaunchRefused, NotAttempted, refusal
from kernellab.tracing.recording import Recording
from kernellab.tracing.todo import has_open_gap

NativeRawKernel = cupy.RawKernel


def kernel_name(kernel: Any) -> str:
    if numba_front.is_kernel(kernel):
        return str(kernel.py_func.__name__)
    if isinstance(kernel, NativeRawKernel):
        return str(kernel.name)
    raise UsageError(f"A kernel is a @cuda.jit function or a cupy.RawKernel, not a {type(kernel).__name__}.")


def require_attempted(kernel: Any) -> None:
    name = kernel_name(kernel)
    if has_open_gap(kernel.code) if isinstance(kernel, NativeRawKernel) else python_code.open_gap(kernel):
        raise NotAttempted(f"`{name}` still has a TODO.")


def parameter_names(kernel: Any, card: Card) -> list[str]:
    require_attempted(kernel)
    if isinstance(kernel, NativeRawKernel):
        return [parameter.name for parameter in nvrtc_front.parameters(kernel, card.compute_capability)]
    return numba_front.parameter_names(kernel)


def record_launch(
    recording: Recording,
    kernel: Any,
    grid: Any,
    block: Any,
    args: Sequence[Any],
    shared_bytes: Any,
    stream: int = 0,
) -> None:
    """Compile `kernel` and add its launch. Array arguments are stand-ins."""
    require_attempted(kernel)
    name, is_raw = kernel_name(kernel), isinstance(kernel, NativeRawKernel)
    sizes = _dim3(grid, f"The grid of `{name}`"), _dim3(block, f"The block of `{name}`")
    try:
        shared = operator.index(shared_bytes or 0)
    except TypeError:
        raise refusal(f"The shared memory of `{name}` is a number of bytes, not {shared_bytes!r}.") from None
    front = nvrtc_front if is_raw else numba_front
    compiled, arguments = front.prepare(kernel, args, recording.card.compute_capability)
    cooperative = kernel.enable_cooperative_groups if is_raw else compiled.cooperative
    module = recording.module_index(compiled.module)
    launch = Launch(module, compiled.entry, name, *sizes, tuple(arguments), shared, bool(cooperative), stream)
    if findings := launch_findings(launch, recording.card):
        raise LaunchRefused(findings)
    recording.add(launch)


def _dim3(size: Any, what: str) -> Dim3:
    parts = list(size) if isinstance(size, tuple | list) else [size]
    try:
        x, y, z = [operator.index(part) for part in parts] + [1] * (3 - len(parts) if parts else 0)
    except (TypeError, ValueError):
        raise refusal(
            f"{what} must be one to three integers, not {size!r}. Note that `/` gives a float; `//` does not."
        ) from None
    return x, y, z
