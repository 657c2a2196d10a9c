"""Make ordinary Numba and CuPy launches run on the emulator."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, NoReturn
from unittest.mock import patch

import cupy
import numpy as np
from numba import cuda

from kernellab.core import trace_only
from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import NeedsGpu
from kernellab.direct import device_array
from kernellab.direct.emulate import emulate
from kernellab.frontends import numba_jit
from kernellab.tracing import intercept

_CUPY_MAKERS = (
    "array asarray ascontiguousarray empty empty_like zeros zeros_like ones ones_like full full_like "
    "arange linspace eye identity"
)
_CUPY_RANDOM = "default_rng rand randn randint random standard_normal uniform normal seed"

_patches = ExitStack()


class _Stream:
    """Emulated work is done when its call returns, so there is never anything to wait for."""

    def synchronize(self) -> None:
        return

    @contextmanager
    def auto_synchronize(self) -> Iterator["_Stream"]:
        yield self


def use_emulator(on: bool = True) -> None:
    """From now on `kernel[grid, block](...)`, RawKernel launches and Numba's device arrays use the CPU.

    Findings are printed to stderr. Opening a lab without a GPU does this for you.
    """
    on = on or trace_only.is_on()
    intercept.install()
    _patches.close()
    intercept.send_untraced_launches_to(_launch if on else None)
    if not on:
        return
    replacements: dict[str, Callable[..., Any]] = {
        "to_device": device_array.to_device,
        "device_array": device_array.device_array,
        "device_array_like": device_array.device_array_like,
        "pinned_array": lambda shape, dtype=np.float64, strides=None, order="C": np.empty(
            shape, dtype, order
        ),
        "synchronize": lambda: None,
        "stream": _Stream,
        "default_stream": _Stream,
        "event": _no_times,
    }
    for name, replacement in replacements.items():
        _patches.enter_context(patch.object(cuda, name, replacement))
    for module, names in ((cupy, _CUPY_MAKERS), (cupy.random, _CUPY_RANDOM)):
        for name in names.split():
            _patches.enter_context(patch.object(module, name, _no_cupy_arrays))
    _allow_signatures()


@cache
def _allow_signatures() -> None:
    if not cuda.is_available():
        numba_jit.allow_signatures_without_a_driver(EMULATED_CARD.compute_capability)


def _launch(kernel: Any, grid: Any, block: Any, args: Sequence[Any], shared_bytes: Any) -> None:
    run = emulate(kernel, grid, block, *args, shared_bytes=shared_bytes)
    print(run.printed, end="")
    for finding in run.findings:
        print(f"[{finding.kind}] {finding.message}", file=sys.stderr)


def _no_cupy_arrays(*args: Any, **kwargs: Any) -> NoReturn:
    raise NeedsGpu("CuPy's arrays need a GPU: on the emulator, give your kernels NumPy arrays instead.")


def _no_times(*args: Any, **kwargs: Any) -> NoReturn:
    raise NeedsGpu("CUDA events need a GPU: the emulator counts what a kernel does, but cannot time it.")
