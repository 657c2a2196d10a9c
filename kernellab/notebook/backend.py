"""Which back end a lab uses."""

import os

from kernellab.course.definition import known
from kernellab.gpu.probe import Gpu, NoGpu, find_gpu, require_gpu

BACKENDS = ("auto", "gpu", "emulator")
BACKEND_VARIABLE = "KERNELLAB_BACKEND"  # what "auto" means, for runs that cannot set a parameter


def choose_backend(backend: str) -> Gpu | NoGpu:
    """The GPU to use, or why there is none."""
    if known(backend, BACKENDS, "back end") == "auto":
        backend = known(os.environ.get(BACKEND_VARIABLE) or "auto", BACKENDS, "back end")
    if backend == "emulator":
        return NoGpu("the emulator was asked for", "")
    if backend == "gpu":
        return require_gpu("backend=gpu", "Or choose backend=emulator, which needs none.")
    return find_gpu()
