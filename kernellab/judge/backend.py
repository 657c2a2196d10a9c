"""Which back end is used."""

import os

from kernellab.core import trace_only
from kernellab.core.card import describe_need
from kernellab.course import Problem
from kernellab.course.definition import known
from kernellab.gpu.probe import Gpu, NoGpu, find_gpu, require_gpu

BACKENDS = ("auto", "gpu", "emulator")
BACKEND_VARIABLE = "KERNELLAB_BACKEND"  # what "auto" means, for runs that cannot set a parameter


def choose_backend(backend: str) -> Gpu | NoGpu:
    """The GPU to use, or why there is none."""
    if known(backend, BACKENDS, "back end") == "auto":
        backend = known(os.environ.get(BACKEND_VARIABLE) or "auto", BACKENDS, "back end")
    if backend == "emulator" or trace_only.is_on():
        return NoGpu("the emulator was asked for", "")
    if backend == "gpu":
        return require_gpu("backend=gpu", "Or choose backend=emulator, which needs none.")
    return find_gpu()


def suited(problem: Problem, found: Gpu | NoGpu) -> Gpu | NoGpu:
    """A card of another kind than the problem needs is as good as none."""
    if problem.needs and isinstance(found, Gpu) and not problem.runs_on(found.card):
        return NoGpu(f"the lab needs {describe_need(problem.needs)}, and this is a {found.card.name}", "")
    return found


def usable_gpu() -> Gpu | NoGpu:
    """For tools with no lab around them. While launches go to the emulator, a card would not be what ran them."""
    from kernellab.tracing import intercept

    return NoGpu("the emulator is switched on", "") if intercept.is_active() else find_gpu()
