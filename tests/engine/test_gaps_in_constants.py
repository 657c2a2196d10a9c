"""A TODO outside any function."""

import pytest

from kernellab import Lab

CELL = """
import cupy
import numpy as np
from numba import cuda
from kernellab import TODO, ceil_div
{}

@cuda.jit
def square(x, y):
    i = cuda.blockIdx.x
    y[i] = x[i] * x[i]

def host(x, y):
    {}
"""
NUMBA = "square[x.size, THREADS](x, y)"
IN_C = "K = cupy.RawKernel('__global__ void k(float* x) { x[N] = 0; }', 'k', (f'-DN={TODO}',))"


@pytest.mark.parametrize(
    ("constants", "launch", "expected"),
    [
        ("TODO  # 1 line", NUMBA, "not attempted"),
        ("SIDE = TODO\nTHREADS = np.int32(2) * ceil_div(SIDE, 4) ** 2", NUMBA, "not attempted"),
        ("THREADS = (TODO, 1)", NUMBA, "not attempted"),
        (IN_C, "K((1,), (1,), (y,))", "not attempted"),
        ("TODO  # 1 line\nTHREADS = 1", NUMBA, "passed"),
        ("THREDS = 1", NUMBA, "error in the host code"),
    ],
)
def test_a_constant_that_is_still_open(constants, launch, expected, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("kernellab.course.Problem.real_size_cases", [])  # they take seconds
    path, scope = tmp_path / "cell.py", {}
    path.write_text(CELL.format(constants, launch))
    exec(compile(path.read_text(), path, "exec"), scope)
    Lab("00", backend="emulator").answer("once")(scope["host"])
    assert f"once: {expected}" in capsys.readouterr().out
