"""The formula as it is written: exponentiate, sum each row, divide."""

import math

import numpy as np
from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("09_softmax")

# %%
THREADS = 256


@cuda.jit
def exponentiate(x, y):
    row = cuda.blockIdx.x
    for col in range(cuda.threadIdx.x, x.shape[1], THREADS):
        y[row, col] = math.exp(x[row, col])


@cuda.jit
def sum_rows(y, sums):
    row = cuda.grid(1)
    if row < y.shape[0]:
        total = float32(0)
        for col in range(y.shape[1]):
            total += y[row, col]
        sums[row] = total


@cuda.jit
def divide(y, sums):
    row = cuda.blockIdx.x
    for col in range(cuda.threadIdx.x, y.shape[1], THREADS):
        y[row, col] /= sums[row]


@lab.answer("naive")
def naive(x, y):
    rows = x.shape[0]
    sums = lab.scratch(rows, np.float32)
    exponentiate[rows, THREADS](x, y)
    sum_rows[ceil_div(rows, THREADS), THREADS](y, sums)
    divide[rows, THREADS](y, sums)
