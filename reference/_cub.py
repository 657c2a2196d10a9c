"""CUB as a C++ program calls it. CuPy and PyTorch reach it too, but with types and policies of their own.

The calls are built with nvcc when first needed, which takes some seconds, and kept in the user's cache.
"""

import ctypes
import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from ctypes import byref, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

import platformdirs

from kernellab import KernellabError
from kernellab.course import Peer

SOURCE = """
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

extern "C" int sum(void* temporary, size_t& bytes, const float* x, float* total, int n) {
    return cub::DeviceReduce::Sum(temporary, bytes, x, total, n);
}
extern "C" int scan(void* temporary, size_t& bytes, const int* x, int* y, int n) {
    return cub::DeviceScan::InclusiveSum(temporary, bytes, x, y, n);
}
extern "C" int histogram(void* temporary, size_t& bytes, const unsigned char* x, int* counts, int n) {
    return cub::DeviceHistogram::HistogramEven(temporary, bytes, x, counts, 257, 0, 256, n);
}
"""


def peer(name: str, function: str) -> Peer:
    """One of the functions in SOURCE, with its temporary storage allocated ahead."""
    return Peer(name, partial(_prepare, function), prepares=True)


def _prepare(function: str, x: Any, out: Any) -> Callable[[], None]:
    import cupy

    entry, size = getattr(_library(x.device.compute_capability), function), c_size_t()

    def call(temporary: Any = None) -> None:
        """Without temporary storage, CUB only says how much it wants."""
        start = c_void_p(None if temporary is None else temporary.data.ptr)
        if status := entry(start, byref(size), c_void_p(x.data.ptr), c_void_p(out.data.ptr), x.size):
            raise KernellabError(f"CUB's {function} failed with the status {status}.")

    call()
    return partial(call, cupy.empty(max(size.value, 1), cupy.uint8))


@cache
def _library(architecture: str) -> ctypes.CDLL:
    """Raises ImportError, as a missing package would, where it cannot be built."""
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        raise ImportError("CUB is built with nvcc, which is not on the PATH.")
    command = [nvcc, "-O3", "-std=c++17", f"-arch=sm_{architecture}", "-shared", "-Xcompiler=-fPIC"]
    try:
        version = subprocess.run([nvcc, "--version"], capture_output=True, check=True).stdout
        digest = hashlib.sha256(repr((version, command, SOURCE)).encode()).hexdigest()[:16]
        built = platformdirs.user_cache_path("kernellab", ensure_exists=True) / f"cub-{digest}.so"
        if not built.exists():
            with tempfile.TemporaryDirectory(dir=built.parent) as folder:
                Path(folder, "cub.cu").write_text(SOURCE, encoding="utf-8")
                subprocess.run(
                    [*command, "cub.cu", "-o", "cub.so"], cwd=folder, capture_output=True, check=True
                )
                Path(folder, "cub.so").replace(built)
        return ctypes.CDLL(str(built))
    except (OSError, subprocess.CalledProcessError) as error:
        raise ImportError(f"nvcc could not build CUB: {error}") from error
