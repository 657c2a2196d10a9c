"""The blank page, second half: a thread for each edge, and one atomic for each run in a warp."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("15_pagerank")

# %%
# <gap> Your kernel.
THREADS = 256
ALL_LANES = 0xFFFFFFFF


@cuda.jit
def add_runs(sources, weights, degrees):
    edge = cuda.grid(1)
    lane = cuda.threadIdx.x % 32
    exists = edge < sources.size  # a lane past the end stays, for the shuffles
    node = sources[edge] if exists else -1
    total = weights[edge] if exists else float32(0)

    # The edges are sorted: if a lane further on has this node, so have all the lanes between.
    for distance in (1, 2, 4, 8, 16):
        other_node = cuda.shfl_down_sync(ALL_LANES, node, distance)
        other_total = cuda.shfl_down_sync(ALL_LANES, total, distance)
        if lane + distance < 32 and other_node == node:
            total += other_total

    node_before = cuda.shfl_up_sync(ALL_LANES, node, 1)
    if exists and (lane == 0 or node_before != node):
        cuda.atomic.add(degrees, node, total)  # the run may go on in another warp


# </gap>


@lab.answer("degrees")
def count_degrees(sources, weights, degrees):
    # <gap> Your launch.
    add_runs[ceil_div(sources.size, THREADS), THREADS](sources, weights, degrees)
    # </gap>
