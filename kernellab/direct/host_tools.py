"""The card and temporary device memory, for a host function, wherever that function is running."""

from collections.abc import Sequence
from typing import Any

import cupy
from numpy.typing import DTypeLike

from kernellab.card import EMULATED_CARD, Card
from kernellab.direct.device_array import device_array
from kernellab.gpu.probe import require_gpu
from kernellab.tracing import intercept, trace
from kernellab.tracing.recording import current_recording


class HostTools:
    """What a host function may ask of `lab`."""

    @property
    def device(self) -> Card:
        """The card that the launch is for: its `sm_count`, and its limits."""
        if recording := current_recording():
            return recording.card
        return EMULATED_CARD if intercept.is_active() else require_gpu("`lab.device`").card

    def scratch(self, shape: int | Sequence[int], dtype: DTypeLike, zeroed: bool = False) -> Any:
        """A temporary device array. Zeroing it is a memset, which is timed with the kernels."""
        if current_recording():
            return trace.scratch(shape, dtype, zeroed)
        array = device_array(shape, dtype) if intercept.is_active() else cupy.empty(shape, dtype)
        if zeroed:
            array.fill(0)
        return array
