"""The weights travel as bytes, and become halves only in the registers."""

from operator import itemgetter
from pathlib import Path

import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("17_structural_redesign")
tile_kernel = earlier_pass(__file__, "_tile.py")["tile_kernel"]
QUEUE, queue_of = itemgetter("QUEUE", "queue_of")(earlier_pass(__file__, "_queue.py"))
sort_by_expert = earlier_pass(__file__, "_steps.py")["sort_by_expert"]
resident_blocks = earlier_pass(__file__, "4_queue.py")["resident_blocks"]
ADD_TO_TOKEN = earlier_pass(__file__, "5_fuse.py")["ADD_TO_TOKEN"]

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
layer, SHARED_BYTES = tile_kernel(QUEUE + ADD_TO_TOKEN + SOURCE, "layer", weight_bytes=1)


@lab.answer("int8")
def quantized(x, w, scales, choice, gates, y):
    experts, k, n = w.shape
    order, starts = sort_by_expert(choice.get(), experts)
    blocks = resident_blocks(SHARED_BYTES)
    y.fill(0)
    queue = queue_of(starts, n)
    arguments = (x, w, scales, lab.table(order), *queue, gates, y, np.int32(k), np.int32(n))
    layer((blocks,), (128,), arguments, shared_mem=SHARED_BYTES)
