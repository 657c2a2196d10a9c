"""The sums are activated, weighed and added to the result while they are still in registers."""

from operator import itemgetter
from pathlib import Path

import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("17_structural_redesign")
tile_kernel = earlier_pass(__file__, "_tile.py")["tile_kernel"]
QUEUE, queue_of = itemgetter("QUEUE", "queue_of")(earlier_pass(__file__, "_queue.py"))
sort_by_expert = earlier_pass(__file__, "_steps.py")["sort_by_expert"]
resident_blocks = earlier_pass(__file__, "4_queue.py")["resident_blocks"]

# %%
ADD_TO_TOKEN = r"""
// u and v are two sums of the assignment `number`. u is at column `col` of a tile that begins at column `col0`.
__device__ void add_to_token(half* y, const half* gates, int n, int number, int col0, int col, float u, float v) {
    // <gap> Activate u and v, weigh them by the assignment's gate, and add them to its token's row of y.
    float gate = gates[number];
    add_two(&y[number / 2 * n + col0 + col], gate * silu(u), gate * silu(v));
    // </gap>
}
"""
SOURCE = Path(__file__).with_suffix(".cu").read_text()
layer, SHARED_BYTES = tile_kernel(QUEUE + ADD_TO_TOKEN + SOURCE, "layer")


@lab.answer("fuse")
def fused(x, w, choice, gates, y):
    experts, k, n = w.shape
    order, starts = sort_by_expert(choice.get(), experts)
    blocks = resident_blocks(SHARED_BYTES)
    queue = queue_of(starts, n)
    # <gap> Make y ready to be added to.
    y.fill(0)
    # </gap>
    arguments = (x, w, lab.table(order), *queue, gates, y, np.int32(k), np.int32(n))
    layer((blocks,), (128,), arguments, shared_mem=SHARED_BYTES)
