"""A grid sized for the card, whose threads loop over the array."""

from numba import cuda

from kernellab import Lab

lab = Lab("01_saxpy")

# %%
THREADS = 256
BLOCKS_PER_SM = 8


@cuda.jit
def saxpy_strided(a, x, y):
    # <gap> Update every element that falls to this thread.
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] = a * x[i] + y[i]
    # </gap>


@lab.answer("stride")
def strided(a, x, y):
    blocks = BLOCKS_PER_SM * lab.device.sm_count
    saxpy_strided[blocks, THREADS](a, x, y)
