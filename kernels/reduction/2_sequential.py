"""Each round folds the top half onto the bottom half, with no bank conflicts."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("04_reduction")

# %%
THREADS = 1024


@cuda.jit
def sum_sequential(x, total):
    partial = cuda.shared.array(THREADS, float32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    partial[t] = x[i] if i < x.size else float32(0)
    cuda.syncthreads()  # every slot is filled before the first round

    # <gap> The rounds, from the longest distance down to 1.
    distance = THREADS // 2
    while distance > 0:
        if t < distance:
            partial[t] += partial[t + distance]
        cuda.syncthreads()  # the next round reads this round's sums
        distance //= 2
    # </gap>

    if t == 0:
        cuda.atomic.add(total, 0, partial[0])


@lab.answer("sequential")
def sequential(x, total):
    total.fill(0)
    sum_sequential[ceil_div(x.size, THREADS), THREADS](x, total)
