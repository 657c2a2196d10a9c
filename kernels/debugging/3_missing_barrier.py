"""Add each row to its mirror image. The broken loop refills shared memory while it is still being read."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("05_debugging")

# %%
WIDTH = 256
ROWS_PER_BLOCK = 4


@cuda.jit
def add_mirror(x, out):
    staged = cuda.shared.array(WIDTH, float32)
    t = cuda.threadIdx.x
    first = cuda.blockIdx.x * ROWS_PER_BLOCK
    for row in range(first, min(first + ROWS_PER_BLOCK, x.shape[0])):
        staged[t] = x[row, t]
        cuda.syncthreads()  # the row is whole before anyone reads it
        out[row, t] = staged[t] + staged[WIDTH - 1 - t]
        # <mend>
        cuda.syncthreads()  # everyone has read this row before the next one replaces it
        # </mend>


@lab.answer("missing_barrier")
def missing_barrier(x, out):
    add_mirror[ceil_div(x.shape[0], ROWS_PER_BLOCK), WIDTH](x, out)
