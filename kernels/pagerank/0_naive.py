"""Two kernels, as a library would compose them: gather the products, then sum each row's."""

import numpy as np
from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("15_pagerank")

# %%
THREADS = 256


@cuda.jit
def gather(columns, values, x, products):
    k = cuda.grid(1)
    if k < values.size:
        products[k] = values[k] * x[columns[k]]


@cuda.jit
def sum_rows(offsets, products, y):
    row = cuda.grid(1)
    if row < y.size:
        total = float32(0)
        for k in range(offsets[row], offsets[row + 1]):
            total += products[k]
        y[row] = total


@lab.answer("naive")
def naive(offsets, columns, values, x, y):
    room = max(values.size, 1)  # a grid cannot be empty, although a matrix can
    products = lab.scratch(room, np.float32)
    gather[ceil_div(room, THREADS), THREADS](columns, values, x, products)
    sum_rows[ceil_div(y.size, THREADS), THREADS](offsets, products, y)
