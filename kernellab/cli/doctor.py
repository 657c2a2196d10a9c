"""kernellab doctor"""

import importlib.util
from collections.abc import Callable

import typer

from kernellab.cli.common import CourseOption, say

_REINSTALL = "Reinstall kernellab into a fresh virtual environment (docs/install.md)."


def doctor(course: CourseOption = None) -> None:
    """Say what was found, which back end will run, and how to mend what is missing."""
    from kernellab.course.loading import candidate_courses

    found = candidate_courses(course)[0]
    say(f"✓ course: {found.root} ({', '.join(found.lab_ids())})")
    checks = {"packages": _packages, "Numba kernels": _numba, "CUDA C kernels": _cuda_c}
    # A list, so that every check runs even after one has failed.
    if not all([_report(name, check) for name, check in checks.items()]):  # noqa: C419
        raise typer.Exit(1)
    _backend()


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        say(f"✓ {name}: {check()}")
    except Exception as error:  # a broken install can raise anything, and this is the place to say so
        say(f"✗ {name}: {type(error).__name__}: {error}\n  {_REINSTALL}")
        return False
    return True


def _packages() -> str:
    from kernellab.gpu.probe import versions

    return ", ".join(f"{name} {version}" for name, version in versions().items())


def _numba() -> str:
    from numba import cuda

    @cuda.jit
    def count_up(x):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        x[cuda.threadIdx.x] = cuda.threadIdx.x

    return _try(count_up)


def _cuda_c() -> str:
    import cupy

    source = '#include <mma.h>\nextern "C" __global__ void count_up(int* x) { x[threadIdx.x] = threadIdx.x; }'
    return _try(cupy.RawKernel(source, "count_up"))


def _try(kernel: object) -> str:
    import numpy as np

    from kernellab.direct.emulate import emulate

    x = np.zeros(32, np.int32)
    run = emulate(kernel, 1, 32, x)
    if run.findings or run.resources is None or x.tolist() != list(range(32)):
        raise RuntimeError("a test kernel gave a wrong result")
    return "one was compiled, linked and run on the emulator"


def _backend() -> None:
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    from kernellab.gpu.probe import NoGpu, find_gpu
    from kernellab.notebook.backend import choose_backend

    gpu = find_gpu()
    if isinstance(gpu, NoGpu):
        say(f"○ GPU: {gpu.cause}. {gpu.remedy}")
    else:
        major, minor = gpu.card.compute_capability
        say(f"✓ GPU: {gpu.card.name}, compute capability {major}.{minor}, driver for CUDA {gpu.driver}")
        for name in ("cuBLAS", "cuSPARSE"):
            try:
                load_nvidia_dynamic_lib(name.lower())
                say(f"✓ {name}: found")
            except DynamicLibNotFoundError:
                remedy = f'pip install "cuda-toolkit[{name.lower()}]==13.*"'
                say(f"○ {name}: not found, so ratios against it are left out. {remedy}")
        if importlib.util.find_spec("torch") is None:
            say("○ PyTorch: not found, so ratios against it are left out. It is optional: pip install torch")
    if isinstance(choose_backend("auto"), NoGpu):
        say("Labs will run on the emulator: kernels are checked and counted, and times are recordings.")
    else:
        say("Labs will run on the GPU, with the emulator for the counts.")
