"""The shape that won the autotuner's sweep on an H100."""

from pathlib import Path

import cupy as cp
import numpy as np

from kernellab import Lab, ceil_div

lab = Lab("11_pipelining")

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()


def build(tile_m, tile_n, tile_k, thread_m, thread_n, blocks_per_sm):
    """The host function for one shape of the kernel."""
    options = (f"-DTILE_M={tile_m}", f"-DTILE_N={tile_n}", f"-DTILE_K={tile_k}")
    options += (f"-DTHREAD_M={thread_m}", f"-DTHREAD_N={thread_n}", f"-DBLOCKS_PER_SM={blocks_per_sm}")
    kernel = cp.RawKernel(SOURCE, "matmul", options=options)
    threads = (tile_m // thread_m) * (tile_n // thread_n)

    def matmul(a, b, c):
        (m, k), n = a.shape, b.shape[1]
        grid = (ceil_div(n, tile_n), ceil_div(m, tile_m))
        kernel(grid, (threads,), (a, b, c, np.int32(m), np.int32(n), np.int32(k)))

    return matmul


@lab.answer("autotune")
def tuned(a, b, c):
    # <gap> Build the winner of the sweep.
    matmul = build(tile_m=64, tile_n=128, tile_k=24, thread_m=8, thread_n=8, blocks_per_sm=4)
    # </gap>
    matmul(a, b, c)
