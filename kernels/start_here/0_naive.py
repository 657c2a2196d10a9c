"""Copy each element, then multiply it."""

from numba import cuda

from kernellab import Lab

lab = Lab("00_start_here")


# %%
@cuda.jit
def square_in_two_steps(x, y):
    i = cuda.blockIdx.x  # which element is mine?
    y[i] = x[i]
    y[i] = y[i] * x[i]


@lab.answer("naive")
def naive(x, y):
    square_in_two_steps[x.size, 1](x, y)  # run it once for each element
