"""Where an intercepted launch goes.

To the plan that is being traced; failing that, to the emulator if it is switched on; failing that, to its own
library, untouched.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernellab.core.card import Card
from kernellab.core.errors import HostError, refusal
from kernellab.frontends import cuda_c, triton_jit
from kernellab.tracing import streams
from kernellab.tracing.builder import current_builder
from kernellab.tracing.launches import check_opt_in, record_launch
from kernellab.tracing.standin import StandIn

Launcher = Callable[[Any, Any, Any, Sequence[Any], Any], None]
USE_SCRATCH = "For temporary device memory, use `lab.scratch(shape, dtype)`."
USE_TABLE = "To pass values that the host worked out, use `lab.table(array)`."

_untraced_launcher: Launcher | None = None
_emulated_card: Card | None = None


def send_untraced_launches_to(launcher: Launcher | None, card: Card | None = None) -> None:
    global _untraced_launcher, _emulated_card
    _untraced_launcher, _emulated_card = launcher, card


def emulated_card() -> Card | None:
    """None unless the emulator is switched on."""
    return _emulated_card


def active_card() -> Card | None:
    """The card that a launch would now be compiled for. None if it would go to its own library."""
    builder = current_builder()
    return builder.card if builder else _emulated_card


def is_active() -> bool:
    return active_card() is not None


def launch(kernel: Any, grid: Any, block: Any, args: Sequence[Any], shared_bytes: Any, stream: Any) -> None:
    builder = current_builder()
    if builder is None:
        assert _untraced_launcher is not None
        return _untraced_launcher(kernel, grid, block, args, shared_bytes)
    if cuda_c.is_kernel(kernel):
        args = cuda_c.with_values(kernel, args, builder.card.compute_capability)
    if any(not isinstance(arg, StandIn | np.generic) and hasattr(arg, "strides") for arg in args):
        raise HostError(
            f"A traced launch can use only the host function's own arrays. {USE_SCRATCH} {USE_TABLE}"
        )
    recorded = record_launch(builder, kernel, grid, block, args, shared_bytes, streams.stream_number(stream))
    if getattr(kernel, "knows_its_settings", False):  # Numba has no way to opt in, and Triton does it itself
        check_opt_in(kernel, recorded)
    return None


def launch_triton(kernel: Any, grid: Any, args: Sequence[Any]) -> None:
    card = active_card()
    assert card is not None
    kernel, grid, args = triton_jit.resolve(kernel, grid, None, args, card)
    if isinstance(grid, int | np.integer):
        raise refusal("grid-not-tuple", kernel=triton_jit.kernel_name(kernel), given=str(grid))
    if 0 not in grid:  # Triton skips an empty launch
        launch(kernel, grid, None, args, 0, None)
