"""One block of one thread for each element."""

from numba import cuda

from kernellab import Lab

lab = Lab("01_saxpy")


# %%
@cuda.jit
def saxpy_naive(a, x, y):
    i = cuda.blockIdx.x
    y[i] = a * x[i] + y[i]


@lab.answer("naive")
def naive(a, x, y):
    saxpy_naive[x.size, 1](a, x, y)
