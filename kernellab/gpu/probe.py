"""Is there a card that these wheels can use? If not, why not, and what would mend it?"""

import ctypes
import platform
from dataclasses import dataclass
from functools import cache
from importlib import metadata

from kernellab.core.card import Card
from kernellab.core.errors import NeedsGpu

_OLDEST_CAPABILITY = {12: (5, 0), 13: (7, 5)}
_FIRST_DRIVER = {12: 525, 13: 580}


@dataclass(frozen=True)
class Gpu:
    card: Card
    l2_bytes: int
    memory_bytes: int
    driver: str  # the newest CUDA version that the driver supports


@dataclass(frozen=True)
class NoGpu:
    cause: str
    remedy: str
    card: None = None


@cache
def find_gpu() -> Gpu | NoGpu:
    driver, wheels = driver_version(), toolkit_version()[0]
    if driver is None:
        return NoGpu("no NVIDIA driver was found", "If this machine has an NVIDIA card, install its driver.")
    if driver[0] < wheels:
        return NoGpu(
            f"the driver supports CUDA {driver[0]}.{driver[1]}, but the installed wheels need CUDA {wheels}",
            f"Update the driver to {_FIRST_DRIVER.get(wheels, 'a newer one')} or later, or install the "
            f"CUDA {driver[0]} wheels (docs/install.md).",
        )
    import cupy

    try:
        found = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return NoGpu(f"the driver offers no card ({error})", "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.")
    card = Card(
        name=found["name"].decode(),
        compute_capability=(found["major"], found["minor"]),
        sm_count=found["multiProcessorCount"],
        max_threads_per_sm=found["maxThreadsPerMultiProcessor"],
        max_blocks_per_sm=found["maxBlocksPerMultiProcessor"],
        registers_per_sm=found["regsPerMultiprocessor"],
        shared_bytes_per_sm=found["sharedMemPerMultiprocessor"],
        max_shared_bytes_per_block=found["sharedMemPerBlockOptin"],
    )
    if card.compute_capability < _OLDEST_CAPABILITY.get(wheels, (7, 5)):
        return NoGpu(
            f"CUDA {wheels} no longer supports the {card.name}",
            "Install the CUDA 12 wheels (docs/install.md).",
        )
    return Gpu(card, found["l2CacheSize"], found["totalGlobalMem"], f"{driver[0]}.{driver[1]}")


def require_gpu(wanted_by: str, otherwise: str = "") -> Gpu:
    found = find_gpu()
    if isinstance(found, NoGpu):
        raise NeedsGpu(f"{wanted_by} needs a GPU, but {found.cause}. {found.remedy} {otherwise}".strip())
    return found


def driver_version() -> tuple[int, int] | None:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(version)) != 0:
        return None
    return version.value // 1000, version.value % 1000 // 10


def toolkit_version() -> tuple[int, int]:
    from cuda.bindings import nvrtc

    _, major, minor = nvrtc.nvrtcVersion()
    return major, minor


def versions() -> dict[str, str]:
    """What a result may depend on."""
    import cupy

    from kernellab import __version__

    return {
        "kernellab": __version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in ("numpy", "numba", "numba-cuda")},
        "cupy": cupy.__version__,
        "cuda toolkit": "{}.{}".format(*toolkit_version()),
    }
