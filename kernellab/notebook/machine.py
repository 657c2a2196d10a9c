"""The machine check, for `kernellab doctor` and for a notebook."""

import importlib.util
from collections.abc import Callable, Iterator

FAULT = "✗"  # begins the line of something that must be mended before any lab will run
_REINSTALL = "Reinstall kernellab into a fresh virtual environment (docs/install.md)."


def machine_lines() -> Iterator[str]:
    """One line for each thing that was looked for. Every part of the install is tried, even after a fault."""
    is_sound = True
    for name, check in {"packages": _packages, "Numba kernels": _numba, "CUDA C kernels": _cuda_c}.items():
        line = _tried(name, check)
        is_sound &= not line.startswith(FAULT)
        yield line
    if is_sound:
        yield from _card()


def _tried(name: str, check: Callable[[], str]) -> str:
    try:
        return f"✓ {name}: {check()}"
    except Exception as error:  # a broken install can raise anything, and this is the place to say so
        return f"{FAULT} {name}: {type(error).__name__}: {error}\n  {_REINSTALL}"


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


def _card() -> Iterator[str]:
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    from kernellab.gpu.probe import NoGpu, find_gpu

    gpu = find_gpu()
    if isinstance(gpu, NoGpu):
        yield f"○ GPU: {gpu.cause}. {gpu.remedy}"
        return
    major, minor = gpu.card.compute_capability
    yield f"✓ GPU: {gpu.card.name}, compute capability {major}.{minor}, driver for CUDA {gpu.driver}"
    for name in ("cuBLAS", "cuSPARSE"):
        try:
            load_nvidia_dynamic_lib(name.lower())
            yield f"✓ {name}: found"
        except DynamicLibNotFoundError:
            remedy = f'pip install "cuda-toolkit[{name.lower()}]==13.*"'
            yield f"○ {name}: not found, so ratios against it are left out. {remedy}"
    if importlib.util.find_spec("torch") is None:
        yield "○ PyTorch: not found, so ratios against it are left out. It is optional: pip install torch"
