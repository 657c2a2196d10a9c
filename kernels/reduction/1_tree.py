"""Each block adds neighbouring pairs in shared memory, round by round."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("04_reduction")

# %%
THREADS = 1024


@cuda.jit
def sum_tree(x, total):
    partial = cuda.shared.array(THREADS, float32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    partial[t] = x[i] if i < x.size else float32(0)
    cuda.syncthreads()  # every slot is filled before the first round

    distance = 1
    while distance < THREADS:
        # <gap> One round: thread t adds the t-th pair, if there is one. Then everybody waits.
        left = 2 * distance * t
        if left < THREADS:
            partial[left] += partial[left + distance]
        cuda.syncthreads()  # the next round reads this round's sums
        # </gap>
        distance *= 2

    if t == 0:
        cuda.atomic.add(total, 0, partial[0])


@lab.answer("tree")
def tree(x, total):
    total.fill(0)
    sum_tree[ceil_div(x.size, THREADS), THREADS](x, total)
