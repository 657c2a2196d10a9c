"""Full blocks, with a guard for the threads past the end."""

from numba import cuda

from kernellab import Lab

lab = Lab("01_saxpy")

# %%
THREADS = 256


@cuda.jit
def saxpy_guarded(a, x, y):
    # <gap> Find this thread's element, and update it if it exists.
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i < x.size:
        y[i] = a * x[i] + y[i]
    # </gap>


@lab.answer("guard")
def guarded(a, x, y):
    # <gap> Set `blocks`: enough of them to cover x.
    blocks = (x.size + THREADS - 1) // THREADS
    # </gap>
    saxpy_guarded[blocks, THREADS](a, x, y)
