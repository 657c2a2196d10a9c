"""The one place where launches are intercepted. Nothing here happens at import.

A launch goes to the plan that is being traced; failing that, to the emulator if it is switched on;
failing that, to its own library, untouched.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

import cupy
import numpy as np
from numba import cuda

from kernellab.core.errors import HostError, refusal
from kernellab.core.plan import Synchronize
from kernellab.frontends import numba_jit, python_code
from kernellab.frontends.cuda_c import NativeRawKernel
from kernellab.tracing import streams
from kernellab.tracing.builder import current_builder, required_builder
from kernellab.tracing.launches import record_launch
from kernellab.tracing.standin import StandIn

Launcher = Callable[[Any, Any, Any, Sequence[Any], Any], None]
USE_SCRATCH = "For temporary device memory, use `lab.scratch(shape, dtype)`."
USE_TABLE = "To pass values that the host worked out, use `lab.table(array)`."

_untraced_launcher: Launcher | None = None


def send_untraced_launches_to(launcher: Launcher | None) -> None:
    global _untraced_launcher
    _untraced_launcher = launcher


def is_active() -> bool:
    return current_builder() is not None or _untraced_launcher is not None


def _launch(kernel: Any, grid: Any, block: Any, args: Sequence[Any], shared_bytes: Any, stream: Any) -> None:
    builder = current_builder()
    if builder is None:
        assert _untraced_launcher is not None
        return _untraced_launcher(kernel, grid, block, args, shared_bytes)
    if any(not isinstance(arg, StandIn | np.generic) and hasattr(arg, "strides") for arg in args):
        raise HostError(
            f"A traced launch can use only the host function's own arrays. {USE_SCRATCH} {USE_TABLE}"
        )
    return record_launch(builder, kernel, grid, block, args, shared_bytes, streams.stream_number(stream))


class RawKernel(NativeRawKernel):  # type: ignore[misc,valid-type,unused-ignore]
    """CuPy's RawKernel, which cannot be patched in place, with launches that can be intercepted."""

    _dynamic_shared_limit = 48 * 1024

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.translate_cucomplex = options.get("translate_cucomplex", False)  # CuPy does not show its own

    def __call__(self, grid: Any, block: Any, args: Any, **options: Any) -> None:
        if not is_active():
            native = NativeRawKernel.max_dynamic_shared_size_bytes
            if self._dynamic_shared_limit != RawKernel._dynamic_shared_limit:
                native.__set__(self, self._dynamic_shared_limit)
            return super().__call__(grid, block, args, **options)
        if not isinstance(args, tuple | list):
            raise refusal("arguments-not-tuple", kernel=self.name)
        if unknown := set(options) - {"shared_mem", "stream"}:
            raise refusal("unknown-option", option=unknown.pop())
        return _launch(self, grid, block, args, options.get("shared_mem", 0), options.get("stream"))

    @property
    def max_dynamic_shared_size_bytes(self) -> int:
        """Kept until a real launch: CuPy's own setter needs a card."""
        return self._dynamic_shared_limit

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, limit: int) -> None:
        self._dynamic_shared_limit = limit

    def compile(self, log_stream: Any = None) -> None:
        if not is_active():
            super().compile(log_stream)


@cache
def install() -> None:
    numba_jit.intercept_launches(_launch, is_active)
    cupy.RawKernel = RawKernel


@contextmanager
def while_tracing(host: Callable[..., object]) -> Iterator[None]:
    """Make the rest of the two libraries behave alike with and without a card."""

    def no_allocation(*args: Any, **kwargs: Any) -> None:
        raise HostError(f"A host function's arrays are on the device already, and stay there. {USE_SCRATCH}")

    def synchronize() -> None:
        required_builder("Waiting").add(Synchronize())

    install()
    with ExitStack() as stack:
        for module, name, replacement in (
            (cuda, "synchronize", synchronize),
            (cuda, "stream", streams.Stream),
            (cuda, "default_stream", lambda: streams.Stream(null=True)),
            (cuda, "event", streams.Event),
            (cupy.cuda, "Stream", streams.Stream),
            (cupy.cuda, "Event", streams.Event),
            (cupy.cuda.runtime, "deviceSynchronize", synchronize),
        ):
            stack.enter_context(patch.object(module, name, replacement))
        for name in ("to_device", "device_array", "device_array_like"):
            stack.enter_context(patch.object(cuda, name, no_allocation))
        for name in ("empty", "zeros", "empty_like", "zeros_like"):
            stack.enter_context(patch.object(cupy, name, no_allocation))
        for _, function in python_code.reachable(host):
            for name, value in python_code.outer_values(function).items():
                if type(value) is NativeRawKernel and name not in function.__code__.co_freevars:
                    # Made before the lab was opened, or through `from cupy import RawKernel`.
                    function.__globals__[name] = RawKernel(
                        value.code,
                        value.name,
                        value.options,
                        enable_cooperative_groups=value.enable_cooperative_groups,
                    )
        yield
