"""A conversion: one field of an array of records, packed for a call that wants plain floats."""

from numba import cuda

from kernellab import Lab, ceil_div

lab = Lab("16_library_or_kernel")


# %%
@cuda.jit
def pack_masses(particles, masses):
    i = cuda.grid(1)
    if i < masses.size:
        masses[i] = particles[i, 3]


@lab.answer("convert")
def convert(particles, masses):
    pack_masses[ceil_div(masses.size, 256), 256](particles, masses)
