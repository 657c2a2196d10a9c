"""Write each result once."""

from numba import cuda

from kernellab import Lab

lab = Lab("00_start_here")


# %%
@cuda.jit
def square(x, y):
    i = cuda.blockIdx.x
    # <gap> Set y[i] to the square of x[i], with one assignment.
    y[i] = x[i] * x[i]
    # </gap>


@lab.answer("once")
def once(x, y):
    square[x.size, 1](x, y)
