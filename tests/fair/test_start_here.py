"""Lab 00: one write for each result, in any launch."""

import numpy as np
from numba import cuda

from kernellab import ceil_div
from tests.fair.small import each, earns, expect, kernel, lab

STRIDE = kernel("""KERNEL k(const float* x, const float* z, float* y, int n, bool square) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] = square ? x[i] * z[i] : x[i];
}""")


@cuda.jit
def square(x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = x[i] ** 2


def through_scratch(x, y):
    copy = lab.scratch(x.size, np.float32)
    STRIDE(2, 64, x, x, copy, x.size, np.False_)
    STRIDE(2, 64, x, copy, y, x.size, np.True_)


ANSWERS = {
    "full blocks": (lambda x, y: square[ceil_div(x.size, 128), 128](x, y), earns("once")),
    "a loop in C": (lambda x, y: STRIDE(2, 64, x, x, y, x.size, np.True_), earns("once")),
    "the first write goes elsewhere": (through_scratch, {"once": "bytes written"}),
}


@each("00", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("00", name, answer, lacks)
