"""Look codes up in a table. In the broken kernel, spare threads leave before they have helped to stage it."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("05_debugging")

# %%
ENTRIES = 256


@cuda.jit
def look_up(codes, table, out):
    staged = cuda.shared.array(ENTRIES, float32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    # <mend> A thread with no code of its own still brings its entry of the table, and waits.
    staged[t] = table[t]
    cuda.syncthreads()  # the table is whole before anyone looks in it
    if i < codes.size:
        out[i] = staged[codes[i]]
    # <was>
    # if i >= codes.size:
    #     return
    # staged[t] = table[t]
    # cuda.syncthreads()  # the table is whole before anyone looks in it
    # out[i] = staged[codes[i]]
    # </mend>


@lab.answer("divergent_barrier")
def divergent_barrier(codes, table, out):
    look_up[ceil_div(codes.size, ENTRIES), ENTRIES](codes, table, out)
