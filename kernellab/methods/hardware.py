"""Which card the tools use when no lab has chosen for them."""

from kernellab.gpu.probe import Gpu, NoGpu, find_gpu
from kernellab.tracing import intercept


def usable_gpu() -> Gpu | NoGpu:
    """While launches go to the emulator, a card that is there would not be what ran them."""
    if intercept.is_active():
        return NoGpu("the emulator is switched on", "")
    return find_gpu()
