"""The steps between neighbouring values. The broken guard lets one thread too many through."""

from numba import cuda

from kernellab import Lab, ceil_div

lab = Lab("05_debugging")


# %%
@cuda.jit
def differences(x, steps):
    i = cuda.grid(1)
    # <mend> There is one step fewer than there are values.
    if i < steps.size:
        steps[i] = x[i + 1] - x[i]
    # <was>
    # if i < x.size:
    #     steps[i] = x[i + 1] - x[i]
    # </mend>


@lab.answer("overrun")
def overrun(x, steps):
    differences[ceil_div(x.size, 256), 256](x, steps)
