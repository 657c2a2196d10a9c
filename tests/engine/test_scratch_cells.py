"""Ordinary Numba and CuPy code, with the emulator switched on."""

import cupy as cp
import numpy as np
import pytest
from numba import cuda

import kernellab
from kernellab.core.errors import UsageError


@pytest.fixture(autouse=True)
def _on():
    kernellab.use_emulator()


@cuda.jit
def double(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = 2 * x[i]


def test_numpy_arrays_are_updated():
    out = np.zeros(300)
    double[2, 256](np.arange(300.0), out)
    assert out[299] == 598
    double.forall(300)(np.ones(300), out)
    assert (out == 2).all()


def test_device_arrays_are_copies_until_copied_back():
    host = np.arange(6, dtype=np.float32)
    stream = cuda.stream()
    x = cuda.to_device(host, stream=stream)
    out = cuda.device_array_like(x)
    double[1, 32, stream](x, out)
    double[1, 32](out[3:], x[:3])
    cuda.synchronize()
    assert host.tolist() == [0, 1, 2, 3, 4, 5]
    assert x.copy_to_host().tolist() == [12, 16, 20, 3, 4, 5]
    assert out.copy_to_host(host) is host
    assert out[1] == host[1] == 2


def test_findings_and_prints_are_shown(capsys):
    @cuda.jit
    def chatty(x):
        print("thread", cuda.threadIdx.x)

    double[1, 32](cuda.device_array(4), np.zeros(4))
    double[1, 32](np.ones(4), np.zeros(3))
    chatty[1, 2](np.zeros(1))
    shown = capsys.readouterr()
    assert "[uninitialized]" in shown.err
    assert "[out-of-bounds]" in shown.err
    assert shown.out == "thread 0\nthread 1\n"


def test_declared_signatures_convert_scalars_and_refuse_other_arrays(capsys):
    @cuda.jit("float32(float32, float32)", device=True)
    def times(a, b):
        return a * b

    @cuda.jit("void(float32[:], float32)")
    def scale(x, a):
        x[cuda.threadIdx.x] = times(x[cuda.threadIdx.x], a)

    x = np.ones(4, np.float32)
    scale[1, 4](x, 3)
    assert (x == 3).all()
    assert kernellab.emulate(scale, 1, 4, x, 0.1).counters.flops_fp64 == 0
    scale[1, 4](np.ones(4), 3)
    assert "is declared to take" in capsys.readouterr().err


def test_raw_kernels_launch_in_cupys_syntax():
    kernel = cp.RawKernel(
        """extern "C" __global__ void k(int* x) {
            extern __shared__ int s[];
            s[20000] = 5;
            x[0] = s[20000];
        }""",
        "k",
    )
    kernel.max_dynamic_shared_size_bytes = 90_000
    x = np.zeros(1, np.int32)
    kernel((1,), (1,), (x,), shared_mem=90_000)
    assert x[0] == 5


def test_what_cannot_work_says_so():
    for call in (lambda: cp.zeros(3), lambda: cp.asarray([1]), lambda: cp.random.rand(3), cuda.event):
        with pytest.raises(UsageError, match="need a GPU"):
            call()


def test_switching_off_restores_the_libraries():
    emulated = cuda.to_device
    kernellab.use_emulator(False)
    assert cuda.to_device is not emulated
    assert cp.zeros.__module__.startswith("cupy")
