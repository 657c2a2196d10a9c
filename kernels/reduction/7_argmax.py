"""The blank page, second half: arg-max in two launches, with no atomics."""

import numpy as np
from numba import cuda, float32, int32

from kernellab import Lab

lab = Lab("04_reduction")

# %%
# <gap> Your kernels, and any device functions.
THREADS = 256


@cuda.jit(device=True)
def beats(x, i, j):
    """Whether x[i] is larger than x[j], or equal and earlier."""
    return x[i] > x[j] or (x[i] == x[j] and i < j)


@cuda.jit(device=True)
def block_winner(x, mine):
    """Called by the whole block together: the best of its threads' candidates."""
    values = cuda.shared.array(THREADS, float32)
    places = cuda.shared.array(THREADS, int32)
    t = cuda.threadIdx.x
    values[t] = x[mine]
    places[t] = mine
    cuda.syncthreads()  # every slot is filled before the first round
    distance = THREADS // 2
    while distance > 0:
        if t < distance:
            other = t + distance
            if values[other] > values[t] or (values[other] == values[t] and places[other] < places[t]):
                values[t] = values[other]
                places[t] = places[other]
        cuda.syncthreads()  # the next round reads this round's winners
        distance //= 2
    return places[0]


@cuda.jit
def find_candidates(x, candidates):
    best = 0  # element 0 always exists, so no made-up starting value is needed
    best_value = x[0]
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        if x[i] > best_value:  # strictly: of equal values, the earlier one stays
            best = i
            best_value = x[i]
    winner = block_winner(x, best)
    if cuda.threadIdx.x == 0:
        candidates[cuda.blockIdx.x] = winner


@cuda.jit
def pick_winner(x, candidates, index):
    best = 0
    for k in range(cuda.threadIdx.x, candidates.size, THREADS):
        if beats(x, candidates[k], best):
            best = candidates[k]
    winner = block_winner(x, best)
    if cuda.threadIdx.x == 0:
        index[0] = winner


# </gap>


@lab.answer("argmax")
def argmax(x, index):
    # <gap> Your launches.
    blocks = 8 * lab.device.sm_count
    candidates = lab.scratch(blocks, np.int32)
    find_candidates[blocks, THREADS](x, candidates)
    pick_winner[1, THREADS](x, candidates, index)
    # </gap>
